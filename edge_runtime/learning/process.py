"""The learner process. The gateway starts it, and it serves all of that gateway's models.

Standard input: one JSON line that describes the job, then a model's name whenever it has new
labels. Standard output: a model's name when it has a new version, or an empty line as a sign of
life. It exits when it has been idle for a while, or when its input closes.
"""

import ctypes
import gc
import json
import os
import select
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.save_policy import SavePolicy

if TYPE_CHECKING:
    from edge_runtime.learning.trainer import Trainer
    from edge_runtime.learning.training_session import TrainingSession

PR_SET_PDEATHSIG = 1
LOWEST_PRIORITY = 19


class LearnerProcess:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._courses: dict[str, tuple[TrainingSession, SavePolicy]] = {}
        self._to_study: dict[str, None] = {}  # an ordered set: models take turns
        self._unread = b""
        self._worked_at = self._spoke_at = time.monotonic()

    def run(self) -> None:
        while self._listen(0 if self._to_study else self._next_deadline() - time.monotonic()):
            for name in list(self._to_study):
                self._study(name)
            for name in self._courses:
                self._save_if_due(name)
            now = time.monotonic()
            if any(course.unfinished for course, _ in self._courses.values()):
                self._worked_at = now
            elif not self._to_study and now >= self._worked_at + self._job["idle_exit"]:
                return
            if now >= self._spoke_at + self._job["heartbeat"]:
                self._say("")
        for course, _ in self._courses.values():
            course.finish()
            if course.unsaved:
                course.save()

    def _listen(self, timeout: float) -> bool:
        """False once the gateway has closed our input."""
        if not select.select([0], [], [], max(timeout, 0))[0]:
            return True
        chunk = os.read(0, 65536)
        *names, self._unread = (self._unread + chunk).split(b"\n")
        self._to_study.update(dict.fromkeys(name.decode() for name in names))
        return bool(chunk)

    def _study(self, name: str) -> None:
        from edge_runtime.learning.training_session import READ_AT_ONCE, TrainingSession
        from edge_runtime.store.folder import StateFolder

        if name not in self._courses:
            model = self._job["models"][name]
            folder = StateFolder(Path(self._job["state_dir"])).model(name)
            spec = ModelSpec.from_dict(model["spec"])
            course = TrainingSession(folder, spec, model["max_disk"], _export_in_child)
            self._courses[name] = course, SavePolicy(time.monotonic())
            gc.freeze()  # or every full collection walks all of torch
        course, pacing = self._courses[name]
        count = course.study()
        if count < READ_AT_ONCE:
            del self._to_study[name]
        if count:
            self._worked_at = time.monotonic()
            pacing.note_labels(count, self._worked_at)

    def _save_if_due(self, name: str) -> None:
        course, pacing = self._courses[name]
        now = time.monotonic()
        paused = course.unfinished and name not in self._to_study and now >= pacing.finish_at()
        if paused:
            course.finish()
        if course.unsaved and (paused or now >= pacing.save_at()):
            course.save()
            pacing.note_saved(time.monotonic())
            self._to_study[name] = None  # it starts over if an import or a rollback came first
            self._say(name)

    def _next_deadline(self) -> float:
        deadlines = [
            self._spoke_at + self._job["heartbeat"],
            self._worked_at + self._job["idle_exit"],
        ]
        for course, pacing in self._courses.values():
            if course.unfinished:
                deadlines.append(pacing.finish_at())
            if course.unsaved:
                deadlines.append(pacing.save_at())
        return float(min(deadlines))

    def _say(self, line: str) -> None:
        os.write(1, f"{line}\n".encode())
        self._spoke_at = time.monotonic()


def _export_in_child(trainer: "Trainer") -> bytes:
    """The exporter's memory goes back to the system with the child, which need not load torch."""
    parent = os.getpid()
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _die_with(parent)
            from edge_runtime.learning.training import export_trainer

            with os.fdopen(writing, "wb") as pipe:
                pipe.write(export_trainer(trainer))
            os._exit(0)
        except BaseException as error:
            print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        graph = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        sys.exit(status)
    return graph


def _die_with(parent: int) -> None:
    """Have the kernel end this process with its parent, even if it hangs."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def main() -> None:
    _die_with(int(sys.argv[1]))
    # A service manager signals the whole group; the gateway ends us by closing our input.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(LOWEST_PRIORITY)
    unbuffered = os.fdopen(0, "rb", buffering=0)  # a buffer would swallow the lines after the job
    LearnerProcess(json.loads(unbuffered.readline())).run()
    os._exit(0)  # all is on disk, and torch takes long to unload


if __name__ == "__main__":
    main()
