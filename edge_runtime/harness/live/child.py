"""`edge-runtime run` as a child process that does not outlive its `with` block."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_runtime.config.errors import InputError

START_SECONDS = 60.0
STOP_SECONDS = 15.0


class Child:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log

    def check(self) -> None:
        if self._process.poll() is not None:
            raise InputError(f"the gateway stopped. Its log ends:\n{self.log()[-2000:]}")

    def log(self) -> str:
        return self._log.read_text(errors="replace")


@contextmanager
def running_gateway(config: Path) -> Iterator[Child]:
    """Starts the block once the gateway has subscribed. Its log goes beside the config."""
    log = config.with_suffix(".log")
    command = [sys.executable, "-m", "edge_runtime", "run", str(config)]
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        child, deadline = Child(process, log), time.monotonic() + START_SECONDS
        while "is ready" not in child.log():
            child.check()
            if time.monotonic() > deadline:
                raise InputError(f"the gateway did not start. Its log ends:\n{child.log()[-2000:]}")
            time.sleep(0.05)
        yield child
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()
