"""One model's labels on their way to disk, committed in groups off the loop."""

import asyncio
import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.gateway.problems import Problems
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_writer import Joined, LabelWriter
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.summary import QUALITY_WINDOW

T = TypeVar("T")
Done = Callable[[Joined | LabelRefused], object]
MAX_WAITING = 50_000  # labels in memory; past it, those that nobody will send again are dropped
COMMIT_AT_ONCE = 2000
FIRST_RETRY, LONGEST_RETRY = 0.1, 10.0
LONGEST_DEVICE_WAIT = 30.0  # a commit per frame from a label device would wear out an SD card
QUALITY_EVERY = 60.0  # seconds; or sooner, once the labels have grown by a fiftieth...
QUALITY_REST = 50  # ...and this many times what judging took has passed


class Owner(Protocol):
    @property
    def cursor(self) -> int: ...

    def flush_frames(self, places: Iterable[str]) -> bool: ...

    def note_stored(self, given: LabelGiven, count: int, newest: StoredFrame | None) -> None: ...

    def forget_recent_labels(self) -> None: ...


class LabelQueue:
    def __init__(
        self,
        config: ModelConfig,
        folder: ModelFolder,
        thread: Executor,
        problems: Problems,
        owner: Owner,
    ) -> None:
        self.summary: dict[str, Any] = {"labels_stored": 0, "labels_learned": 0}
        self.by_place: dict[str, dict[str, Any]] = {}
        self.changes = 0  # it rises whenever the status has news
        self._name, self._folder, self._owner = config.name, folder, owner
        self._writer = LabelWriter(folder, config)
        self._thread, self._problems = thread, problems
        self._refused: Counter[str] = Counter()
        self._last_refusal: str | None = None
        self._losses = len(folder.losses())
        self._loop = asyncio.get_running_loop()
        self._started = self._loop.time()
        self._waiting: list[tuple[LabelGiven, Done | None]] = []
        self._due = asyncio.Event()
        self._committing = asyncio.Lock()
        self._unjudged, self._judged_at, self._rested_at = 0, -math.inf, -math.inf
        self._last_withdrawal: int | None = None

    @property
    def is_quality_due(self) -> bool:
        """Whether the last labels have waited long enough to be counted at their places."""
        return bool(self._unjudged) and self._loop.time() - self._judged_at > QUALITY_EVERY

    def add(self, given: LabelGiven, done: Done | None) -> None:
        if len(self._waiting) >= MAX_WAITING and done is None:
            fault = f"{MAX_WAITING} labels are waiting. Publish at QoS 1."
            return self.refuse(LabelRefused("overflow", fault), None, given.place)
        if not given.from_device:
            self._due.set()
        elif not self._waiting:  # the wait starts short, while someone may be watching
            wait = min(LONGEST_DEVICE_WAIT, (self._loop.time() - self._started) / 20)
            self._loop.call_later(wait, self._due.set)
        self._waiting.append((given, done))

    def refuse(self, refusal: LabelRefused, done: Done | None, place: str = "") -> None:
        self._refused[refusal.kind] += 1
        self._last_refusal = f"at {place}, {refusal}" if place else str(refusal)
        self.changes += 1
        subject = f"{self._name} {refusal.kind}"
        self._problems.mention(subject, f"{self._name}: label not used: {self._last_refusal}")
        if done:
            done(refusal)

    def note_changed(self, count: int) -> None:
        self._unjudged += count
        self.changes += 1
        self._problems.clear("label file", self._name)

    async def change(self, job: Callable[[LabelStore], T]) -> T | None:
        """Run a job on the stored labels, as one commit. None if the disk refused."""
        result: T | None = await self._in_thread(self._writer.change, job, self._owner.cursor)
        if result is not None:
            self._problems.clear("storing labels", self._name)
        return result

    def save(self) -> dict[str, Any]:
        return {"labels_refused": dict(self._refused), "last_refusal": self._last_refusal}

    def restore(self, saved: dict[str, Any]) -> None:
        self._refused = Counter({k: int(n) for k, n in saved.get("labels_refused", {}).items()})
        self._last_refusal = saved.get("last_refusal")

    def hand_over(self, successor: "LabelQueue | None") -> None:
        """After `close`, for a change of config: pass on the labels that the disk has refused."""
        waiting, self._waiting = self._waiting, []
        for given, done in waiting:
            if successor is None:
                self.refuse(LabelRefused("no_frame", "its model has left the config."), done)
            else:
                successor.add(given, done)

    async def run(self) -> None:
        delay = FIRST_RETRY
        while True:
            await self._due.wait()
            self._due.clear()
            if await self.commit():
                delay = FIRST_RETRY
            else:
                await asyncio.sleep(delay)
                delay = min(2 * delay, LONGEST_RETRY)
                self._due.set()

    async def commit(self) -> bool:
        """Store some of the waiting labels. False if the disk refused, and they still wait."""
        # Shielded: once the thread has begun, its results must reach the senders.
        return await asyncio.shield(self._commit()) if self._waiting else True

    async def drain(self, seconds: float) -> None:
        """Store the labels that are waiting, as far as the disk and the time allow."""
        deadline = self._loop.time() + seconds
        while self._waiting and await self.commit() and self._loop.time() < deadline:
            pass

    async def refresh_summary(self, *, exact: bool = False) -> None:
        now = self._loop.time()
        has_grown = self._unjudged > min(self.summary["labels_stored"], QUALITY_WINDOW) / 50
        judge = exact or "quality" not in self.summary or (has_grown and now > self._rested_at)
        judge |= self.is_quality_due
        if judge:
            self._unjudged, self._judged_at = 0, now
        for _attempt in range(2):  # a damaged file is replaced by the first
            summary = await self._in_thread(self._writer.summary, self._owner.cursor, judge)
            if summary is not None:
                if judge and (by_place := summary.pop("by_place", None)) is not None:
                    self.by_place = by_place
                    self._rested_at = now + (self._loop.time() - now) * QUALITY_REST * bool(
                        by_place
                    )
                self._note_withdrawals(summary.pop("last_withdrawal"))
                self.summary |= summary
                self._note_losses(summary["losses"])
                return

    async def check_file(self) -> None:
        """Read all the labels, without holding up commits, and rescue them if they are damaged."""
        with suppress(OSError, sqlite3.Error):  # whoever needs the file says why it cannot be read
            if await asyncio.to_thread(self._folder.label_damage):
                await self._in_thread(self._writer.repair)
                await self.refresh_summary()
                self.changes += 1

    async def close(self, seconds: float) -> None:
        await self.drain(seconds)
        await self._in_thread(self._writer.close)

    async def _commit(self) -> bool:
        async with self._committing:
            batch = self._waiting[:COMMIT_AT_ONCE]
            if not batch:
                return True
            labels = [given for given, _ in batch]
            if not self._owner.flush_frames({each.place for each in labels}):
                return False  # their frames are not on disk yet
            outcomes = await self._in_thread(self._writer.commit, labels, self._owner.cursor)
            if outcomes is None:
                return False
            del self._waiting[: len(outcomes)]
            self._problems.clear("storing labels", self._name)
            for (given, done), outcome in zip(batch, outcomes, strict=False):
                self._settle(given, done, outcome)
            if self._waiting:
                self._due.set()
            return True

    def _settle(self, given: LabelGiven, done: Done | None, outcome: Joined | LabelRefused) -> None:
        if isinstance(outcome, LabelRefused):
            return self.refuse(outcome, done, given.place)
        if outcome.changed:
            self._owner.note_stored(given, outcome.changed, outcome.newest)
        if done:
            done(outcome)

    def _note_withdrawals(self, last: int) -> None:
        if self._last_withdrawal is not None and last > self._last_withdrawal:
            self._owner.forget_recent_labels()
        self._last_withdrawal = last

    def _note_losses(self, losses: list[str]) -> None:
        """A loss is a problem until labels are stored again. After that it is only on record."""
        if len(losses) > self._losses:
            self.changes += 1
            self._problems.clear("storing labels", self._name)
            self._problems.report("label file", losses[-1], self._name)
        self._losses = len(losses)

    async def _in_thread(self, job: Callable[..., Any], *arguments: object) -> Any:
        """The job's result, or None after reporting that the disk refused."""
        try:
            return await self._loop.run_in_executor(self._thread, job, *arguments)
        except (OSError, sqlite3.Error) as error:
            fault = f"cannot use {self._folder.labels_path}: {error}. Labels wait."
            self._problems.report("storing labels", fault, self._name)
            return None
