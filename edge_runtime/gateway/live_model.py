"""One model in the gateway: its labels and its versions, which all of its places share."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import suppress

from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.live_versions import LiveVersions
from edge_runtime.gateway.problems import Problems
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import LabelStore, Undo
from edge_runtime.store.rollback import unlearn

LONGEST_DRAIN = 5.0  # seconds for waiting labels; the broker sends again what is not acknowledged


class LiveModel:
    """`on_labels(model)` is called when it has stored or withdrawn labels."""

    def __init__(
        self,
        config: ModelConfig,
        folder: ModelFolder,
        problems: Problems,
        label_thread: Executor,
        on_labels: Callable[["LiveModel"], object],
    ) -> None:
        self.config, self.name, self.folder = config, config.name, folder
        self.places: dict[str, LivePlace] = {}  # by their own names; "" if it lists none
        self.learned_elsewhere = 0  # of a follower: the `seq` up to which its version has learned
        self.labels = LabelQueue(config, folder, label_thread, problems, self)
        self.versions = LiveVersions(folder, config)
        self._problems, self._on_labels = problems, on_labels
        with suppress(OSError):  # `serve_newest` says why
            folder.restore_runtime_state(self.labels.restore)
            self.versions.load()
        self.versions.on_change.append(self._follow_version)

    @property
    def cursor(self) -> int:
        return max(self.versions.cursor, self.learned_elsewhere)

    @property
    def has_labels_to_learn(self) -> bool:
        learned, stored = (self.labels.summary[f"labels_{key}"] for key in ("learned", "stored"))
        return bool(learned < stored) and self.config.spec.task != "watch"

    async def serve_newest(self, *, with_sensor_models: bool = False) -> None:
        try:
            await self.versions.refresh()
            for place in list(self.places.values()) if with_sensor_models else ():
                await place.sensor_model.refresh()
        except OSError as error:
            fault = f"cannot read {error.filename}: {error.strerror}."
            self._problems.report("loading", fault, self.name)
        else:
            self._problems.clear("loading", self.name)
        if self.versions.objection:
            self._problems.report("its config", self.versions.objection, self.name)
        else:
            self._problems.clear("its config", self.name)

    async def withdraw(self, start: float, end: float, place: str) -> int:
        def remove(labels: LabelStore) -> Undo:
            return Undo(labels.withdraw(start, end, place, self.folder.versions.last_number()))

        return (await self._take_back(remove)).withdrawn

    async def undo(self, first_seq: int, last_seq: int, place: str) -> Undo:
        last_version = self.folder.versions.last_number
        return await self._take_back(
            lambda labels: labels.undo(first_seq, last_seq, place, last_version())
        )

    async def unlearn(self) -> None:
        """After labels were withdrawn. A follower leaves it to its learner."""
        if not self.config.is_follower:
            await asyncio.to_thread(unlearn, self.folder)
            await self.serve_newest()
        self.labels.note_changed(0)
        await self.labels.refresh_summary(exact=True)
        if self.has_labels_to_learn or self.config.is_follower:
            self._on_labels(self)

    def note_changed(self, count: int) -> None:
        """So many labels have been stored or corrected."""
        self.labels.note_changed(count)
        self._on_labels(self)

    def flush_frames(self, places: Iterable[str]) -> bool:
        return all(self.places[each].flush_frames() for each in places if each in self.places)

    def note_stored(self, given: LabelGiven, count: int, newest: StoredFrame | None) -> None:
        if place := self.places.get(given.place):
            place.note_stored(given, newest)
        self.note_changed(count)

    def forget_recent_labels(self) -> None:
        """The last label may be what was undone."""
        for place in self.places.values():
            place.engine.forget_label()

    async def _take_back(self, job: Callable[[LabelStore], Undo]) -> Undo:
        await self.labels.drain(LONGEST_DRAIN)
        if (done := await self.labels.change(job)) is None:
            raise OSError(f"cannot use {self.folder.labels_path}")
        if done.withdrawn:
            await self.unlearn()
        return done

    def _follow_version(self) -> None:
        for place in self.places.values():
            place.serve_version()
        if self.versions.origin == "rollback":
            self.forget_recent_labels()
