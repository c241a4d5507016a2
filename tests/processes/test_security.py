"""Logins and TLS, against a Mosquitto that demands them."""

import json
import shutil
import signal
import ssl
import subprocess
from urllib.request import Request, urlopen

import pytest

from benchmarks.mosquitto import MOSQUITTO, Mosquitto
from edge_runtime.cli.main import main
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.gateway.client import connected
from edge_runtime.harness.broker import free_port
from tests.support.office import PREDICTION, Office, write_config
from tests.support.processes import Gateway

pytestmark = pytest.mark.skipif(
    not all([MOSQUITTO, shutil.which("mosquitto_passwd"), shutil.which("openssl")]),
    reason="needs mosquitto, mosquitto_passwd and openssl on PATH",
)
PASSWORD, WRONG, TOKEN = "right #horse bättery", "wrong-horse-battery", "token-of-the-page"
PAGES = ("/", "/metrics", "/api/status")
LOGIN = f'username = "gateway"\npassword = "{PASSWORD}"\n'


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def issue(name, *options):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2"
        names = f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
        arguments = [*command.split(), *names.split(), *" ".join(options).split()]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for authority in ("ca", "other"):
        issue(authority, "-nodes")  # without keyUsage, as in Mosquitto's manual
    issue("broker", "-nodes", signed, "-addext subjectAltName=IP:127.0.0.1")
    issue("client", "-nodes", signed)
    issue("locked", "-passout pass:phrase", signed)
    set_password(folder / "passwords", PASSWORD)
    return folder


def set_password(file, password):
    subprocess.run(["mosquitto_passwd", "-c", "-b", file, "gateway", password], check=True)


def log_in(client):
    client.username_pw_set("gateway", PASSWORD)


def tls_settings(keys):
    return f"cafile {keys}/ca.crt\ncertfile {keys}/broker.crt\nkeyfile {keys}/broker.key\n"


@pytest.fixture(scope="module")
def ports(keys):
    login = f"password_file {keys}/passwords\n"
    certificates = "require_certificate true\nuse_identity_as_username true\n"
    with (
        Mosquitto(login) as plain,
        Mosquitto(login + tls_settings(keys)) as tls,
        Mosquitto(certificates + tls_settings(keys)) as mutual,
    ):
        yield {"plain": plain.port, "tls": tls.port, "mutual": mutual.port}


def secure_config(folder, port, broker, **options):
    path = write_config(folder, port, **options)
    text = path.read_text().replace("[broker]\n", f"[broker]\n{broker}\n")
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def connect(tmp_path, keys, ports, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)

    def attempt(listener, settings):
        config = secure_config(tmp_path, ports[listener], settings.replace("KEYS", str(keys)))
        with connected(load_config(config).broker) as client:
            return client.is_connected()

    return attempt


CA = 'ca_file = "KEYS/ca.crt"\n'


def certificate(name):
    return f'cert_file = "KEYS/{name}.crt"\nkey_file = "KEYS/{name}.key"\n'


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("plain", LOGIN),
        ("plain", 'username = "gateway"\npassword_file = "password"'),
        ("plain", 'username_env = "THE_USER"\npassword_env = "THE_PASSWORD"'),
        ("tls", LOGIN + CA),
        ("mutual", CA + certificate("client")),
    ],
    ids=["in place", "file", "environment", "tls", "client certificate"],
)
def test_accepted(connect, tmp_path, monkeypatch, listener, settings):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")  # as Notepad saves
    monkeypatch.setenv("THE_USER", "gateway")
    monkeypatch.setenv("THE_PASSWORD", PASSWORD)
    assert connect(listener, settings)


