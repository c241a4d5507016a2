"""One model's labels on their way to disk: parsed at once, committed in groups off the loop."""

import asyncio
import math
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from edge_runtime.config.records import Label
from edge_runtime.core.labels import Unusable, parse_label
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.store.label_writer import Joined, LabelWriter
from edge_runtime.tasks.classify.quality import WINDOW

Done = Callable[[Joined | Unusable], object]
MAX_WAITING = 50_000  # labels in memory; past it, those that nobody will send again are dropped
COMMIT_AT_ONCE = 2000
FIRST_RETRY, LONGEST_RETRY = 0.1, 10.0
LONGEST_DEVICE_WAIT = 30.0  # a commit per frame from a label device would wear out an SD card
QUALITY_EVERY = 60.0  # seconds; or sooner, once the labels have grown by a fiftieth


class LabelQueue:
    def __init__(
        self,
        model: LiveModel,
        thread: Executor,
        problems: Problems,
        on_stored: Callable[[], object],
    ) -> None:
        self.model = model
        self.summary: dict[str, Any] = {"labels_stored": 0, "labels_learned": 0}
        self.refused: Counter[str] = Counter()
        self.last_refusal: str | None = None
        self._book = LabelWriter(model.folder, model.config)
        self._thread, self._problems, self._on_stored = thread, problems, on_stored
        self._subject = f"{model.config.name}: storing labels"
        self._loop = asyncio.get_running_loop()
        self._started = self._loop.time()
        self._waiting: list[tuple[Label, Done | None]] = []
        self._due = asyncio.Event()
        self._committing = asyncio.Lock()
        self._unjudged, self._judged_at = 0, -math.inf
        model.on_device_label = self._take_device_label

    def receive(
        self,
        payload: bytes,
        done: Done | None,
        *,
        retained: bool = False,
        unknown_age: bool = False,
    ) -> None:
        """Take a label message. `done` is called once it is durable, or has been refused."""
        try:
            if payload:
                label = parse_label(payload, self.model.config.spec.classes, retained)
                self._queue(self._placed(label, unknown_age), done)
                self._due.set()
            elif done:  # an empty message only clears a retained one
                done(Joined(0, 0))
        except Unusable as refusal:
            self._refuse(refusal)
            if done:
                done(refusal)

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
        """Store the waiting labels. False if the disk refused, and they still wait."""
        # Shielded: once the thread has begun, its results must reach the senders.
        return await asyncio.shield(self._commit()) if self._waiting else True

    async def refresh_summary(self, *, exact: bool = False) -> None:
        now = self._loop.time()
        judge = exact or "quality" not in self.summary
        judge |= self._unjudged > min(self.summary["labels_stored"], WINDOW) / 50
        judge |= self._unjudged > 0 and now - self._judged_at > QUALITY_EVERY
        if judge:
            self._unjudged, self._judged_at = 0, now
        for _attempt in range(2):  # a damaged file is replaced by the first
            served = self.model.versions.number
            summary = await self._in_thread(self._book.summary, self.model.versions.cursor, judge)
            if summary is not None:
                self.summary |= summary | {"model_version": served}
                return

    async def check(self) -> None:
        await self._in_thread(self._book.check)

    async def close(self) -> None:
        await self.commit()
        await self._in_thread(self._book.close)

    async def _commit(self) -> bool:
        async with self._committing:
            batch = self._waiting[:COMMIT_AT_ONCE]
            if not batch:
                return True
            if not self.model.flush_frames():  # their frames are not on disk yet
                return False
            labels = [label for label, _ in batch]
            versions = self.model.versions
            outcomes = await self._in_thread(
                self._book.commit, labels, self.model.uptime, versions.cursor
            )
            if outcomes is None:
                return False
            self._problems.clear(self._subject)
            del self._waiting[: len(batch)]
            self._settle(batch, outcomes)
            if self._waiting:
                self._due.set()
            return True

    def _settle(self, batch: list[tuple[Label, Done | None]], outcomes: list[Any]) -> None:
        changed = 0
        for (label, done), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Unusable):
                self._refuse(outcome)
            elif outcome.changed:
                changed += outcome.changed
                self.model.note_label(outcome.newest_id, label.name)
            if done:
                done(outcome)
        if changed:
            self._unjudged += changed
            self.model.changed = True
            self._on_stored()

    async def _in_thread(self, job: Callable[..., Any], *arguments: object) -> Any:
        """The job's result, or None after reporting that the disk refused."""
        try:
            return await self._loop.run_in_executor(self._thread, job, *arguments)
        except (OSError, sqlite3.Error) as error:
            place = self.model.folder.labels_path
            self._problems.report(self._subject, f"cannot use {place}: {error}. Labels wait.")
            return None

    def _placed(self, label: Label, unknown_age: bool) -> Label:
        if (label.id, label.time, label.span) != (None, None, None):
            return label
        if unknown_age:
            why = "was retained, or sent while the gateway was away, so its frame is unknown"
            raise Unusable("unknown_age", f'the bare label {label.name!r} {why}. Add a "time".')
        if self.model.latest is None:
            raise Unusable("no_frame", "there has been no frame since the gateway started.")
        return replace(label, id=self.model.latest.frame.id)

    def _queue(self, label: Label, done: Done | None) -> None:
        if len(self._waiting) >= MAX_WAITING and done is None:
            raise Unusable("overflow", f"{MAX_WAITING} labels are waiting. Publish at QoS 1.")
        self._waiting.append((label, done))

    def _take_device_label(self, label: Label) -> None:
        if not self._waiting:  # the wait starts short, while someone may be watching
            wait = min(LONGEST_DEVICE_WAIT, (self._loop.time() - self._started) / 20)
            self._loop.call_later(wait, self._due.set)
        try:
            self._queue(label, None)
        except Unusable as refusal:
            self._refuse(refusal)

    def _refuse(self, refusal: Unusable) -> None:
        name = self.model.config.name
        self.refused[refusal.kind] += 1
        self.last_refusal = str(refusal)
        self.model.changed = True
        self._problems.mention(f"{name} {refusal.kind}", f"{name}: label not used: {refusal}")
