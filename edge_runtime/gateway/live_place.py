"""A model at one place. It feeds its engine, and stores and publishes what comes out."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import Event, LabelGiven, Served, StateChanged
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.steady_state import PATIENCE
from edge_runtime.core.stored_frame import FOR_LABEL, StoredFrame
from edge_runtime.core.suspects import describe_suspects
from edge_runtime.gateway.alarm_history import AlarmHistory
from edge_runtime.gateway.label_queue import Done
from edge_runtime.gateway.live_sensor_model import LiveSensorModel
from edge_runtime.gateway.own_topics import OwnTopics
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.gateway.suspects_publisher import SuspectsPublisher
from edge_runtime.store.folder import FRAMES_SHARE
from edge_runtime.store.frame_writer import FrameWriter

if TYPE_CHECKING:
    from edge_runtime.gateway.live_model import LiveModel

MOST_REPLAYED = 1000  # frames; the runtime state is saved before many more have passed
LOOKED_BACK = 100  # frames, for one with all its sensors that shows why the state is what it is


class LivePlace:
    def __init__(
        self, config: ModelConfig, model: "LiveModel", link: SensorLink, problems: Problems
    ) -> None:
        self.config, self.title, self.model = config, config.title, model
        self.folder = model.folder.at(config.place)
        self.predictions = 0
        own_topics = map(config.topic, ("status", "prediction", "state"))
        self.topics = OwnTopics(self.title, link, problems, *own_topics)
        self.writer = FrameWriter(self.folder.frames(), 0)
        self.share_disk(config.disk_share)
        self._link, self._problems = link, problems
        self._prediction_topic = config.topic("prediction")
        self.engine = self._resumed_engine()
        self.alarms = alarms = AlarmHistory()
        with suppress(OSError):
            alarms.entries = self.folder.runtime_state().get("alarm_history", [])
        self.sensor_model = LiveSensorModel(self.engine, self.folder, problems, self.refuse, alarms)
        self.suspects = SuspectsPublisher(config, link, problems, self.engine.assessment, alarms)
        link.listen(config.topic("accept"), self.sensor_model.take_accept)
        self.serve_version()

    @property
    def uptime(self) -> float:
        return self.engine.uptime(time.monotonic())

    def share_disk(self, share: float) -> None:
        self.writer.max_bytes = int(self.config.max_disk * share * FRAMES_SHARE)

    def serve_version(self) -> None:
        versions = self.model.versions
        served = versions.model.at(self.config.place) if versions.model else None
        self.engine.serve(served, versions.objection)

    def refuse(self, refusal: LabelRefused, done: Done | None) -> None:
        self.model.labels.refuse(refusal, done, self.config.place)

    async def withdraw(self, start: float, end: float) -> int:
        """Withdraw and unlearn the labels on the frames between two times, and count them."""
        return await self.model.withdraw(start, end, self.config.place)

    def tick(self) -> None:
        self.handle(self.engine.tick(time.monotonic(), time.time()))

    def take_label(
        self, payload: bytes, done: Done | None, *, retained: bool = False, late: bool = False
    ) -> None:
        """`done` is called once the label is durable, or has been refused."""
        now, wall = time.monotonic(), time.time()
        self.handle(self.engine.label(payload, now, wall, retained=retained, late=late), done)

    def handle(self, events: Sequence[Event], done: Done | None = None) -> None:
        for event in events:
            if isinstance(event, Served):
                self._serve(event)
            elif isinstance(event, StateChanged):
                self.publish_state()
                if event.is_event:
                    self._link.publish(self.config.topic("event"), str(event.state), qos=1)
            elif isinstance(event, LabelGiven) and self.engine.task.has_network:
                self.model.labels.add(event, done)
            elif isinstance(event, LabelGiven):
                self.sensor_model.take_normal(event, done)
            else:
                self.refuse(event.refusal, done)

    def advance(self) -> None:
        """Let time pass, and say what is wrong."""
        now = time.monotonic()
        self.handle(self.engine.advance(now))
        self.topics.check(now)
        dead = (
            f"no sensor has had a fresh reading for over {PATIENCE:g} s, so its state is unknown."
        )
        if self.engine.triggers:
            dead = dead.replace("no sensor", "no trigger sensor")
        elif self.config.common:
            dead = dead.replace("no sensor", "no sensor of its own")
        if self.engine.state.lacks_evidence:
            self._problems.report("evidence", f"{dead} `check` shows why.", self.title)
        else:
            self._problems.clear("evidence", self.title)

    def publish_state(self) -> None:
        if (state := self.engine.state.value) is not None:
            self.topics.publish(self.config.topic("state"), str(state), qos=1, retain=True)

    def flush_frames(self) -> bool:
        """Whether every frame that is held in memory has reached the disk."""
        if self.writer.behind:
            self._store(None)
        return not self.writer.behind

    def note_stored(self, given: LabelGiven, newest: StoredFrame | None) -> None:
        if newest and not (given.from_device or given.was_bare):  # the engine has had those
            self.handle(self.engine.note_label(newest, given.label, time.monotonic(), time.time()))

    def runtime_state(self) -> dict[str, Any]:
        refusals = {} if self.config.place else self.model.labels.save()  # they share one file
        return (
            self.engine.save(time.monotonic()) | refusals | {"alarm_history": self.alarms.entries}
        )

    def _resumed_engine(self) -> ModelEngine:
        frames, now, wall = self.folder.frames(), time.monotonic(), time.time()
        first_id, unsaved = frames.next_free_id(wall, self.config.place), 0
        engine = ModelEngine(self.config, first_id)

        def restore(saved: dict[str, Any]) -> None:
            nonlocal unsaved
            engine.restore(saved)
            unsaved = int(saved.get("next_id", 0))

        with suppress(OSError):
            if not self.folder.restore_runtime_state(restore):
                engine = ModelEngine(self.config, first_id)
        if newest := frames.newest():
            start = min(max(unsaved - 1, newest.id - MOST_REPLAYED), newest.id - LOOKED_BACK)
            engine.catch_up(list(frames.since(start)), unsaved, now, wall)
        return engine

    def _serve(self, served: Served) -> None:
        prediction = served.prediction
        self.predictions += 1
        self._store(served.stored)  # first, so that a label for it can never come too early
        message = {
            "id": prediction.frame.id,
            "time": prediction.frame.time,
            **self.engine.task.describe(prediction),
            **describe_suspects(self.config, prediction.frame.assessment),
            "missing": served.missing,
            "model_version": prediction.model_version,
        }
        if prediction.reason:
            message["reason"] = prediction.reason
        elif self.engine.task.has_network:
            message["unfamiliar"] = prediction.is_unfamiliar
        if served.stored.origin == FOR_LABEL:
            message["for_label"] = True
        self.topics.publish(self._prediction_topic, orjson.dumps(message))
        self.suspects.publish(prediction.frame, self.engine.state.lacks_evidence)

    def _store(self, frame: StoredFrame | None) -> None:
        try:
            self.writer.flush() if frame is None else self.writer.append(frame)
        except OSError as error:
            fault = f"cannot store frames in {self.folder.path}: {error.strerror}."
            self._problems.report(
                "storing frames", f"{fault} Predictions go on; labels wait.", self.title
            )
        else:
            self._problems.clear("storing frames", self.title)
