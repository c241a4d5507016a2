"""The models that a gateway runs: opening them, exchanging them for others, and their upkeep."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from edge_runtime.config.settings import LearnerConfig, ModelConfig
from edge_runtime.core.events import Event
from edge_runtime.core.steady_state import UNKNOWN
from edge_runtime.gateway.housekeeping import ModelHousekeeping, PlaceHousekeeping
from edge_runtime.gateway.live_model import LONGEST_DRAIN, LiveModel
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.own_topics import OwnTopics
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.gateway.sharing.shared_models import SharedModels
from edge_runtime.gateway.status import ModelStatus, PlaceStatus
from edge_runtime.gateway.supervisor import Supervisor
from edge_runtime.gateway.task_set import TaskSet
from edge_runtime.store.folder import StateFolder

CHECK_AFTER = 0.2  # the first predictions come before the reading of all labels
CHECK_EVERY = 86_400.0


class RunningModels:
    def __init__(
        self,
        state: StateFolder,
        learner: LearnerConfig,
        link: SensorLink,
        sharing: SharedModels,
        problems: Problems,
        tasks: TaskSet,
        shared_status: Callable[[], dict[str, Any]],
    ) -> None:
        self.by_name: dict[str, LiveModel] = {}
        self.places: dict[str, LivePlace] = {}  # by title
        self.statuses: dict[str, ModelStatus] = {}
        self.supervisor = Supervisor(learner, problems, self._after_learner)
        self._state, self._link, self._problems, self._tasks = state, link, problems, tasks
        self._sharing, self._shared_status = sharing, shared_status
        self._place_housekeeping: dict[LivePlace, PlaceHousekeeping] = {}
        self._model_housekeeping: dict[LiveModel, ModelHousekeeping] = {}
        self._label_thread = ThreadPoolExecutor(1, "labels")
        self._checking = asyncio.Lock()

    @property
    def own_topics(self) -> list[OwnTopics]:
        apart = (status.topics for status in self.statuses.values())
        return [*(place.topics for place in self.places.values()), *filter(None, apart)]

    async def become(self, configs: Sequence[ModelConfig], on_change: Callable[[], object]) -> None:
        """Models and places whose config is unchanged are not touched."""
        wanted = {config.name: config for config in configs}
        retired = [m for m in self.by_name.values() if not _is_same(m.config, wanted.get(m.name))]
        for model in retired:
            await model.labels.drain(LONGEST_DRAIN / len(retired))
        # Nothing is awaited until `on_change`, so no frame or label falls between the two configs.
        places = {place.title: place for config in configs for place in config.places}
        before = self.places
        gone = [p for p in before.values() if p.model in retired or places.get(p.title) != p.config]
        for place in gone:
            with suppress(OSError):
                place.writer.sync_and_prune()
                place.folder.write_runtime_state(place.runtime_state())
                place.sensor_model.saver()()
        for model in retired:
            with suppress(OSError):
                self._model_housekeeping[model].saver()()
        kept = {name: each for name, each in self.by_name.items() if each not in retired}
        models = {name: kept.get(name) or self._open(wanted[name]) for name in wanted}
        staying = {title: before[title] for title in before.keys() - {each.title for each in gone}}
        self.places = {
            title: staying.get(title) or self._open_place(config, models[config.name])
            for title, config in places.items()
        }
        self.by_name = models
        for place in gone:
            self._retire_place(place)
        for model in retired:
            self._retire(model)
        for name, model in models.items():
            if name not in kept:
                self._start(model)
            self._arrange_places(model, wanted[name], staying.keys())
        self.statuses = {name: self.statuses[name] for name in wanted}
        on_change()
        for title in places.keys() - staying.keys() if self._link.connected else ():
            self.places[title].publish_state()
        for model in retired:
            await self._hand_over(model)
        for place in gone:
            place.writer.close()

    def handle(self, events: Iterable[Event]) -> None:
        for event in events:
            self.places[event.title].handle([event])

    async def bring_up_to_date(self) -> None:
        """Store waiting labels, and load what commands have changed on disk."""
        for model, status in [(self.by_name[name], each) for name, each in self.statuses.items()]:
            await model.labels.drain(LONGEST_DRAIN / len(self.by_name))
            await model.serve_newest(with_sensor_models=True)
            await status.count_labels(exact=True)
            self._learn_if_needed(model)
            for place in model.places.values():
                place.advance()

    async def publish_statuses(self) -> None:
        for name, status in list(self.statuses.items()):
            if self._link.connected and self.statuses.get(name) is status:
                await status.publish_if_due()

    async def tidy(self, *, closing: bool = False) -> None:
        for place in list(self._place_housekeeping):
            if place in self._place_housekeeping:  # and has not been retired meanwhile
                await self._place_housekeeping[place].tidy(closing=closing)
        for model in list(self._model_housekeeping):
            if model in self._model_housekeeping:
                await self._model_housekeeping[model].tidy(closing=closing)

    async def close_labels(self) -> None:
        for model in self.by_name.values():
            await model.labels.close(LONGEST_DRAIN / len(self.by_name))

    async def close(self) -> None:
        await self.tidy(closing=True)
        for place in self.places.values():
            place.writer.close()
        await self.supervisor.stop()
        self._label_thread.shutdown()

    def _open(self, config: ModelConfig) -> LiveModel:
        folder = self._state.model_for(config)
        with suppress(OSError):  # a disk that cannot be written must not stop predictions
            folder.save_names()
        return LiveModel(config, folder, self._problems, self._label_thread, self._learn)

    def _open_place(self, config: ModelConfig, model: LiveModel) -> LivePlace:
        place = LivePlace(config, model, self._link, self._problems)
        if before := self.places.get(config.title):
            place.engine.keep_readings_of(before.engine)
        return place

    def _start(self, model: LiveModel) -> None:
        self._sharing.join(model)
        status = ModelStatus(model, self._problems, partial(self._status_beside, model))
        if model.config.listed_places is not None:
            topic = self._sharing.status_topic(model.config)
            status.publish_apart(OwnTopics(model.name, self._link, self._problems, topic), topic)
        self.statuses[model.name] = status
        self._model_housekeeping[model] = ModelHousekeeping(model, self._problems)
        self._tasks.start(partial(self._take_labels, model, status), key=model)

    def _arrange_places(
        self, model: LiveModel, config: ModelConfig, staying: Collection[str]
    ) -> None:
        status, statuses = self.statuses[model.name], {}
        model.config, model.places = config, {}
        for own in config.places:
            model.places[own.place] = place = self.places[own.title]
            place.share_disk(own.disk_share)
            if own.title in staying:
                statuses[own.place] = status.places[own.place]
            else:
                statuses[own.place] = PlaceStatus(place, self._problems)
                self._place_housekeeping[place] = PlaceHousekeeping(place, self._problems)
                place.advance()
        status.places = statuses

    def _retire_place(self, place: LivePlace) -> None:
        self._problems.forget(place.title)
        place.topics.stop()
        del self._place_housekeeping[place]
        if place.title not in self.places:
            self._link.stop_listening(place.config.topic("accept"))
            self._link.publish(place.config.topic("state"), UNKNOWN, qos=1, retain=True)
            if place.config.place:
                self._link.publish(place.config.topic("status"), b"", retain=True)

    def _retire(self, model: LiveModel) -> None:
        self._tasks.cancel(model)
        self._sharing.leave(model)
        self.supervisor.forget(model.name)
        self._problems.forget(model.name)
        if topics := self.statuses[model.name].topics:
            topics.stop()
        del self._model_housekeeping[model]

    async def _hand_over(self, retired: LiveModel) -> None:
        await retired.labels.close(LONGEST_DRAIN)
        successor = self.by_name.get(retired.name)
        retired.labels.hand_over(successor.labels if successor else None)
        if successor is not None:  # the last labels were stored after it had counted them
            await self.statuses[retired.name].count_labels(exact=True)
            self._learn_if_needed(successor)

    def _status_beside(self, model: LiveModel) -> dict[str, Any]:
        return {
            "learner": self.supervisor.status(),
            **self._shared_status(),
            **self._sharing.status(model),
        }

    async def _take_labels(self, model: LiveModel, status: ModelStatus) -> None:
        await model.serve_newest()
        await status.count_labels()
        self._learn_if_needed(model)
        await asyncio.gather(
            model.labels.run(), self._check_labels(model), self._sharing.run(model)
        )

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
        is_outdated = model.versions.is_outdated and self.supervisor.can_learn
        if model.has_labels_to_learn or is_outdated or model.config.is_follower:
            self._learn(model)

    def _learn(self, model: LiveModel) -> None:
        if self.by_name.get(model.name) is not model:  # it has been retired meanwhile
            return
        if model.config.is_follower:
            self._sharing.wake(model)
        else:
            self.supervisor.wake(model)


def _is_same(running: ModelConfig, wanted: ModelConfig | None) -> bool:
    """But for which places it lists."""
    if wanted is None or (running.listed_places is None) != (wanted.listed_places is None):
        return False
    return replace(running, listed_places=None) == replace(wanted, listed_places=None)
