"""The learner's models, which take turns in a few places in memory. One's fault stays its own."""

import gc
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.save_policy import SavePolicy
from edge_runtime.learning.trainer import Trainer
from edge_runtime.learning.training_session import READ_AT_ONCE, TrainingSession
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.names import Names

MOST_SESSIONS = 4  # each may hold 48 MiB of frames


class SessionPool:
    """`report(name, fault)` is called for each new version, with None, and for each failure."""

    def __init__(
        self, export: Callable[[Trainer], bytes], report: Callable[[str, str | None], object]
    ) -> None:
        self._export, self._report = export, report
        self._models: dict[str, dict[str, Any]] = {}
        self._policies: defaultdict[str, SavePolicy] = defaultdict(
            lambda: SavePolicy(time.monotonic())
        )
        self._sessions: dict[str, TrainingSession] = {}  # the longest unused first
        self._pending: dict[str, None] = {}  # an ordered set: those that may have unread labels

    @property
    def is_busy(self) -> bool:
        return bool(self._pending) or any(each.unfinished for each in self._sessions.values())

    def configure(self, name: str, model: dict[str, Any] | None) -> None:
        """None stops its learning. What was not saved is learned again from the labels."""
        self._sessions.pop(name, None)
        self._pending.pop(name, None)
        if model is not None:
            self._models[name] = model

    def wake(self, name: str) -> None:
        self._pending[name] = None

    def work(self) -> None:
        """One model's turn, and whatever saves are due."""
        now = time.monotonic()
        if name := next((each for each in self._pending if self._may_start_at(each) <= now), None):
            with self._apart(name):
                self._learn(name)
        for name in list(self._sessions):
            with self._apart(name):
                self._save_if_due(name)

    def next_due(self) -> float:
        times = [math.inf, *map(self._may_start_at, self._pending)]
        for name, session in self._sessions.items():
            if session.unfinished:
                times.append(self._policies[name].finish_at())
            if session.unsaved:
                times.append(self._policies[name].save_at())
        return min(times)

    def close(self) -> None:
        for name in list(self._sessions):
            self._put_away(name)

    def _may_start_at(self, name: str) -> float:
        """A model that takes another's place will have to save before it gives that up again."""
        if name in self._sessions or len(self._sessions) < MOST_SESSIONS:
            return 0.0
        return self._policies[name].affordable_at()

    def _learn(self, name: str) -> None:
        del self._pending[name]
        session = self._sessions.pop(name, None) or self._open(name)
        self._sessions[name] = session
        count = session.learn_pending()
        if count == READ_AT_ONCE:
            self.wake(name)
        if count:
            self._policies[name].note_labels(count, time.monotonic())

    def _open(self, name: str) -> TrainingSession:
        if len(self._sessions) >= MOST_SESSIONS:
            self._put_away(next(iter(self._sessions)))
            gc.collect()  # torch's modules hold cycles
        model = self._models[name]
        folder = ModelFolder(Path(model["folder"]), Names(**model["names"]))
        spec = ModelSpec.from_dict(model["spec"])
        return TrainingSession(folder, spec, model["max_disk"], self._export)

    def _put_away(self, name: str) -> None:
        with self._apart(name):
            session = self._sessions.pop(name)
            session.finish()
            if session.unsaved:
                self._save(name, session)

    def _save_if_due(self, name: str) -> None:
        session, policy, now = self._sessions[name], self._policies[name], time.monotonic()
        paused = session.unfinished and name not in self._pending and now >= policy.finish_at()
        if paused:
            session.finish()
        if session.unsaved and (paused or now >= policy.save_at()):
            self._save(name, session)

    def _save(self, name: str, session: TrainingSession) -> None:
        if not session.save():  # an import or a rollback came first, so it starts over
            self.wake(name)
        self._policies[name].note_saved(time.monotonic())
        self._report(name, None)

    @contextmanager
    def _apart(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever it is, the other models go on
            self.configure(name, None)
            self._report(name, f"{type(error).__name__}: {error}"[:300])
