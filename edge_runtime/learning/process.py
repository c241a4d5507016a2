"""The learner process. The gateway starts it, and it serves all of that gateway's models.

It reads and writes JSON lines. In: first its settings, and then `{"name"}` whenever that model has
new labels, with `"model"` too when its config is new. Out: `{"name", "fault"}` when a model has a
new version or has failed, or an empty line as a sign of life. It exits when it has been idle for a
while, or when its input closes.
"""

import ctypes
import gc
import json
import os
import select
import signal
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_runtime.learning.trainer import Trainer

PR_SET_PDEATHSIG = 1
LOWEST_PRIORITY = 19


class LearnerProcess:
    def __init__(self, settings: dict[str, Any]) -> None:
        from edge_runtime.learning.session_pool import SessionPool  # loads torch

        gc.freeze()  # or every full collection walks all of torch
        self._idle_exit, self._heartbeat = settings["idle_exit"], settings["heartbeat"]
        self._pool = SessionPool(_export_in_child, self._report)
        self._unread = b""
        self._worked_at = self._spoke_at = time.monotonic()

    def run(self) -> None:
        pool = self._pool
        while self._listen(self._next_deadline() - time.monotonic()):
            was_busy = pool.is_busy
            pool.work()
            now = time.monotonic()
            if was_busy:
                self._worked_at = now
            elif now >= self._worked_at + self._idle_exit:
                return
            if now >= self._spoke_at + self._heartbeat:
                self._say("")
        pool.close()

    def _listen(self, timeout: float) -> bool:
        """False once the gateway has closed our input."""
        if not select.select([0], [], [], max(timeout, 0))[0]:
            return True
        chunk = os.read(0, 65536)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        for request in map(json.loads, lines):
            if "model" in request:
                self._pool.configure(request["name"], request["model"])
            if request.get("model", True):
                self._pool.wake(request["name"])
        return bool(chunk)

    def _next_deadline(self) -> float:
        due = self._pool.next_due() if self._pool.is_busy else self._worked_at + self._idle_exit
        return float(min(due, self._spoke_at + self._heartbeat))

    def _report(self, name: str, fault: str | None) -> None:
        self._say(json.dumps({"name": name, "fault": fault}))

    def _say(self, line: str) -> None:
        os.write(1, f"{line}\n".encode())
        self._spoke_at = time.monotonic()


def _export_in_child(trainer: "Trainer") -> bytes:
    """The exporter's memory goes back to the system with the child, which need not load torch."""
    parent = os.getpid()
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        status = 1
        try:
            _die_with(parent)
            from edge_runtime.learning.training import export_trainer

            content, status = export_trainer(trainer), 0
        except BaseException as error:
            content = f"{type(error).__name__}: {error}".encode()
        try:
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(content)
        finally:
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        content = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        why = content.decode(errors="replace") if status > 0 else signal.strsignal(-status)
        raise RuntimeError(f"the export failed: {why}")
    return content


def _die_with(parent: int) -> None:
    """Have the kernel end this process with its parent, even if it hangs."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def main() -> None:
    _die_with(int(sys.argv[1]))
    # A service manager signals the whole group; the gateway ends us by closing our input.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.nice(LOWEST_PRIORITY)
    unbuffered = os.fdopen(0, "rb", buffering=0)  # a buffer would swallow the lines after the first
    LearnerProcess(json.loads(unbuffered.readline())).run()
    os._exit(0)  # all is on disk, and torch takes long to unload


if __name__ == "__main__":
    main()
