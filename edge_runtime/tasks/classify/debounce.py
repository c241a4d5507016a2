"""The steady class that automations act on.

It changes when another class has clearly won several frames in a row. A flip that lost sensors
alone explain is not a change in the world, so it is held back while the outage is young.
"""

import math

import numpy as np

from edge_runtime.config.records import Floats, Inputs, Prediction, stack
from edge_runtime.core.served import ServedModel

MARGIN = 0.2  # of probability; new weights that tip a close call change nothing
CLOSE_CALL_FRAMES = 10  # a narrow win counts as this fraction of a clear one
OUTAGE_HOLD = 3600.0  # seconds; after this a dead sensor must not freeze the state for ever


class Debouncer:
    def __init__(self, frames: int = 3, state: int | None = None) -> None:
        self.state = state
        self._needed = frames * CLOSE_CALL_FRAMES
        self._rival: int | None = None
        self._lead = 0
        self._reference: Inputs | None = None  # a recent frame that agreed with the state
        self._reference_at = 0.0

    def confirm(self, inputs: Inputs, now: float) -> None:
        """Note a frame that agreed with the state, unless a recent one had more sensors."""
        if self._reference is None or not self._in_outage(inputs, self._reference, now):
            self._reference, self._reference_at = inputs, now

    def step(
        self, prediction: Prediction, now: float = 0.0, model: ServedModel | None = None
    ) -> bool:
        """Take one prediction. True when the state has changed."""
        label, probabilities = prediction.label, prediction.probabilities
        inputs = prediction.frame.inputs
        if label is None or probabilities is None:
            self._lead = 0
            return False
        if label == self.state:
            self._lead = 0
            self.confirm(inputs, now)
            return False
        if model is not None and self._outage_explains(inputs, probabilities, label, now, model):
            self._lead = 0
            return False
        if label != self._rival:
            self._rival, self._lead = label, 0
        clear = self.state is None or probabilities[label] - probabilities[self.state] >= MARGIN
        self._lead += CLOSE_CALL_FRAMES if clear else 1
        if self._lead < self._needed:
            return False
        self.state, self._lead = label, 0
        self._reference, self._reference_at = inputs, now
        return True

    def _in_outage(self, inputs: Inputs, reference: Inputs, now: float) -> bool:
        is_complete = not any(map(math.isnan, inputs.readings.tolist()))  # usual, and quick
        if is_complete or now - self._reference_at >= OUTAGE_HOLD:
            return False
        lost = np.isnan(inputs.readings) > np.isnan(reference.readings)
        return bool(np.count_nonzero(lost))

    def _outage_explains(
        self, inputs: Inputs, probabilities: Floats, label: int, now: float, model: ServedModel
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
        without, whole = model.predict_batch(stack([unchanged_world, reference]))
        if whole.argmax() != self.state:  # the model itself has changed its mind since
            return False
        return bool(probabilities[label] - without[label] < MARGIN)
