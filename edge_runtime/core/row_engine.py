"""The part of a model's engine that takes whole rows: frames, their answers, and the state."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edge_runtime.config.records import (
    Assessment,
    Floats,
    Frame,
    Inputs,
    LabelledGroups,
    Prediction,
    Snapshot,
    Target,
)
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import StateChanged
from edge_runtime.core.served import ServedModel
from edge_runtime.core.steady_state import SteadyState
from edge_runtime.sensing.history import History, NoHistory
from edge_runtime.sensing.sensor_model.model import NO_LABELS, SensorModel
from edge_runtime.tasks import task_for

NO_EVIDENCE = "no sensor has a fresh reading"
NOT_FINITE = "the model gave no finite answer for these readings"


class RowEngine:
    """With `snapshots_only` it works out nothing of the past: whoever takes them will."""

    def __init__(
        self, config: ModelConfig, first_id: int = 1, snapshots_only: bool = False
    ) -> None:
        self.config, self.spec = config, config.spec
        self.task = task_for(config.spec)
        self.state = SteadyState(self.task.state_tracker(config))
        self.recent_label = self.task.recent_label()
        self.model: ServedModel | None = None
        self.objection: str | None = None  # why what was learned may not be served
        self.next_id = first_id
        self.sensor_model: SensorModel | None = None
        if self.spec.has_sensor_model and not snapshots_only:
            self.sensor_model = SensorModel(config)
        self._step = 0
        has_history = self.task.has_network and not snapshots_only
        self._history = (History if has_history else NoHistory)(len(self.spec.sensors))
        self._masks_suspects = self.spec.mask_suspects and self.spec.preset == "edge"
        self._is_peeking = False

    @property
    def assessment(self) -> Assessment:
        """The newest frame's, but for what has been accepted since."""
        return self.sensor_model.latest if self.sensor_model else Assessment()

    def serve(self, model: ServedModel | None, objection: str | None = None) -> None:
        self.model, self.objection = model, objection

    @property
    def answering_model(self) -> ServedModel | None:
        return None if self.model is None or self.model.lack else self.model

    def frame(self, snapshot: Snapshot) -> Frame:
        assessment = self._assess(snapshot)
        history = self._history.copy() if snapshot.for_label else self._history
        inputs = Inputs(snapshot.readings, self._advance(history, snapshot))
        frame = Frame(self.next_id, snapshot.time, inputs, self._step, assessment)
        self.next_id += 1
        self._step += not snapshot.for_label
        return frame

    def predict(self, frame: Frame, has_evidence: bool | None = None) -> Prediction:
        """Changes nothing. `has_evidence` overrides the readings: an empty list is evidence."""
        if has_evidence is None:
            has_evidence = not all(map(math.isnan, frame.inputs.readings))
        if unaided := self.task.predict_unaided(frame):
            return unaided if has_evidence else Prediction(frame, None, None, 0, NO_EVIDENCE)
        if self.model is None:
            return Prediction(frame, None, None, 0, self.objection or self.task.lack(()))
        if self.model.lack:
            return Prediction(frame, None, None, self.model.version, self.model.lack)
        if not has_evidence:
            return Prediction(frame, None, None, self.model.version, NO_EVIDENCE)
        output, is_unfamiliar = self.model.predict(self.without_suspects(frame))
        if (answer := self.task.answer(output)) is None:
            return Prediction(frame, None, None, self.model.version, NOT_FINITE)
        prediction = Prediction(frame, answer, output, self.model.version, None, is_unfamiliar)
        return self.recent_label.weigh(prediction)

    def answer(self, frame: Frame, has_evidence: bool | None = None) -> Prediction:
        """Predict a frame of the stream, so that a label for it can be held against the answer."""
        prediction = self.predict(frame, has_evidence)
        self.recent_label.note_served(prediction)
        return prediction

    def sensors_answer(self, prediction: Prediction) -> Target | None:
        overruled = prediction.overruled
        return prediction.answer if overruled is None else self.task.answer(overruled)

    def settle(
        self, prediction: Prediction, has_evidence: bool, now: float, label: Target | None = None
    ) -> list[StateChanged]:
        """Let a frame's answer act on the state, or in its place the frame's label."""
        before, predict = self.state.value, self.model.predict_values if self.model else None
        self.state.advance(now, has_evidence, not self.objection)
        if label is None or (sensed := self.sensors_answer(prediction)) is None:
            return self._state_change(before, self.state.step(prediction, now, predict))
        inputs = prediction.frame.inputs
        return self._state_change(before, self.state.follow(label, sensed, inputs, now))

    @contextmanager
    def trial(self, frames: int) -> Iterator[None]:
        """So many frames that are made inside leave no mark."""
        before = self._history.copy(), self.next_id, self._step, self.sensor_model
        if frames > 1:
            self.sensor_model = copy.deepcopy(self.sensor_model)
        self._is_peeking = frames <= 1  # one frame exposes no liar, and a copy would cost far more
        try:
            yield
        finally:
            self._history, self.next_id, self._step, self.sensor_model = before
            self._is_peeking = False

    def without_suspects(self, frame: Frame) -> Inputs:
        """What the network is given. The frame itself keeps what the sensors said."""
        lying = list(frame.assessment.lying)
        if not (lying and self._masks_suspects):
            return frame.inputs
        readings, history = (part.copy() for part in frame.inputs)
        readings[lying] = np.nan
        if not self.task.fills_gaps:
            history[lying] = np.nan
        return frame.inputs if np.isnan(readings).all() else Inputs(readings, history)

    def _assess(self, snapshot: Snapshot) -> Assessment:
        if self.sensor_model is None or snapshot.for_label or self._is_peeking:
            return self.assessment
        assessment = self.sensor_model.step(snapshot, self._labelled_groups)
        for at in self.sensor_model.take_recovered():  # its recent past is its lie
            if not self.task.fills_gaps:
                self._history.forget(at)
        return assessment

    def _advance(self, history: History, snapshot: Snapshot) -> Floats:
        if not (self.task.fills_gaps and self.sensor_model):
            return history.advance(snapshot)
        is_gap = np.isnan(snapshot.readings)
        is_gap[list(self.assessment.lying) if self._masks_suspects else []] = True
        if not is_gap.any():
            return history.advance(snapshot)
        values, known = self.sensor_model.fills()
        return history.advance_with_estimates(snapshot, np.where(is_gap, values, np.nan), known)

    def _labelled_groups(self) -> LabelledGroups | None:
        return self.model.labelled_groups if self.model else NO_LABELS

    def _state_change(self, before: Target | None, is_event: bool) -> list[StateChanged]:
        state = self.state.value
        if state is None or (state == before and not is_event):
            return []
        return [StateChanged(self.config.title, state, is_event)]
