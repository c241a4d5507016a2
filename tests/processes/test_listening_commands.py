"""`discover`, `check` and `record` against a real broker."""

import json
import signal
import subprocess
import sys

import pytest

from edge_runtime.cli.main import main
from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.recording import (
    RecordedMessage,
    is_recording,
    read_recording,
    write_message,
)
from edge_runtime.harness.broker import free_port
from tests.support.devices import name_classes, room
from tests.support.office import write_config
from tests.support.processes import Client, Gateway, wait_for


def test_from_a_broker_to_sensible_predictions(broker, tmp_path):
    config = tmp_path / "gateway.toml"
    with Client(broker.port) as client, room(client) as state:
        assert main(["discover", f"--port={broker.port}", "--seconds=1", f"-o{config}"]) == 0
        name_classes(config)

        def prediction_after_change(occupied):
            state.occupied = occupied
            # The next frame may still hold readings from before the change.
            seen = len(client.messages["edge/site/prediction"])
            gateway.wait_for(lambda: len(client.messages["edge/site/prediction"]) >= seen + 2)
            return client.json("edge/site/prediction")[-1]

        with Gateway(config) as gateway:
            for name in ["empty", "occupied"] * 3:
                prediction_after_change(name == "occupied")
                client.publish("edge/site/label", name)
            gateway.wait_for(lambda: gateway.status("site")["labels_learned"] == 6)
            for name in ["empty", "occupied"]:
                prediction = prediction_after_change(name == "occupied")
                assert (prediction["label"], prediction["missing"]) == (name, [])


def test_discover_writes_nothing_when_it_hears_nothing(broker, tmp_path, capsys):
    config = tmp_path / "gateway.toml"
    assert main(["discover", f"--port={broker.port}", "--seconds=0.1", f"-o{config}"]) == 2
    assert "found no readings" in capsys.readouterr().err
    assert not config.exists()


def test_discover_keeps_the_password_out_of_the_config(mosquitto, tmp_path, monkeypatch, capsys):
    config = tmp_path / "gateway.toml"
    monkeypatch.setenv("MQTT_PASSWORD", "swordfish")
    with Client(mosquitto.port) as client:
        client.publish("a/temp", "20", retain=True)
    options = [f"--port={mosquitto.port}", "--username=me", "--seconds=1", "--json"]
    assert main(["discover", *options, f"-o{config}"]) == 0
    assert json.loads(capsys.readouterr().out)["sensors"]["a_temp"]["sample"] == "20"
    assert 'password_env = "MQTT_PASSWORD"' in config.read_text()
    assert "swordfish" not in config.read_text()


@pytest.mark.parametrize("command", ["discover", "record"])
def test_an_existing_file_is_safe(command, tmp_path, capsys):
    path = tmp_path / "precious"
    path.write_text("mine")
    arguments = [command, f"--port={free_port()}", f"-o{path}"]
    assert main(arguments) == 2
    assert "--force" in capsys.readouterr().err
    assert main([*arguments, "--force"]) == 2  # no broker there
    assert path.read_text() == "mine"


def test_check_says_what_each_sensor_delivers(broker, tmp_path, capsys):
    config = tmp_path / "gateway.toml"
    config.write_text(f"""
        broker.port = {broker.port}
        models.m.classes = ["a", "b"]
        [models.m.sensors]
        lux = {{ topic = "desk/sensor/lux/state", max_age = "1m" }}
        typo = {{ topic = "tele/air/SENSOR", field = "SCD30.CarbonDioxid" }}
        door = {{ topic = "zigbee2mqtt/door", field = "contact" }}
        blind = {{ topic = "desk/cover/blind/state" }}
    """)
    with Client(broker.port) as client, room(client):
        assert main(["check", str(config), "--seconds=1", "--json", "--strict"]) == 1
        found = json.loads(capsys.readouterr().out)["models"]["m"]
        assert main(["check", str(config), "--seconds=1"]) == 0
    states = {name: sensor["state"] for name, sensor in found.items()}
    assert states == {"lux": "ok", "typo": "silent", "door": "retained", "blind": "rejected"}
    printed = capsys.readouterr().out
    assert "s  m.lux  " in printed
    assert 'nearest fields: "SCD30.CarbonDioxide"' in printed


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_record_keeps_every_byte_when_stopped(how, broker, tmp_path):
    path = tmp_path / "traffic.jsonl"
    command = [sys.executable, "-m", "edge_runtime", "record", f"--port={broker.port}", f"-o{path}"]
    payloads = [bytes(range(256)), b"", "a\nb °C\0".encode()]
    with Client(broker.port) as client:
        client.publish("old", "1", retain=True)
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: path.exists() and path.stat().st_size)
                for payload in payloads:
                    client.publish("new", payload)
                wait_for(lambda: path.read_bytes().count(b"\n") == 4)
            finally:
                process.send_signal(how)
    assert process.returncode == 0
    assert is_recording(path)
    expected = [("old", b"1", True), *(("new", payload, False) for payload in payloads)]
    assert [message[1:] for message in read_recording(path)] == expected


def test_a_recording_survives_an_editor_and_a_power_cut(tmp_path):
    path, messages = (
        tmp_path / "traffic",
        [RecordedMessage(1.5, "a", b"1"), RecordedMessage(2.0, "b", b"\xff")],
    )
    with path.open("wb") as file:
        for message in messages:
            write_message(file, message)
    clean = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n") + clean[:20])
    assert is_recording(path)
    assert list(read_recording(path)) == messages
    path.write_bytes(clean + b"[]\n" + clean)
    with pytest.raises(InputError, match="line 3"):
        list(read_recording(path))


def test_check_names_the_setting_that_makes_a_held_state_retained(broker, tmp_path, capsys):
    held = """door = { topic = "zigbee2mqtt/door", field = "contact", on_change = true }
    plug = { topic = "stat/plug/POWER", on_change = true }
    lid = { topic = "tank/lid", on_change = true }"""
    config = write_config(tmp_path, broker.port, sensors=held)
    with Client(broker.port) as client:
        client.publish("tank/lid", "ON", retain=True)
    assert main(["check", str(config), "--seconds=0.5", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["models"]["office"]
    assert "in Zigbee2MQTT, switch on `retain`" in found["door"]["notes"][0]
    assert "`PowerRetain 1`" in found["plug"]["notes"][0]
    assert found["lid"]["notes"] == []
