"""A running place's sensor model: saving it, following commands, and taking a person's word."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.errors import LabelRefused, suggest
from edge_runtime.config.records import Label
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.gateway.alarm_history import AlarmHistory
from edge_runtime.gateway.label_queue import Done
from edge_runtime.gateway.problems import Problems
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_writer import Joined
from edge_runtime.store.normal_frames import normal_frames
from edge_runtime.store.sensor_models import state_of
from edge_runtime.store.versions import Version

log = logging.getLogger(__name__)
SOONEST, LATEST = 30.0, 3 * 3600.0  # seconds between saves, which grow with the time it has run
FEWEST_FRAMES = 500  # and they also come each time that the frames have doubled
NEWS_BURST, NEWS_EVERY = 6, 1200.0  # saves for a new suspect or alarm, which may come and go
MAX_WAITING = 100
EVERY_SUSPECT = "all"


class LiveSensorModel:
    def __init__(
        self,
        engine: ModelEngine,
        folder: ModelFolder,
        problems: Problems,
        refuse: Callable[[LabelRefused, Done | None], object],
        alarms: AlarmHistory,
    ) -> None:
        self.number = 0  # the version that it goes on from
        self._engine, self._config, self._folder = engine, engine.config, folder
        self._stored, self._problems = folder.sensor_models, problems
        self._refuse, self._alarms = refuse, alarms
        self._last_accepted: object = None  # its range, its last frame, and the version it made
        self._changing = asyncio.Lock()
        self._waiting: set[asyncio.Task[None]] = set()
        if engine.sensor_model:
            with suppress(OSError):  # `save_if_due` reports a disk that cannot be used
                engine.sensor_model, self.number = self._stored.load(self._config, repair=True)
                self._follow_rollback(self._newest_if_accepted())
        self._started = self._saved_at = self._news_allowed_at = time.monotonic()
        self._first_id = self._saved_id = engine.next_id
        self._saved_news = self._news()
        self._news_allowed_at -= NEWS_BURST * NEWS_EVERY

    async def refresh(self) -> None:
        """Take up what `train` or `rollback` has stored."""
        async with self._changing:
            numbers = await asyncio.to_thread(self._stored.versions.numbers)
            if self._engine.sensor_model and max(numbers, default=0) > self.number:
                load = partial(self._stored.load, self._config, repair=True)
                model, number = await asyncio.to_thread(load)
                if number > self.number:
                    self._engine.sensor_model, self.number = model, number
                    self._follow_rollback(await asyncio.to_thread(self._newest_if_accepted))

    async def save_if_due(self, closing: bool = False) -> None:
        now, frames = time.monotonic(), self._engine.next_id - self._saved_id
        wait = min(LATEST, max(SOONEST, self._saved_at - self._started))
        has_doubled = frames > max(FEWEST_FRAMES, self._saved_id - self._first_id)
        is_due = frames and (closing or has_doubled or now - self._saved_at > wait)
        if not is_due and self._news() != self._saved_news and now > self._news_allowed_at:
            earliest = now - NEWS_BURST * NEWS_EVERY
            is_due, self._news_allowed_at = True, max(self._news_allowed_at, earliest) + NEWS_EVERY
        if closing:
            await asyncio.gather(*self._waiting, return_exceptions=True)
        if is_due:
            async with self._changing:
                await self._write(self.saver())

    def saver(self) -> Callable[[], object]:
        """What writes it as it is now, in any thread."""
        self._saved_at, self._saved_id = time.monotonic(), self._engine.next_id
        self._saved_news = self._news()
        if (model := self._engine.sensor_model) is None:
            return lambda: None
        return partial(self._stored.save, state_of(self._config, model, self.number))

    def take_normal(self, given: LabelGiven, done: Done | None) -> None:
        """A watch model's label. `done` is called once what it changed is on disk."""
        if len(self._waiting) >= MAX_WAITING:
            self._refuse(LabelRefused("overflow", f"{MAX_WAITING} labels are waiting."), done)
            return
        label = (
            Label(given.label.target, id=self._engine.newest_id) if given.was_bare else given.label
        )
        self._start(self._accept_frames(label, given.uptime, done))

    def take_accept(self, payload: bytes, retained: bool) -> None:
        """A message that names a suspect whose readings are right."""
        name, liars = payload[:200].decode("utf-8-sig", "replace").strip(), self._liars()
        if retained or not name or len(self._waiting) >= MAX_WAITING:
            return
        if name in liars or (name == EVERY_SUSPECT and liars):
            self._start(self._accept_levels([name] if name in liars else list(liars)))
        else:
            advice = suggest(name, liars) if liars else "No sensor is lying at present."
            self._refuse(
                LabelRefused("not_lying", f"{name!r:.60} cannot be accepted. {advice}"), None
            )

    async def _accept_frames(self, label: Label, uptime: float, done: Done | None) -> None:
        async with self._changing:
            newest = self._engine.newest_id
            find = partial(normal_frames, label, self._folder.frames(), self._config, uptime)
            try:
                readings, last = await asyncio.to_thread(find)
            except OSError as error:
                self._refuse(LabelRefused("no_frame", f"cannot read the frames: {error}."), done)
                return
            except LabelRefused as refusal:
                self._refuse(refusal, done)
                return
            # Once more would only add a version, and `rollback` would then seem to do nothing.
            is_repeat = self._last_accepted == (label.span, last, self.number)
            count = 0 if is_repeat or self._alarms.is_accepted(label.id or 0) else len(readings)
            if count:
                is_present = last >= newest - self._config.debounce
                await self._change(lambda model: model.accept_frames(readings, is_present))
                first = min(label.id or last, last - count + 1)
                self._alarms.accept(label, range(first, last + 1), self.number)
                self._last_accepted = label.span, last, self.number
        if done:
            done(Joined(count, last, None))

    async def _accept_levels(self, names: list[str]) -> None:
        def accept(model: SensorModel) -> None:
            for name, at in self._liars().items():
                if name in names:
                    model.accept_level(at)

        async with self._changing:
            await self._change(accept)

    async def _change(self, change: Callable[[SensorModel], object]) -> None:
        config, model = self._config, self._engine.sensor_model
        assert model is not None
        before = state_of(config, model)
        change(model)
        add = partial(self._stored.add_change, config, before, state_of(config, model), "accepted")
        self.number = await self._write(add) or self.number
        log.info("%s: accepted, as version %d of its sensor model.", config.title, self.number)

    async def _write(self, job: Callable[[], Any]) -> Any:
        try:
            result = await asyncio.to_thread(job)
        except OSError as error:
            fault = f"cannot save state in {self._folder.path}: {error.strerror}."
            self._problems.report("sensor model", f"{fault} Predictions go on.", self._config.title)
            return None
        self._problems.clear("sensor model", self._config.title)
        return result

    def _newest_if_accepted(self) -> Version | None:
        return self._stored.versions.newest() if self._alarms.has_accepted else None

    def _follow_rollback(self, newest: Version | None) -> None:
        if newest and newest.restores:
            self._alarms.roll_back(newest.restores, newest.number)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._waiting.add(task := asyncio.create_task(work))
        task.add_done_callback(self._waiting.discard)

    def _liars(self) -> dict[str, int]:
        return {self._config.owners[at]: at for at in self._engine.assessment.lying}

    def _news(self) -> object:
        assessment = self._engine.assessment
        return set(assessment.lying), assessment.is_alarm, assessment.warm_up == 1
