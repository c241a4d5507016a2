"""The steady class that automations act on.

It changes when another class has clearly won several frames in a row, and the hold time is over. A
flip that lost sensors alone explain is not a change in the world, so it is held back while the
outage is young. A label for the present sets it at once.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Floats, Inputs, Prediction, Target
from edge_runtime.tasks.classify.label_hold import LabelHold
from edge_runtime.tasks.task import Predict

MARGIN = 0.2  # of probability; new weights that tip a close call change nothing
CLOSE_CALL_FRAMES = 10  # a narrow win counts as this fraction of a clear one
OUTAGE_HOLD = 3600.0  # seconds; after this a dead sensor must not freeze the state for ever


class Debouncer:
    has_events = True

    def __init__(
        self,
        classes: Sequence[str],
        frames: int = 3,
        state: Target | None = None,
        hold_times: Mapping[str, float] | None = None,
    ) -> None:
        self.state = state
        self.held_by: str | None = None
        self._index: dict[Target | None, int] = {name: at for at, name in enumerate(classes)}
        self._hold_times: Mapping[Any, float] = hold_times or {}
        self._needed = frames * CLOSE_CALL_FRAMES
        self._rival: Target | None = None
        self._lead = 0
        self._successor: Target | None = None  # the first class to win during the hold time
        self._agreed_at: float | None = None
        self._reference: Inputs | None = None  # a recent frame that agreed with the state
        self._reference_at = 0.0
        self._label: LabelHold | None = None
        self._borne_out = 0

    @property
    def is_settled(self) -> bool:
        return self.state is not None and not self._lead

    def confirm(self, inputs: Inputs, now: float) -> None:
        """Note a frame that agreed with the state, unless a recent one had more sensors."""
        self._lead, self._successor, self._agreed_at = 0, None, now
        if self._reference is None or not self._in_outage(inputs, self._reference, now):
            self._reference, self._reference_at = inputs, now

    def follow(self, label: Target, sensors_answer: Target, inputs: Inputs, now: float) -> None:
        is_held = label != sensors_answer or (label == self.state and self._label)
        self._become(label, inputs, now)
        self._label = LabelHold(self._index[label], inputs, now) if is_held else None

    def release(self) -> None:
        self._label = None

    def step(
        self, prediction: Prediction, now: float = 0.0, predict: Predict | None = None
    ) -> bool:
        """Take one prediction. True when the state has changed."""
        answer, probabilities = prediction.answer, prediction.output
        inputs = prediction.frame.inputs
        if answer is None or probabilities is None:
            self._lead = 0
            return False
        self.held_by = None
        self._release_if_borne_out(prediction)
        if answer == self.state:
            self.confirm(inputs, now)
            return False
        if self._label and predict and self._label.holds(inputs, now, predict):
            self.confirm(inputs, now)
            self.held_by = "label"
            return False
        at = self._index[answer]
        if predict is not None and self._outage_explains(inputs, probabilities, at, now, predict):
            self._lead, self.held_by = 0, "outage"
            return False
        if answer != self._rival:
            self._rival, self._lead = answer, 0
        held = self._index.get(self.state)
        clear = held is None or probabilities[at] - probabilities[held] >= MARGIN
        self._lead += CLOSE_CALL_FRAMES if clear else 1
        if self._successor is None and self._lead >= self._needed:
            self._successor = answer
        if self._agreed_at is None:
            self._agreed_at = now
        if self._successor is None:
            return False
        if now - self._agreed_at < self._hold_times.get(self.state, 0):
            self.held_by = "hold_time"
            return False
        self._become(self._successor, inputs, now)
        return True

    def save(self, now: float) -> dict[str, Any]:
        waited = 0.0 if self._agreed_at is None else now - self._agreed_at
        return {"label": self._label and self._label.save(now), "next": [self._successor, waited]}

    def restore(self, saved: dict[str, Any], now: float, is_current: bool) -> None:
        if saved["label"] and self.state is not None:
            self._label = LabelHold.restore(self._index[self.state], saved["label"], now)
        successor, waited = saved["next"]
        if is_current and successor in self._index:
            self._successor, self._agreed_at = successor, now - waited

    def _release_if_borne_out(self, prediction: Prediction) -> None:
        """Once the sensors have moved and show the class themselves, the label is not needed."""
        is_borne_out = (
            self._label is not None
            and prediction.answer == self.state
            and prediction.overruled is None
            and self._label.has_moved(prediction.frame.inputs)
        )
        self._borne_out = self._borne_out + CLOSE_CALL_FRAMES if is_borne_out else 0
        if self._borne_out >= self._needed:
            self._label = None

    def _become(self, state: Target, inputs: Inputs, now: float) -> None:
        self.state, self._reference, self._label, self.held_by = state, None, None, None
        self.confirm(inputs, now)

    def _in_outage(self, inputs: Inputs, reference: Inputs, now: float) -> bool:
        is_complete = not any(map(math.isnan, inputs.readings.tolist()))  # usual, and quick
        if is_complete or now - self._reference_at >= OUTAGE_HOLD:
            return False
        lost = np.isnan(inputs.readings) > np.isnan(reference.readings)
        return bool(np.count_nonzero(lost))

    def _outage_explains(
        self, inputs: Inputs, probabilities: Floats, at: int, now: float, predict: Predict
    ) -> bool:
        """Whether the sensors that are left look as they did while the state was right."""
        reference = self._reference
        if reference is None or not self._in_outage(inputs, reference, now):
            return False
        lost = np.isnan(inputs.readings)
        unchanged_world = Inputs(
            np.where(lost, inputs.readings, reference.readings),
            np.where(lost[:, None], inputs.history, reference.history),
        )
        without, whole = predict(unchanged_world), predict(reference)
        if whole.argmax() != self._index[self.state]:  # the model itself has changed its mind since
            return False
        return bool(probabilities[at] - without[at] < MARGIN)
