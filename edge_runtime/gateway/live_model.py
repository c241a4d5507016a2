"""One model in the gateway: its sensors in, and each frame stored, predicted and published."""

import time
from collections.abc import Callable

import orjson

from edge_runtime.config.records import Label, Prediction
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.layout import FrameLayout
from edge_runtime.core.pipeline import Pipeline
from edge_runtime.gateway.live_versions import LiveVersions
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.sensing.frames import FrameBuilder
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.sensor import Sensor
from edge_runtime.store.folder import FRAMES_SHARE, ModelFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.packing import StoredFrame, pack
from edge_runtime.tasks.classify.debounce import Debouncer


class LiveModel:
    def __init__(
        self, config: ModelConfig, folder: ModelFolder, link: SensorLink, problems: Problems
    ) -> None:
        self.config, self.folder = config, folder
        self.layout = FrameLayout.of(config.spec)
        self.writer = FrameWriter(
            folder.frames(), self.layout, time.time(), int(config.max_disk * FRAMES_SHARE)
        )
        self.builder = FrameBuilder(config.sensors, config.every)
        self.device = Sensor(config.label_from.sensor) if config.label_from else None
        self.sensors = [*self.builder.sensors, *filter(None, [self.device])]
        self.pipeline = Pipeline(config.spec, self.writer.first_id)
        self.versions = LiveVersions(folder.versions, self.pipeline)
        self.debouncer = Debouncer(config.debounce)
        self.latest: Prediction | None = None
        self.last_label: str | None = None
        self.uptime_offset = -time.monotonic()
        self.changed = True  # whether the status has news
        self.on_device_label: Callable[[Label], object] = lambda label: None
        self._link, self._problems = link, problems
        self._prediction_topic = config.topic("prediction")
        self._subject = f"{config.name}: storing frames"
        self._last_labelled_id = 0
        self._device_messages = 0
        link.on_opened.append(self._publish_state)
        link.on_closed.extend(sensor.interrupt for sensor in self.sensors)

    @property
    def uptime(self) -> float:
        """Seconds that this model has run, over all restarts."""
        return time.monotonic() + self.uptime_offset

    @property
    def state(self) -> str | None:
        return self._name(self.debouncer.state)

    @property
    def predictions(self) -> int:
        return self.pipeline.next_id - self.writer.first_id

    def add_routes(self, router: Router) -> None:
        for sensor in self.builder.sensors:
            router.add(
                sensor, self._on_trigger if sensor.config.name in self.config.trigger else None
            )
        if self.device is not None:
            router.add(self.device)

    def serve_frame(self) -> None:
        now = time.monotonic()
        frame = self.pipeline.frame(self.builder.snapshot(now, time.time()))
        has_evidence = len(self.builder.missing) < len(self.builder.sensors)
        self.latest = prediction = self.pipeline.predict(frame, has_evidence)
        state_before = self.debouncer.state
        state_changed = self.debouncer.step(prediction, now, self.pipeline.model)
        odds = [] if prediction.probabilities is None else prediction.probabilities.tolist()
        label = self._name(prediction.label)
        self._store(
            StoredFrame(
                frame.id,
                frame.time,
                self.layout,
                pack(frame.inputs),
                label,
                max(odds, default=0.0),
                prediction.model_version,
                self.state,
                self.last_label,
                now + self.uptime_offset,
            )
        )
        message = {
            "id": frame.id,
            "time": frame.time,
            "label": label,
            "probabilities": {name: round(p, 6) for name, p in zip(self.layout.classes, odds)},  # noqa: B905
            "missing": self.builder.missing,
            "model_version": prediction.model_version,
        }
        if prediction.reason:
            message["reason"] = prediction.reason
        self._link.publish(self._prediction_topic, orjson.dumps(message))
        if state_changed:
            self.changed = True
            self._publish_state()
            if state_before is not None:
                self._link.publish(self.config.topic("event"), self.state or "", qos=1)
        if self.device is not None:
            self._label_from_device(self.device, frame.id, now)

    def note_label(self, frame_id: int, name: str) -> None:
        """For the last-label baseline. The model never sees it, so it cannot learn to copy it."""
        if frame_id >= self._last_labelled_id:
            self._last_labelled_id, self.last_label = frame_id, name

    def flush_frames(self) -> bool:
        """Whether every frame that is held in memory has reached the disk."""
        if self.writer.behind:
            self._store(None)
        return not self.writer.behind

    def _store(self, frame: StoredFrame | None) -> None:
        try:
            self.writer.flush() if frame is None else self.writer.append(frame)
        except OSError as error:
            fault = f"cannot store frames in {self.folder.path}: {error.strerror}."
            self._problems.report(self._subject, f"{fault} Predictions go on; labels wait.")
        else:
            self._problems.clear(self._subject)

    def _on_trigger(self, _now: float, _wall: float) -> None:
        self.serve_frame()

    def _label_from_device(self, device: Sensor, frame_id: int, now: float) -> None:
        """A device's word goes to the first frame after it, which saw what the device saw."""
        spoke, self._device_messages = device.received > self._device_messages, device.received
        holds = self.config.label_from is not None and self.config.label_from.hold
        value = device.fresh(now)
        if (spoke or holds) and isinstance(value, float | int):
            self.on_device_label(Label(device.config.categories[int(value)], id=frame_id))

    def _publish_state(self) -> None:
        if self.state is not None:
            self._link.publish(self.config.topic("state"), self.state, qos=1, retain=True)

    def _name(self, index: int | None) -> str | None:
        return None if index is None else self.layout.classes[index]
