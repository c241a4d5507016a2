"""The gateway: it wires the parts together on one event loop, and runs them until it is cancelled.

The loop never waits for the disk to sync, for the network or for the learner, except while it
changes a model's config.
"""

import asyncio
import gc
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.core.engine import Engine
from edge_runtime.core.events import Event
from edge_runtime.core.steady_state import UNKNOWN
from edge_runtime.gateway.control_server import answer_commands
from edge_runtime.gateway.housekeeping import Housekeeping
from edge_runtime.gateway.label_link import LabelLink
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.naming import identify
from edge_runtime.gateway.own_topics import INSTANCE
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink, longest_pause
from edge_runtime.gateway.status import ModelStatus
from edge_runtime.gateway.supervisor import Supervisor
from edge_runtime.gateway.systemd import notify
from edge_runtime.store.folder import StateFolder

Job = Callable[[], Coroutine[Any, Any, object]]
CHORES_EVERY = 2.0  # keep-alives, probes, the watchdog and the status; all else waits for an event
BROKER_WAIT = 2.0  # frames start without the broker after this
RETAINED_WAIT = 0.05  # for retained values, before the first frame
LONGEST_CATCH_UP = 1.0
LONGEST_DRAIN = 5.0  # seconds for waiting labels; the broker sends again what is not acknowledged
YOUNG_OBJECTS = 10_000  # more than a stretch of messages holds, so that none starts a collection


