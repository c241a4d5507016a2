"""The models that a gateway runs: opening them, exchanging them for others, and their upkeep."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.settings import LearnerConfig, ModelConfig
from edge_runtime.core.events import Event
from edge_runtime.core.steady_state import UNKNOWN
from edge_runtime.gateway.housekeeping import Housekeeping
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.gateway.status import ModelStatus
from edge_runtime.gateway.supervisor import Supervisor
from edge_runtime.gateway.task_set import TaskSet
from edge_runtime.store.folder import StateFolder

LONGEST_DRAIN = 5.0  # seconds for waiting labels; the broker sends again what is not acknowledged
CHECK_AFTER = 0.2  # the first predictions come before the reading of all labels
CHECK_EVERY = 86_400.0


class RunningModels:
    def __init__(
        self,
        state: StateFolder,
        learner: LearnerConfig,
        link: SensorLink,
        problems: Problems,
        tasks: TaskSet,
        shared_status: Callable[[], dict[str, Any]],
    ) -> None:
        self.by_name: dict[str, LiveModel] = {}
        self.statuses: dict[str, ModelStatus] = {}
        self.supervisor = Supervisor(learner, problems, self._after_learner)
        self._state, self._link, self._problems, self._tasks = state, link, problems, tasks
        self._shared_status = shared_status
        self._housekeeping: dict[str, Housekeeping] = {}
        self._label_thread = ThreadPoolExecutor(1, "labels")
        self._checking = asyncio.Lock()

    async def become(self, configs: Sequence[ModelConfig], on_change: Callable[[], object]) -> None:
        """Models whose config is unchanged are not touched."""
        wanted = {config.name: config for config in configs}
        retired = [each for each in self.by_name.values() if wanted.get(each.name) != each.config]
        for model in retired:
            await model.labels.drain(LONGEST_DRAIN / len(retired))
        # Nothing is awaited until `on_change`, so no frame or label falls between the two configs.
        for model in retired:
            with suppress(OSError):
                model.writer.sync_and_prune()
                model.folder.write_runtime_state(model.runtime_state())
                model.sensor_model.saver()()
        kept = {name: each for name, each in self.by_name.items() if each not in retired}
        self.by_name = {name: kept.get(name) or self._open(wanted[name]) for name in wanted}
        for model in retired:
            self._retire(model)
        added = [model for name, model in self.by_name.items() if name not in kept]
        for model in added:
            self._start(model)
        self.statuses = {name: self.statuses[name] for name in wanted}
        on_change()
        for model in added if self._link.connected else ():
            model.publish_state()
        for model in retired:
            await self._hand_over(model)

    def handle(self, events: Iterable[Event]) -> None:
        for event in events:
            self.by_name[event.model].handle([event])

    async def bring_up_to_date(self) -> None:
        """Store waiting labels, and load what commands have changed on disk."""
        for model, status in [(self.by_name[name], each) for name, each in self.statuses.items()]:
            await model.labels.drain(LONGEST_DRAIN / len(self.by_name))
            await model.serve_newest()
            await status.count_labels(exact=True)
            self._learn_if_needed(model)
            model.advance()

    async def publish_statuses(self) -> None:
        for name, status in list(self.statuses.items()):
            if self._link.connected and self.statuses.get(name) is status:
                await status.publish_if_due()

    async def tidy(self, *, closing: bool = False) -> None:
        for name, housekeeping in list(self._housekeeping.items()):
            if self._housekeeping.get(name) is housekeeping:
                await housekeeping.tidy(closing=closing)

    async def close_labels(self) -> None:
        for model in self.by_name.values():
            await model.labels.close(LONGEST_DRAIN / len(self.by_name))

    async def close(self) -> None:
        await self.tidy(closing=True)
        for model in self.by_name.values():
            model.writer.close()
        await self.supervisor.stop()
        self._label_thread.shutdown()

    def _open(self, config: ModelConfig) -> LiveModel:
        folder = self._state.model_for(config)
        with suppress(OSError):  # a disk that cannot be written must not stop predictions
            folder.save_names()
        model = LiveModel(
            config, folder, self._link, self._problems, self._label_thread, self._learn
        )
        if before := self.by_name.get(config.name):
            model.engine.keep_readings_of(before.engine)
        return model

    def _start(self, model: LiveModel) -> None:
        self.statuses[model.name] = status = ModelStatus(model, self._problems, self._shared_status)
        self._housekeeping[model.name] = Housekeeping(model, self._problems)
        self._tasks.start(partial(self._take_labels, model, status), key=model)
        model.advance()

    def _retire(self, model: LiveModel) -> None:
        self._tasks.cancel(model)
        self.supervisor.forget(model.name)
        self._problems.forget(model.name)
        model.topics.stop()
        if model.name not in self.by_name:
            self._link.stop_listening(model.config.topic("accept"))
        del self._housekeeping[model.name]

    async def _hand_over(self, retired: LiveModel) -> None:
        await retired.labels.close(LONGEST_DRAIN)
        retired.writer.close()
        successor = self.by_name.get(retired.name)
        retired.labels.hand_over(successor.labels if successor else None)
        if successor is None:
            self._link.publish(retired.config.topic("state"), UNKNOWN, qos=1, retain=True)
        else:  # the last labels were stored after it had counted them
            await self.statuses[retired.name].count_labels(exact=True)
            self._learn_if_needed(successor)

    async def _take_labels(self, model: LiveModel, status: ModelStatus) -> None:
        await model.serve_newest()
        await status.count_labels()
        self._learn_if_needed(model)
        await asyncio.gather(model.labels.run(), self._check_labels(model))

    async def _check_labels(self, model: LiveModel) -> None:
        await asyncio.sleep(CHECK_AFTER)
        while True:
            async with self._checking:  # one file at a time
                await model.labels.check_file()
            await asyncio.sleep(CHECK_EVERY)

    async def _after_learner(self) -> None:
        for model in list(self.by_name.values()):
            await model.serve_newest()
            await model.labels.refresh_summary()
            self._learn_if_needed(model)

    def _learn_if_needed(self, model: LiveModel) -> None:
        if model.has_labels_to_learn or (model.versions.is_outdated and self.supervisor.can_learn):
            self._learn(model)

    def _learn(self, model: LiveModel) -> None:
        if self.by_name.get(model.name) is model:  # and has not been retired meanwhile
            self.supervisor.wake(model)
