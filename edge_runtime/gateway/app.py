"""The gateway: it wires the parts together on one event loop, and runs them until told to stop.

The loop never waits for the disk to sync, for the network or for the learner.
"""

import asyncio
import gc
import logging
import math
import signal
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.settings import Config
from edge_runtime.gateway.control_server import answer_commands
from edge_runtime.gateway.housekeeping import Housekeeping
from edge_runtime.gateway.label_link import LabelLink
from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.naming import gateway_names
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.runtime_state import resume
from edge_runtime.gateway.sensor_link import SensorLink, longest_pause
from edge_runtime.gateway.status import ModelStatus
from edge_runtime.gateway.supervisor import Supervisor
from edge_runtime.gateway.systemd import notify
from edge_runtime.sensing.router import Router
from edge_runtime.store.folder import StateFolder

Job = Callable[[], Coroutine[Any, Any, object]]
CHORES_EVERY = 2.0  # keep-alives, the watchdog and the status; all else waits for an event
BROKER_WAIT = 2.0  # frames start without the broker after this
RETAINED_WAIT = 0.05  # for retained values, before the first frame
LONGEST_CATCH_UP = 1.0
YOUNG_OBJECTS = 10_000  # more than a stretch of messages holds, so that none starts a collection


class Gateway:
    """Create it inside the event loop. Add to `jobs` whatever should run beside it."""

    def __init__(self, config: Config, state: StateFolder) -> None:
        self.config, self.state = config, state
        self.name, client_id = gateway_names(config, state)
        self.availability_topic = f"edge/{self.name}/availability"
        self.problems = problems = Problems()
        self.jobs: list[Job] = []
        router = Router(not_inputs=[model.label_topic for model in config.models])
        pause = longest_pause(config.models)
        self.link = SensorLink(config.broker, f"{client_id}-s", problems, router, pause)
        self.link.client.will_set(self.availability_topic, "offline", qos=1, retain=True)
        self._supervisor = Supervisor(config, problems, self._serve_newest, self._after_learner)
        self.desks: dict[str, LabelQueue] = {}
        by_topic = defaultdict(list)
        thread = ThreadPoolExecutor(1, "labels")
        for settings in config.models:
            model = LiveModel(settings, state.model(settings.name), self.link, problems)
            model.add_routes(router)
            wake = partial(self._supervisor.wake, settings.name)
            self.desks[settings.name] = desk = LabelQueue(model, thread, problems, wake)
            by_topic[settings.label_topic].append(desk)
        self._labels = LabelLink(config.broker, f"{client_id}-l", problems, by_topic)
        self._keepers = [Housekeeping(desk, problems) for desk in self.desks.values()]
        self._statuses = {
            name: ModelStatus(desk, self.link, self._supervisor, problems)
            for name, desk in self.desks.items()
        }

    async def status(self, *, exact: bool = True) -> dict[str, Any]:
        """`exact` first stores waiting labels, and loads what commands have changed on disk."""
        if exact:
            for name, desk in self.desks.items():
                await desk.commit()
                await self._serve_newest(name)
            await self._wake_learner_if_needed(exact=True)
        return {
            "gateway": self.name,
            "running": True,
            "connected": self.link.connected and self._labels.connected,
            "models": {name: status.describe() for name, status in self._statuses.items()},
        }

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        for name, desk in self.desks.items():
            with suppress(OSError):  # on a read-only disk, damaged notes cannot be set aside
                resume(desk)
            await self._serve_newest(name)
        gc.freeze()  # what exists now lives for ever: collections need not walk it
        gc.set_threshold(YOUNG_OBJECTS)
        tasks = [asyncio.create_task(job()) for job in [stop.wait, *self._own_jobs(), *self.jobs]]
        notify("READY=1")
        try:
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            notify("STOPPING=1")
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._close()
        for task in finished:
            task.result()

    def _own_jobs(self) -> list[Job]:
        by_period = defaultdict(list)
        for desk in self.desks.values():
            by_period[desk.model.config.every].append(desk.model)
        return [
            partial(answer_commands, self.state, self.status),
            *(self.link.run, self._labels.run, self._announce, self._supervisor.run),
            *(self._do_chores, self._tidy),
            *(desk.run for desk in self.desks.values()),
            *(partial(self._tick, every, models) for every, models in by_period.items() if every),
        ]

    async def _tick(self, every: float, models: Sequence[LiveModel]) -> None:
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.link.subscribed.wait(), BROKER_WAIT)
        due = loop.time() + RETAINED_WAIT
        while True:
            await asyncio.sleep(due - loop.time())
            self.link.catch_up(min(every, LONGEST_CATCH_UP))
            for model in models:
                model.serve_frame()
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
                await asyncio.wait_for(self._labels.settled(), BROKER_WAIT)
            self.link.publish(self.availability_topic, "online", qos=1, retain=True)
            self.problems.mention("ready", f"{self.name} is ready.", logging.INFO)
            for status in self._statuses.values():
                await status.publish_if_due()

    async def _do_chores(self) -> None:
        while True:
            await asyncio.sleep(CHORES_EVERY)
            self.link.keep_alive()
            self._labels.keep_alive()
            notify("WATCHDOG=1")

    async def _tidy(self) -> None:
        """Apart from the chores, since a slow disk may hold these up."""
        await self._wake_learner_if_needed()
        while True:
            await asyncio.sleep(CHORES_EVERY)
            for status in self._statuses.values():
                await status.publish_if_due()
            for keeper in self._keepers:
                await keeper.tidy()

    async def _serve_newest(self, name: str) -> None:
        model, subject = self.desks[name].model, f"{name}: loading"
        try:
            await model.versions.refresh()
        except OSError as error:
            self.problems.report(subject, f"cannot read {error.filename}: {error.strerror}.")
        else:
            self.problems.clear(subject)
        model.changed = True

    async def _after_learner(self, failed: bool) -> None:
        for name, desk in self.desks.items():
            if failed:
                await desk.check()
            await self._serve_newest(name)
        await self._wake_learner_if_needed()

    async def _wake_learner_if_needed(self, *, exact: bool = False) -> None:
        for name, desk in self.desks.items():
            await desk.refresh_summary(exact=exact)
            if desk.summary["labels_learned"] < desk.summary["labels_stored"]:
                self._supervisor.wake(name)

    async def _close(self) -> None:
        self.link.publish(self.availability_topic, "offline", qos=1, retain=True)
        self.link.disconnect()
        self._labels.stop_taking()
        for desk in self.desks.values():
            await desk.close()
        self._labels.disconnect()
        for keeper in self._keepers:
            await keeper.tidy(closing=True)
        await self._supervisor.stop()