class Gateway:
    """Create it inside the event loop. Add to `jobs` whatever should run beside it."""

    def __init__(self, config: Config, state: StateFolder) -> None:
        self.config, self.state = config, state
        self.name, client_id, session = identify(config, state)
        self.availability_topic = f"edge/{self.name}/availability"
        self.problems = problems = Problems()
        self.jobs: list[Job] = []
        self.on_new_models: list[Callable[[], object]] = []
        self.models: dict[str, LiveModel] = {}
        self._engine = Engine()
        broker = config.broker
        self.link = SensorLink(broker, f"{client_id}-s", problems, self._engine, self._handle)
        self.link.client.will_set(self.availability_topic, "offline", qos=1, retain=True)
        self.link.on_subscribing.append(self._watch_own_topics)
        self.link.on_opened.append(self._publish_again)
        self._broker_address = f"{broker.host}:{broker.port}"
        had_session = session == self._broker_address
        self._labels = LabelLink(
            broker, f"{client_id}-l", problems, self.link.catch_up, had_session
        )
        self._supervisor = Supervisor(config.learner, problems, self._after_learner)
        self._label_thread = ThreadPoolExecutor(1, "labels")
        self._statuses: dict[str, ModelStatus] = {}
        self._housekeeping: dict[str, Housekeeping] = {}
        self._tasks: dict[object, asyncio.Task[object]] = {}
        self._failed: asyncio.Future[object] = asyncio.Future()
        self._checking = asyncio.Lock()

    async def run(self) -> None:
        self._set_models([self._open(settings) for settings in self.config.models])
        # Only now, so that a release which cannot start leaves the state to the one before.
        with suppress(OSError):  # a disk that is full must not stop predictions; a frame reports it
            self.state.prepare()
        gc.freeze()  # what exists now lives for ever: collections need not walk it
        gc.set_threshold(YOUNG_OBJECTS)
        own: list[Job] = [partial(answer_commands, self.state, self.status), self._announce]
        own += [self.link.run, self._labels.run, self._supervisor.run, self._do_chores, self._tidy]
        for job in [*own, *self.jobs]:
            self._start(job, job)
        notify("READY=1")
        try:
            await self._failed
        finally:
            await self._close()

    async def change_models(self, config: Config) -> None:
        """Take a config that differs only in its models. The connections stay up."""
        await self.link.round_trip()
        wanted = {settings.name: settings for settings in config.models}
        retired = [each for each in self.models.values() if wanted.get(each.name) != each.config]
        for model in retired:
            await model.labels.drain(LONGEST_DRAIN)
        # From here on nothing is awaited, so no frame or label falls between the two configs.
        for model in retired:
            with suppress(OSError):
                model.writer.sync_and_prune()
                model.folder.write_runtime_state(model.runtime_state())
        kept = {name: each for name, each in self.models.items() if each not in retired}
        models = [kept.get(name) or self._open(settings) for name, settings in wanted.items()]
        for model in retired:
            self._retire(model)
        self.config = config
        self._set_models(models)
        for model in retired:
            await model.labels.close(LONGEST_DRAIN)
            model.writer.close()
            successor = self.models.get(model.name)
            model.labels.hand_over(successor.labels if successor else None)
            if successor is None:
                self.link.publish(model.config.topic("state"), UNKNOWN, qos=1, retain=True)

    async def status(self, *, exact: bool = True) -> dict[str, Any]:
        """`exact` first stores waiting labels, and loads what commands have changed on disk."""
        if exact:
            if any(model.engine.device for model in self.models.values()):
                await self.link.round_trip()
            for model, status in list(
                zip(self.models.values(), self._statuses.values(), strict=True)
            ):
                await model.labels.drain(LONGEST_DRAIN / len(self.models))
                await model.serve_newest()
                await status.count_labels(exact=True)
                self._learn_if_needed(model)
                model.advance()
        return {
            "gateway": self.name,
            "running": True,
            "connected": self.link.connected and self._labels.connected,
            "config_digest": self.config.digest,
            "models": {name: status.describe() for name, status in self._statuses.items()},
        }

    async def count_labels(self, name: str) -> None:
        await self._statuses[name].count_labels()

    def _open(self, config: ModelConfig) -> LiveModel:
        folder = self.state.model_for(config)
        with suppress(OSError):  # a disk that cannot be written must not stop predictions
            folder.save_names()
        model = LiveModel(
            config, folder, self.link, self.problems, self._label_thread, self._supervisor.wake
        )
        if before := self.models.get(config.name):
            model.engine.keep_readings_of(before.engine)
        return model

    def _retire(self, model: LiveModel) -> None:
        self._tasks.pop(model).cancel()
        self._supervisor.forget(model.name)
        self.problems.forget(model.name)
        model.topics.stop()
        del self._statuses[model.name], self._housekeeping[model.name]

    def _set_models(self, models: Sequence[LiveModel]) -> None:
        self.models = {model.name: model for model in models}
        self._engine.set_models(model.engine for model in models)
        self.link.longest_pause = longest_pause(self.config.models)
        by_topic = defaultdict(list)
        for model in models:
            by_topic[model.config.label_topic].append(model)
            if model not in self._tasks:
                self._statuses[model.name] = ModelStatus(model, self.problems, self._shared_status)
                self._housekeeping[model.name] = Housekeeping(model, self.problems)
                self._start(model, partial(self._take_labels, model))
                model.advance()
            if (every := model.config.every) and every not in self._tasks:
                self._start(every, partial(self._tick, every))
        self._statuses = {name: self._statuses[name] for name in self.models}
        self._labels.models = by_topic
        for callback in self.on_new_models:
            callback()
        self.link.subscribe()
        self._labels.subscribe()

    def _start(self, key: object, job: Job) -> None:
        def on_done(task: asyncio.Task[object]) -> None:
            if not task.cancelled() and (error := task.exception()) and not self._failed.done():
                self._failed.set_exception(error)

        self._tasks[key] = asyncio.create_task(job())
        self._tasks[key].add_done_callback(on_done)

    def _handle(self, events: Iterable[Event]) -> None:
        for event in events:
            self.models[event.model].handle([event])

    def _shared_status(self) -> dict[str, Any]:
        counts = {"ignored": self._engine.ignored, "sessions_lost": self._labels.sessions_lost}
        shared = {"learner": self._supervisor.status(), "messages": self.link.counts | counts}
        return {"gateway": self.name, "instance": INSTANCE, **shared}

    def _watch_own_topics(self) -> None:
        for model in self.models.values():
            model.topics.start()

    def _publish_again(self) -> None:
        for name, model in self.models.items():
            model.publish_state()
            self._statuses[name].forget_published()

    async def _take_labels(self, model: LiveModel) -> None:
        await model.serve_newest()
        await self.count_labels(model.name)
        self._learn_if_needed(model)
        await asyncio.gather(model.labels.run(), self._check_labels(model))

    async def _check_labels(self, model: LiveModel) -> None:
        await asyncio.sleep(RETAINED_WAIT * 4)  # the first predictions come first
        async with self._checking:  # one file at a time
            await model.labels.check_file()

    async def _tick(self, every: float) -> None:
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout(BROKER_WAIT):
                await self.link.subscribed.wait()
        due = loop.time() + RETAINED_WAIT
        while True:
            await asyncio.sleep(due - loop.time())
            if not (
                models := [each for each in self.models.values() if each.config.every == every]
            ):
                del self._tasks[every]
                return
            self.link.catch_up(min(every, LONGEST_CATCH_UP))
            for model in models:
                model.tick()
            due += every * max(1, math.ceil((loop.time() - due) / every))  # missed ones are skipped

    async def _announce(self) -> None:
        """Say `online` only once readings and labels are both being taken."""
        opened = asyncio.Event()
        self.link.on_opened.append(opened.set)
        while True:
            await opened.wait()
            opened.clear()
            await self.link.subscribed.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(BROKER_WAIT):
                    await self._labels.subscribed.wait()
                    await self._labels.past_backlog.wait()
            self.link.publish(self.availability_topic, "online", qos=1, retain=True)
            self.problems.mention("ready", f"{self.name} is ready.", logging.INFO)
            await self._publish_statuses()
            await self._labels.subscribed.wait()
            with suppress(OSError):
                await asyncio.to_thread(self.state.note_session, self._broker_address)

    async def _do_chores(self) -> None:
        while True:
            await asyncio.sleep(CHORES_EVERY)
            self.link.catch_up()
            self.link.keep_alive()
            self._labels.keep_alive()
            for model in self.models.values():
                model.advance()
            notify("WATCHDOG=1")

    async def _tidy(self) -> None:
        """Apart from the chores, since a slow disk may hold these up."""
        while True:
            await asyncio.sleep(CHORES_EVERY)
            await self._publish_statuses()
            for name, housekeeping in list(self._housekeeping.items()):
                if self._housekeeping.get(name) is housekeeping:
                    await housekeeping.tidy()

    async def _publish_statuses(self) -> None:
        for name, status in list(self._statuses.items()):
            if self.link.connected and self._statuses.get(name) is status:
                await status.publish_if_due()

    async def _after_learner(self) -> None:
        for name in list(self.models):
            if model := self.models.get(name):
                await model.serve_newest()
                await model.labels.refresh_summary()
                self._learn_if_needed(model)

    def _learn_if_needed(self, model: LiveModel) -> None:
        if model.has_labels_to_learn and self.models.get(model.name) is model:
            self._supervisor.wake(model)

    async def _close(self) -> None:
        if any(model.engine.device for model in self.models.values()):
            await self.link.round_trip()
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self.link.publish(self.availability_topic, "offline", qos=1, retain=True)
        self._labels.stop_taking()
        self.link.disconnect()
        for model in self.models.values():
            await model.labels.close(LONGEST_DRAIN / len(self.models))
        self._labels.disconnect()
        for name, housekeeping in self._housekeeping.items():
            await housekeeping.tidy(closing=True)
            self.models[name].writer.close()
        await self._supervisor.stop()
        self._label_thread.shutdown()