REFUSALS = {
    "no login": ("plain", "", "refused the login"),
    "wrong password": ("plain", LOGIN.replace(PASSWORD, WRONG), "refused the login"),
    "unknown authority": ("tls", LOGIN + "tls = true", "cannot trust"),
    "wrong authority": ("tls", LOGIN + 'ca_file = "KEYS/other.crt"', "cannot trust"),
    "wrong host name": ("tls", LOGIN + CA + 'host = "localhost"', "Hostname mismatch"),
    "tls forgotten": ("tls", LOGIN, "tls"),
    "tls to a plain port": ("plain", LOGIN + CA, "tls"),
    "no client certificate": ("mutual", CA, "cert_file"),
    "a stranger's certificate": ("mutual", CA + certificate("other"), "cert_file"),
    "key with a passphrase": ("mutual", CA + certificate("locked"), "no passphrase"),
    "missing authority": ("tls", 'ca_file = "KEYS/absent.crt"', "absent.crt"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refused_in_plain_words(connect, case):
    listener, settings, words = REFUSALS[case]
    with pytest.raises(InputError, match=words) as refusal:
        connect(listener, settings)
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize(
    "line",
    [
        f"password = {WRONG}",
        f'password = ["{WRONG}"]',
        f'pasword = "{WRONG}"',
        f'password_env = "{WRONG}"',
        f'host = "mqtt://gateway:{WRONG}@127.0.0.1"',
    ],
)
def test_a_mistake_in_the_config_does_not_echo_the_password(tmp_path, capsys, line):
    config = secure_config(tmp_path, free_port(), f'username = "gateway"\n{line}')
    assert main(["run", str(config)]) == 2
    assert WRONG not in capsys.readouterr().err


def test_a_refused_login_is_retried_and_no_secret_is_shown(tmp_path, capsys):
    set_password(tmp_path / "passwords", WRONG)
    page = free_port()
    top = f'[page]\nport = {page}\ntoken = "{TOKEN}"\n[home_assistant]\nenabled = true\n'
    top += "[learner]\nenabled = false"

    def statuses():
        for options in ([], ["--json"]):
            assert main(["status", str(gateway.config), *options]) == 0
        return capsys.readouterr().out

    def pages():
        headers = {"Authorization": f"Bearer {TOKEN}"}
        requests = [Request(f"http://127.0.0.1:{page}{path}", headers=headers) for path in PAGES]
        return "".join(urlopen(request).read().decode() for request in requests)

    with Mosquitto(f"password_file {tmp_path}/passwords\n") as broker:
        gateway = Gateway(secure_config(tmp_path, broker.port, LOGIN, top=top)).start(wait=False)
        try:
            gateway.wait_for(lambda: "refused the login" in gateway.log)
            gateway.wait_for(lambda: "Check username and password" in statuses())
            shown = statuses() + pages()
            set_password(tmp_path / "passwords", PASSWORD)
            broker.process.send_signal(signal.SIGHUP)
            gateway.wait_for(lambda: "is ready" in gateway.log and gateway.status()["connected"])
            with Office(broker.port, gateway, prepare=log_in) as office:
                office.paho.subscribe("homeassistant/#")
                office.teach(2, learned=False)
                gateway.wait_for(lambda: office.messages["edge/office/status"])
                shown += statuses() + pages() + str(dict(office.messages))
        finally:
            gateway.stop()
    stored = [file.read_bytes() for file in (tmp_path / "state").rglob("*") if file.is_file()]
    everything = shown + gateway.log + str(stored)
    assert "horse" not in everything
    assert TOKEN not in everything


def test_a_burst_over_tls_with_client_certificates_is_read_to_its_end(tmp_path, keys, ports):
    def present_certificate(client):
        client.tls_set(*(str(keys / name) for name in ("ca.crt", "client.crt", "client.key")))

    settings = (CA + certificate("client")).replace("KEYS", str(keys))
    config = secure_config(tmp_path, ports["mutual"], settings, top="[learner]\nenabled = false")
    burst = 400
    with (
        Gateway(config) as gateway,
        Office(ports["mutual"], gateway, prepare=present_certificate) as office,
    ):
        gateway.process.send_signal(signal.SIGSTOP)  # so that it all waits at once
        for number in range(burst):
            padding = "x" * (40_000 if number % 100 == 0 else 0)  # over a TLS record's 16 KiB
            air = json.dumps({"SCD30": {"CO2": number}, "padding": padding})
            office.publish("office/air", air, qos=0)
            office.publish("office/light", number, qos=int(number == burst - 1))
        gateway.process.send_signal(signal.SIGCONT)
        gateway.wait_for(lambda: len(office.messages[PREDICTION]) == burst)
        sensors = gateway.status("office")["sensors"]
        assert sensors["co2"]["value"] == sensors["light"]["value"] == burst - 1

        for prediction in office.json(PREDICTION):
            office.publish("edge/office/label", {"id": prediction["id"], "label": "empty"})
        office.wait_for_status(labels_stored=burst)
