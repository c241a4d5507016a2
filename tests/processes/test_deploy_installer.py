"""The installer, into a scratch root. Only pip's work and the running systemd are stood in for.

deploy/check-install.sh and `install.sh --root` do pip's part for real, which takes minutes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.office import write_config

INSTALLER = ROOT / "deploy" / "install.sh"
BUILD = """
build_release() {
    mkdir "$release/bin"
    printf '#!/bin/sh\\nexec "%s" "$@"\\n' "$PYTHON" >"$release/bin/python"
    printf '#!/bin/sh\\nexec "%s" -m edge_runtime "$@"\\n' "$PYTHON" >"$release/bin/edge-runtime"
    chmod +x "$release"/bin/*
}
"""
# A running service that starts only from the release named in the file `startable`.
SERVICE = """
service() {
    [[ $1 == restart ]] || return 0
    readlink "$home/current" | tee -a "$root/restarts" | cmp -s - "$root/startable"
}
"""


class Machine:
    def __init__(self, root):
        self.root = root
        self.current = root / "opt/edge-runtime/current"
        self.config = root / "etc/edge-runtime/config.toml"
        self.state = root / "var/lib/edge-runtime"
        self.unit = root / "etc/systemd/system/edge-runtime.service"
        self.link = self.unit.parent / "multi-user.target.wants" / self.unit.name
        self.wrapper = root / "usr/local/bin/edge-runtime"

    def install(self, *options, patch="", status=0):
        script = f'source "$INSTALLER"\n{BUILD}\n{patch}\nmain "$@"'
        options = ["--root", self.root, "--python", sys.executable, *options]
        env = {**os.environ, "PYTHON": sys.executable, "INSTALLER": str(INSTALLER)}
        done = subprocess.run(
            ["bash", "-c", script, "test", *options], env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def releases(self):
        return list(self.current.parent.glob("release-*"))


@pytest.fixture
def machine():
    if os.geteuid() or not shutil.which("systemd-sysusers"):
        pytest.skip("needs root and systemd-sysusers")
    with tempfile.TemporaryDirectory() as folder:
        yield Machine(Path(folder) / "a root")


@pytest.mark.parametrize(
    ("processor", "bits", "words"),
    [
        ("armv7l", 32, "32-bit system (armv7l)"),
        ("aarch64", 32, "32-bit system on a 64-bit kernel"),
        ("riscv64", 64, "riscv64 is not supported"),
    ],
)
def test_other_systems_are_refused_before_anything_is_written(tmp_path, processor, bits, words):
    patch = f"uname() {{ echo {processor}; }}; getconf() {{ echo {bits}; }}"
    assert words in Machine(tmp_path / "root").install(patch=patch, status=2)
    assert not (tmp_path / "root").exists()


def test_install_upgrade_and_uninstall_keep_the_users_things(machine, tmp_path):
    assert "fill in" in machine.install("--no-learner")
    assert machine.link.is_symlink()
    assert machine.state.stat().st_uid != 0
    assert machine.config.parent.stat().st_mode & 0o007 == 0
    backups = (machine.root / "var/backups/edge-runtime").stat()
    assert (backups.st_uid, backups.st_mode & 0o777) == (machine.state.stat().st_uid, 0o700)
    first = machine.current.resolve()

    config = write_config(tmp_path, 1883)
    (machine.state / "restored").write_text("by root")
    machine.link.unlink()  # the user has disabled it
    assert "learner: no" in machine.install("--config", config)
    assert machine.releases() == [machine.current.resolve()] != [first]
    assert (machine.state / "restored").stat().st_uid == machine.state.stat().st_uid
    assert not machine.link.is_symlink()

    machine.install("--uninstall")
    machine.install("--uninstall")
    assert not any(path.exists() for path in (machine.current, machine.unit, machine.wrapper))
    assert machine.config.read_text() == config.read_text()
    assert (machine.state / "restored").read_text() == "by root"


def test_a_failed_upgrade_leaves_the_working_install(machine, tmp_path):
    machine.install("--config", write_config(tmp_path, 1883))
    working, config = machine.current.resolve(), machine.config.read_text()
    (machine.root / "startable").write_text(f"{working.name}\n")

    def fails(words, *options, patch="", status=2):
        assert words in machine.install(*options, patch=patch, status=status)
        assert machine.releases() == [working] == [machine.current.resolve()]
        assert machine.config.read_text() == config

    fails("still in place", patch="build_release() { false; }", status=1)
    fails("still in place", patch="build_release() { kill -TERM $$; }", status=130)
    fails("gateway.toml: broker.port", "--config", write_config(tmp_path, 0))
    fails("can write only", "--config", write_config(tmp_path, 1, top='state_dir = "/srv/x"'))
    fails("did not start", "--config", write_config(tmp_path, 1884), patch=SERVICE)
    tried, restored = (machine.root / "restarts").read_text().split()
    assert tried != restored == working.name
    (machine.state / "format.json").write_text('{"format": 999}')
    fails("newer release")


def test_commands_under_sudo_leave_no_files_of_roots(machine, tmp_path):
    machine.install("--config", write_config(tmp_path, 1883))
    private = tmp_path / "home"
    private.mkdir(mode=0o700)
    rows = "".join(
        f"{400 + at % 2 * 500},{at},{['empty', 'occupied'][at % 2]}\n" for at in range(8)
    )
    (private / "past.csv").write_text(f"co2,light,label\n{rows}")

    def sudo(*arguments):
        command = [machine.wrapper, *arguments]
        return subprocess.run(command, cwd=private, capture_output=True, text=True)

    trained = sudo("train", machine.config, "past.csv", "--label", "label", "--json")
    assert trained.returncode == 0, trained.stderr
    assert json.loads(trained.stdout)["labels_learned"] == 8
    assert {path.stat().st_uid for path in machine.state.rglob("*")} == {
        machine.state.stat().st_uid
    }
    assert "Permission denied" in sudo("backup", machine.config, "copy").stderr
