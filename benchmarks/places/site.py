"""Places in virtual time. The engines, the label file and the learner are the gateway's own."""

from collections import deque
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from edge_runtime.config.records import Floats, Prediction, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.gateway.live_versions import LiveVersions
from edge_runtime.learning.frame_sample import FrameSample
from edge_runtime.learning.trainer import build_trainer
from edge_runtime.learning.training import export_trainer
from edge_runtime.learning.training_session import TrainingSession
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.store.folder import ModelFolder


@cache
def _graph(spec: ModelSpec) -> bytes:
    return export_trainer(build_trainer(spec))


class Site:
    """With `is_shared`, the learner sees no unlabelled frame, as on another gateway."""

    def __init__(self, spec: ModelSpec, places: list[str], path: Path, is_shared: bool = False):
        self.config, self.folder = ModelConfig.for_rows(spec), ModelFolder(path)
        self.engines = {place: ModelEngine(self.config) for place in places}
        self.labels = self.folder.labels(write=True)
        self.labels.tune(durable=False)
        self.versions = LiveVersions(self.folder, self.config)
        self._sample, self._is_shared = FrameSample(), is_shared
        self.restart_learner()

    def restart_learner(self) -> None:
        self._session = TrainingSession(
            self.folder, self.config.spec, 10**9, lambda each: _graph(each.spec), self._sample
        )

    def predict(self, place: str, readings: Floats) -> Prediction:
        engine = self.engines[place]
        frame = engine.frame(row_snapshot(readings, float(engine.next_id)))
        if not self._is_shared:
            self._sample.add(frame.inputs)
        return engine.answer(frame)

    def label(self, place: str, prediction: Prediction, target: Target) -> None:
        engine, (number, time, inputs, step, _) = self.engines[place], prediction.frame
        engine.recent_label.note_label(step, target, engine.sensors_answer(prediction))
        frame = StoredFrame(number, time, engine.layout, pack(inputs), step=step, place=place)
        with self.labels.transaction():
            self.labels.add([Labelled(frame, target)])

    def learn(self) -> None:
        while self._session.learn_pending():
            pass
        self._session.finish()
        if self._session.unsaved and self._session.save():
            self.versions.load()
            for place, engine in self.engines.items():
                engine.serve(self.versions.model and self.versions.model.at(place))

    def run(
        self,
        readings: Mapping[str, Floats],
        labels: Mapping[str, Mapping[int, Target]],
        delay: int = 0,
        learn_every: int = 20,
    ) -> dict[str, Floats]:
        """Each place's outputs, with NaN for no answer. `labels` are by place and row."""
        rows, width = (
            max(map(len, readings.values())),
            next(iter(self.engines.values())).task.outputs,
        )
        outputs = {
            place: np.full((len(own), width), np.nan, "f") for place, own in readings.items()
        }
        late: deque[tuple[int, str, Prediction]] = deque()
        for row in range(rows):
            for place in (place for place, own in readings.items() if row < len(own)):
                prediction = self.predict(place, readings[place][row])
                if prediction.output is not None:
                    outputs[place][row] = prediction.output
                if row in labels.get(place, ()):
                    late.append((row, place, prediction))
            while late and late[0][0] + delay <= row:
                at, place, prediction = late.popleft()
                self.label(place, prediction, labels[place][at])
            if row % learn_every == learn_every - 1:
                self.learn()
        return outputs
