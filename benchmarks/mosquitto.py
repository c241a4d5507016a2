"""A Mosquitto of our own on a free loopback port, for benchmarks and for tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from typing import Self

from edge_runtime.harness.broker import HOST, free_port

MOSQUITTO = shutil.which("mosquitto")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Mosquitto:
    """With its defaults, apart from `settings`. It can be stopped and started on the same port."""

    def __init__(self, settings: str = "allow_anonymous true\n") -> None:
        self.port, self.settings = free_port(), settings
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> Self:
        stay_root = "user root\n" if os.geteuid() == 0 else ""  # or it cannot read a test's files
        with tempfile.NamedTemporaryFile("w") as file:
            print(f"{stay_root}listener {self.port} {HOST}\n{self.settings}", file=file, flush=True)
            self.process = subprocess.Popen(
                ["mosquitto", "-c", file.name], stderr=subprocess.DEVNULL
            )
            while not is_listening(self.port):
                if self.process.poll() is not None:
                    raise RuntimeError(f"mosquitto did not start with: {self.settings}")
                time.sleep(0.005)
        return self

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()

    def restart_with(self, more_settings: str) -> None:
        self.stop()
        self.settings += more_settings
        self.start()

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.stop()
