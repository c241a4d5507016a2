"""The gateway: it wires the parts together on one event loop, and runs them until it is cancelled.

The loop never waits for the disk to sync, for the network or for the learner, except while it
changes a model's config.
"""

import asyncio
import gc
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.settings import Config
from edge_runtime.core.engine import Engine
from edge_runtime.core.events import Event
from edge_runtime.gateway.control_server import answer_commands
from edge_runtime.gateway.label_link import LabelLink
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.models import RunningModels
from edge_runtime.gateway.naming import identify
from edge_runtime.gateway.own_topics import INSTANCE
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink, longest_pause
from edge_runtime.gateway.sharing.shared_models import SharedModels
from edge_runtime.gateway.stray_labels import label_filters
from edge_runtime.gateway.systemd import notify
from edge_runtime.gateway.task_set import Job, TaskSet
from edge_runtime.store.folder import StateFolder

CHORES_EVERY = 2.0  # keep-alives, probes, the watchdog and the status; all else waits for an event
BROKER_WAIT = 2.0  # frames start without the broker after this
RETAINED_WAIT = 0.05  # for retained values, before the first frame
LONGEST_CATCH_UP = 1.0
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
        self._tasks = TaskSet()
        self._engine = Engine()
        broker = config.broker
        self.link = SensorLink(broker, f"{client_id}-s", problems, self._engine, self._handle)
        self.link.client.will_set(self.availability_topic, "offline", qos=1, retain=True)
        self.link.on_subscribing.append(self._watch_own_topics)
        self.link.on_opened.append(self._publish_again)
        self._broker_address = f"{broker.host}:{broker.port}"
        had_session = session == self._broker_address
        self._labels = LabelLink(broker, f"{client_id}-l", problems, self.link, had_session)
        self._sharing = SharedModels(broker, self.name, client_id, problems, self._tasks)
        self._running = RunningModels(
            state,
            config.learner,
            self.link,
            self._sharing,
            problems,
            self._tasks,
            self._shared_status,
        )

    @property
    def models(self) -> dict[str, LiveModel]:
        return self._running.by_name

    @property
    def places(self) -> dict[str, LivePlace]:
        """By title. A model that lists none has one, under its own name."""
        return self._running.places

    @property
    def is_connected(self) -> bool:
        return self.link.connected and self._labels.connected

    async def run(self) -> None:
        await self.change_models(self.config)
        # Only now, so that a release which cannot start leaves the state to the one before.
        with suppress(OSError):  # a disk that is full must not stop predictions; a frame reports it
            self.state.prepare()
        gc.freeze()  # what exists now lives for ever: collections need not walk it
        gc.set_threshold(YOUNG_OBJECTS)
        own: list[Job] = [partial(answer_commands, self.state, self.status), self._announce]
        own += [self.link.run, self._labels.run, self._running.supervisor.run]
        for job in [*own, self._do_chores, self._tidy, *self.jobs]:
            self._tasks.start(job)
        notify("READY=1")
        try:
            await self._tasks.failure
        finally:
            await self._close()

    async def change_models(self, config: Config) -> None:
        """Take a config that differs only in its models. The connections stay up."""
        await self._confirm_device_labels()
        await self._running.become(config.models, partial(self._follow_models, config))

    async def status(self, *, exact: bool = True) -> dict[str, Any]:
        if exact:
            await self._confirm_device_labels()
            await self._running.bring_up_to_date()
        return {
            "gateway": self.name,
            "running": True,
            "connected": self.is_connected,
            "config_digest": self.config.digest,
            "models": {name: status.describe() for name, status in self._running.statuses.items()},
        }

    def place_status(self, title: str) -> dict[str, Any]:
        """Its model's status with its own, at a cost that does not grow with the other places."""
        config = self.places[title].config
        return self._running.statuses[config.name].describe_at(config.place)

    async def count_labels(self, name: str) -> None:
        await self._running.statuses[name].count_labels()

    def _follow_models(self, config: Config) -> None:
        self.config = config
        self._engine.set_models(place.engine for place in self.places.values())
        self.link.longest_pause = longest_pause(config.places)
        by_topic: defaultdict[str, list[LivePlace]] = defaultdict(list)
        for place in self.places.values():
            by_topic[place.config.label_topic].append(place)
        for model in self.models.values():
            if every := model.config.every:
                self._tasks.start(partial(self._tick, every), key=every)
        self._labels.models = by_topic
        self._labels.wildcards = {
            each: m for m in self.models.values() for each in label_filters(m)
        }
        for callback in self.on_new_models:
            callback()
        self.link.subscribe()
        self._labels.subscribe()
        self._sharing.link.subscribe()

    async def _confirm_device_labels(self) -> None:
        if any(place.engine.device for place in self.places.values()):
            await self.link.round_trip()

    def _handle(self, events: Iterable[Event]) -> None:
        self._running.handle(events)

    def _shared_status(self) -> dict[str, Any]:
        counts = {"ignored": self._engine.ignored, "sessions_lost": self._labels.sessions_lost}
        return {"gateway": self.name, "instance": INSTANCE, "messages": self.link.counts | counts}

    def _watch_own_topics(self) -> None:
        for topics in self._running.own_topics:
            topics.start()

    def _publish_again(self) -> None:
        for place in self.places.values():
            place.publish_state()
        for status in self._running.statuses.values():
            status.forget_published()

    async def _tick(self, every: float) -> None:
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout(BROKER_WAIT):
                await self.link.subscribed.wait()
        due = loop.time() + RETAINED_WAIT
        while True:
            await asyncio.sleep(due - loop.time())
            places = [each for each in self.places.values() if each.config.every == every]
            if not places:
                return
            self.link.catch_up(min(every, LONGEST_CATCH_UP))
            for place in places:
                place.tick()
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
            await self._running.publish_statuses()
            await self._labels.subscribed.wait()
            with suppress(OSError):
                await asyncio.to_thread(self.state.note_session, self._broker_address)

    async def _do_chores(self) -> None:
        while True:
            await asyncio.sleep(CHORES_EVERY)
            self.link.catch_up()
            self.link.keep_alive()
            self._labels.keep_alive()
            self._sharing.link.keep_alive()
            for place in self.places.values():
                place.advance()
            for status in self._running.statuses.values():
                if status.topics:
                    status.topics.check(time.monotonic())
            notify("WATCHDOG=1")

    async def _tidy(self) -> None:
        """Apart from the chores, since a slow disk may hold these up."""
        while True:
            await asyncio.sleep(CHORES_EVERY)
            await self._running.publish_statuses()
            await self._running.tidy()

    async def _close(self) -> None:
        await self._confirm_device_labels()
        await self._tasks.cancel_all()
        self.link.publish(self.availability_topic, "offline", qos=1, retain=True)
        self._labels.stop_taking()
        self.link.disconnect()
        self._sharing.link.disconnect()
        await self._running.close_labels()
        self._labels.disconnect()
        await self._running.close()
