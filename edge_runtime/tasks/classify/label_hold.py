"""Keeping the state where a label has put it, until the sensors give cause to change.

New weights are no cause, and nor is noise. So the labelled frame is run twice through today's
network: as it was, and with those inputs replaced that have really moved since.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Floats, Inputs
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.tasks.task import Predict

CAUSE = 1.0  # the log odds that the label must lose
FIRM_FOR = 3600.0  # seconds; then time itself tells, and ever less cause will do
HELD, PEAK, DIP = map(list(CHANNELS).index, ("held", "peak", "dip"))


class LabelHold:
    def __init__(self, label: int, inputs: Inputs, since: float) -> None:
        self._label, self._inputs, self._since = label, inputs, since

    def has_moved(self, inputs: Inputs) -> bool:
        return bool(_moved(self._inputs.history, inputs.history).any())

    def holds(self, inputs: Inputs, now: float, predict: Predict) -> bool:
        """Against a frame whose answer is another class."""
        age = (now - self._since) / FIRM_FOR
        moved = _moved(self._inputs.history, inputs.history) | (age > 1)
        if not moved.any():
            return True
        since_then = Inputs(
            np.where(moved, inputs.readings, self._inputs.readings),
            np.where(moved[:, None], inputs.history, self._inputs.history),
        )
        loss = self._log_odds(predict(self._inputs)) - self._log_odds(predict(since_then))
        return loss < CAUSE / max(age, 1)

    def save(self, now: float) -> dict[str, Any]:
        return {"age": now - self._since, "inputs": [part.tolist() for part in self._inputs]}

    @classmethod
    def restore(cls, label: int, saved: dict[str, Any], now: float) -> "LabelHold":
        inputs = Inputs(*(np.array(part, np.float32) for part in saved["inputs"]))
        return cls(label, inputs, now - saved["age"])

    def _log_odds(self, output: Floats) -> float:
        share = float(output[self._label])
        return math.log((share + 1e-6) / (1 - share + 1e-6))


def _moved(before: Floats, after: Floats) -> NDArray[np.bool_]:
    """For each input, whether its recent ranges at the two moments have nothing in common."""
    (low, high), (new_low, new_high) = (
        (each[:, HELD] - each[:, DIP], each[:, HELD] + each[:, PEAK]) for each in (before, after)
    )
    return np.asarray((new_low > high) | (new_high < low) | (np.isnan(low) > np.isnan(new_low)))
