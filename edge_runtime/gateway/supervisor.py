"""Starting the learner when labels wait, and again, with back-off, when it fails.

learning/process.py describes what the two say to each other.
"""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from edge_runtime.config.settings import LearnerConfig
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems

FIRST_RETRY, LONGEST_RETRY = 1.0, 600.0
GRACE = 3.0  # seconds for the learner to save its work when the gateway stops
MAX_UNREAD = 4096  # bytes of wake-up calls that a busy learner has not read
_SIGNAL_ADVICE = {
    signal.SIGILL: " This build of torch does not suit this processor; on a Pi, use torch 2.9.1.",
    signal.SIGKILL: " Memory may have run out.",
}


class Supervisor:
    """`on_exit()` calls `wake` for each model whose labels still wait."""

    def __init__(
        self, config: LearnerConfig, problems: Problems, on_exit: Callable[[], Awaitable[object]]
    ) -> None:
        self._config, self._problems, self._on_exit = config, problems, on_exit
        self._state = "idle" if _is_installed() else "not installed"
        if not config.enabled:
            self._state = "disabled"
        self._last_failure: str | None = None
        self._failures = 0
        self._retry, self._timeout = FIRST_RETRY, config.timeout
        self._models: dict[str, LiveModel] = {}  # those that have been woken
        self._described: set[str] = set()  # those that the running learner knows
        self._to_wake: dict[str, None] = {}
        self._retries: dict[str, tuple[float, asyncio.Task[None]]] = {}  # of models that failed
        self._wanted = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None

    @property
    def can_learn(self) -> bool:
        return self._state not in ("not installed", "disabled")

    def status(self) -> dict[str, Any]:
        return {
            "state": self._state,
            "pid": self._process.pid if self._process else None,
            "failures": self._failures,
            "last_failure": self._last_failure,
        }

    def wake(self, model: LiveModel) -> None:
        """The model has labels to learn."""
        retry = self._retries.get(model.name)
        if model.versions.objection or (retry and not retry[1].done()):
            return
        if self._state == "not installed":
            advice = (
                "Labels are stored; install the `learn` extra, or `share` the model with a learner."
            )
            self._problems.report("learner", f"torch is not installed. {advice}")
        elif self.can_learn:
            self._models[model.name], self._to_wake[model.name] = model, None
            self._wanted.set()
            self._pass_on_names()

    def forget(self, name: str) -> None:
        """The model's config has changed, or it is gone."""
        self._models.pop(name, None)
        if not self.can_learn:  # it is said again if any labels still wait for torch
            self._problems.clear("learner")
        self._to_wake.pop(name, None)
        if retry := self._retries.pop(name, None):
            retry[1].cancel()
        if name in self._described:
            self._described.remove(name)
            self._send({"name": name, "model": None})

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            self._state = "running"
            try:
                failure = await self._run_once()
            except OSError as error:
                failure = f"it could not be started: {error.strerror}."
            self._state = "restarting" if failure else "idle"
            self._wanted.clear()
            if failure:
                self._failures += 1
                self._last_failure = failure
                self._problems.report(
                    "learner", f"the learner failed: {failure} Predictions go on."
                )
                await asyncio.sleep(self._retry)
                self._retry = min(2 * self._retry, LONGEST_RETRY)
                self._state = "idle"
            await self._on_exit()
            if not self._wanted.is_set():
                self._problems.clear("learner")

    async def stop(self) -> None:
        for _, retry in self._retries.values():
            retry.cancel()
        if (process := self._process) and process.stdin:
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), GRACE)
            await _kill(process)

    async def _run_once(self) -> str | None:
        """Why the learner failed, or None if it left because it was idle."""
        pipe = asyncio.subprocess.PIPE
        self._process = process = await asyncio.create_subprocess_exec(
            *_command(), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        assert process.stdin and process.stdout and process.stderr
        self._described = set()
        self._send({"idle_exit": self._config.idle_exit, "heartbeat": self._config.timeout / 4})
        self._pass_on_names()
        last_words = asyncio.ensure_future(_last_line(process.stderr))
        try:
            while line := await asyncio.wait_for(process.stdout.readline(), self._timeout):
                self._pass_on_names()
                if line.strip():
                    self._retry = FIRST_RETRY
                    self._problems.clear("learner")
                    await self._take_report(**orjson.loads(line))
            failure = _describe_exit(await process.wait(), await last_words)
        except TimeoutError:
            await _kill(process)
            failure = f"it hung: there was no sign of life for {self._timeout:g} s."
            self._timeout *= 2  # in case it is only slow
        self._process = None
        return failure

    async def _take_report(self, name: str, fault: str | None) -> None:
        if (model := self._models.get(name)) is None:
            return
        if fault is None:
            self._retries.pop(name, None)
            self._problems.clear("learning", name)
            await model.serve_newest()
            return
        self._problems.report("learning", f"learning failed: {fault}. Predictions go on.", name)
        delay = (
            min(2 * self._retries[name][0], LONGEST_RETRY) if name in self._retries else FIRST_RETRY
        )
        self._retries[name] = delay, asyncio.create_task(self._try_again(model, delay))

    async def _try_again(self, model: LiveModel, delay: float) -> None:
        await model.labels.check_file()
        await asyncio.sleep(delay)
        await model.labels.refresh_summary()
        if model.has_labels_to_learn:
            asyncio.get_running_loop().call_soon(self.wake, model)
        else:
            self._problems.clear("learning", model.name)

    def _pass_on_names(self) -> None:
        stdin = self._process.stdin if self._process else None
        if not stdin or stdin.is_closing() or stdin.transport.get_write_buffer_size() > MAX_UNREAD:
            return
        for name in self._to_wake:
            described = {} if name in self._described else {"model": _describe(self._models[name])}
            self._send({"name": name, **described})
        self._described.update(self._to_wake)
        self._to_wake.clear()

    def _send(self, request: dict[str, Any]) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(orjson.dumps(request) + b"\n")


def _describe(model: LiveModel) -> dict[str, Any]:
    return {
        "folder": str(model.folder.path),
        "names": model.folder.names.to_dict(),
        "spec": model.config.spec.to_dict(),
        "max_disk": model.config.max_disk,
    }


def _is_installed() -> bool:
    try:
        return all(find_spec(name) for name in ("torch", "onnx"))
    except ImportError:
        return False


def _command() -> list[str]:
    # -P keeps stray files in the working folder from shadowing modules, unless we run from there.
    safe_path = [] if Path(__file__).parents[2] == Path.cwd() else ["-P"]
    return [sys.executable, *safe_path, "-m", "edge_runtime.learning.process", str(os.getpid())]


async def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()


async def _last_line(stream: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stream.read(4096):
        tail = (tail + chunk)[-4096:]
    return tail.decode(errors="replace").strip().rpartition("\n")[2][:300]


def _describe_exit(status: int, last_words: str) -> str | None:
    if status >= 0:
        return f"{last_words or 'it exited'} (status {status})." if status else None
    number = signal.Signals(-status)
    return f"it died of {number.name} ({signal.strsignal(number)}).{_SIGNAL_ADVICE.get(number, '')}"
