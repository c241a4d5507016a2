"""The unit file, and the gateway's side of systemd's readiness and watchdog."""

import secrets
import shutil
import socket
import subprocess

import pytest

from edge_runtime.cli.main import main
from edge_runtime.harness.broker import free_port
from tests.support import ROOT
from tests.support.office import write_config
from tests.support.processes import Gateway

DEPLOY = ROOT / "deploy"
UNIT = DEPLOY / "edge-runtime.service"


def output_of(tool, *arguments):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool} on PATH")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_shellcheck_finds_nothing():
    assert output_of("shellcheck", *DEPLOY.glob("*.sh")) == ""


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name  # the program must exist
    unit.write_text(UNIT.read_text().replace("/opt/edge-runtime/current/bin/edge-runtime", "true"))
    assert UNIT.name not in output_of("systemd-analyze", "verify", unit)  # a typo is only a warning


def test_systemd_rates_the_unit_as_hardened():
    assert "OK" in output_of(
        "systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT
    )


def test_the_unfilled_config_stops_the_unit_for_good(capsys):
    status = main(["run", str(DEPLOY / "config.toml")])
    assert f"\nRestartPreventExitStatus={status}\n" in UNIT.read_text()
    assert "classes" in capsys.readouterr().err


@pytest.mark.parametrize("start", ["@", "/"])
def test_ready_and_alive_even_without_a_broker(tmp_path, start):
    name = f"@edge-runtime-{secrets.token_hex(8)}" if start == "@" else str(tmp_path / "notify")
    gateway = Gateway(write_config(tmp_path, free_port()), {"NOTIFY_SOCKET": name})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        systemd.settimeout(60)

        def heard():
            message, [(_, _, credentials)], *_ = systemd.recvmsg(100, 100)
            sender = memoryview(credentials).cast("i")[0]
            assert sender == gateway.process.pid  # systemd listens to the main process alone
            return message

        gateway.start(wait=False)
        try:
            assert [heard() for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            assert gateway.status()["running"]
        finally:
            status = gateway.stop()
        while heard() != b"STOPPING=1":
            pass
    assert status == 0
