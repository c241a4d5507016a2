"""How the experts have done on numbers that they had not learned: their weights, and the range.

All is kept in the labels' own unit. Shapes: r labels, e experts.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays
from edge_runtime.learning.edge.number_network import EXPERTS
from edge_runtime.learning.edge.ridge import Numbers, weighted_quantile

KEPT, MEMORY = 600, 300  # labels
STEPS, EAGERNESS = 20, 0.1  # of the search for the experts' weights
YOUTH = 2.0  # times the labels so far, as a memory: the first were missed by a worse model
LEAST_ERROR = 0.3  # of the usual one, whatever the value
DOUBT = 1.0  # labels: with none, the range is doubled, and with so many it is half as much wider
QUANTILE_LABELS, SLOPE_LABELS = 5, 10  # from which the misses' shape is half believed
FADED_LABELS = 2  # what the record is worth after drift
OUTLIER = 6.0  # times the usual miss: a larger one counts for no more
STEEPEST = 0.5  # that the error can grow with the value
CLOSENESS = 0.25  # the power of `repetition` that widens the range, for when close labels stop
_NUMBER, _WEIGHT, _VALUE, _ERROR, _MISS, _EXPERTS = range(6)


class NumberRecord:
    def __init__(self) -> None:
        self._rows = np.zeros((0, _EXPERTS + len(EXPERTS)))

    def note(
        self,
        numbers: NDArray[np.int64],
        weights: Numbers,
        targets: Numbers,
        value: Numbers,
        error: Numbers,
        experts: Numbers,
    ) -> None:
        """`value`, its expected `error` and `experts` [e, r] are from before these labels."""
        self._rows[:, _WEIGHT] *= np.exp(-weights.sum() / min(MEMORY, 1 + YOUTH * self.labels))
        new = np.column_stack(
            [numbers, weights, value, error, targets - value, (targets - experts).T]
        )
        # A corrected label's miss was none, and the model has since seen its frame.
        is_correction = np.isin(numbers, self._rows[:, _NUMBER])
        self.drop(numbers)
        new = new[~is_correction]
        rows = np.concatenate([self._rows, new])
        # The lightest go, so that a long range cannot push out all else.
        self._rows = rows[np.sort(np.argsort(rows[:, _WEIGHT], kind="stable")[-KEPT:])]

    def drop(self, numbers: NDArray[np.int64]) -> None:
        if len(numbers):
            self._rows = self._rows[~np.isin(self._rows[:, _NUMBER], numbers)]

    def start_over(self) -> None:
        self._rows[:, _WEIGHT] /= max(1.0, self.labels / FADED_LABELS)

    @property
    def labels(self) -> float:
        return float(self._rows[:, _WEIGHT].sum())

    def usual_miss(self) -> float:
        weights, sizes = self._rows[:, _WEIGHT], np.abs(self._rows[:, _MISS])
        most = OUTLIER * weighted_quantile(sizes, weights, 0.75)
        return float(np.average(np.minimum(sizes, most), weights=weights))

    def expert_weights(self) -> Numbers:
        """The blend that would have missed least, held toward equal weights by few labels."""
        weights, misses = self._rows[:, _WEIGHT], self._rows[:, _EXPERTS:]
        blend = np.full(len(EXPERTS), 1 / len(EXPERTS))
        # What all miss alike, such as a wild label, says nothing of them.
        apart = misses - np.median(misses, 1, keepdims=True)
        for _ in range(STEPS):
            blended = misses @ blend
            size = float(weighted_quantile(np.abs(blended), weights, 0.5)) + 1e-30
            slopes = (weights * np.tanh(3 * blended / size)) @ np.clip(
                apart / size, -OUTLIER, OUTLIER
            )
            blend *= np.exp(-np.clip(EAGERNESS * slopes / np.sqrt(self.labels + 1), -1, 1))
            blend /= blend.sum()
        return blend

    def repetition(self) -> float:
        """How many labels in a row tell as much as one, since they are missed alike."""
        signs = np.sign(self._rows[:, _MISS])
        likeness = signs[1:] @ signs[:-1] / (len(signs) + 10)
        return float(max(1, (1 + likeness) / (1 - likeness)))

    def error_line(self) -> tuple[float, float, float]:
        """The usual miss, the value that it is usual at, and how it grows with the value."""
        weights, usual = self._rows[:, _WEIGHT], self.usual_miss()
        sizes = np.minimum(np.abs(self._rows[:, _MISS]), OUTLIER * usual)
        values = self._rows[:, _VALUE]
        values = values.clip(*weighted_quantile(values, weights, [0.05, 0.95]))
        middle = float(np.average(values, weights=weights))
        spread = weights @ ((values - middle) ** 2 + usual**2) + 1e-300
        slope = np.clip((weights * (values - middle)) @ sizes / spread, -STEEPEST, STEEPEST)
        return usual, middle, float(slope * self.labels / (self.labels + SLOPE_LABELS))

    def reach(self) -> Numbers:
        """How many expected errors below and above the value the range ends."""
        weights = self._rows[:, _WEIGHT]
        ends = weighted_quantile(
            (self._rows[:, _MISS] / self._rows[:, _ERROR]).clip(-OUTLIER, OUTLIER),
            weights,
            [0.05, 0.95],
        )
        known = self.labels / (self.labels + QUANTILE_LABELS)
        ends = np.maximum(known * ends * [-1, 1] + (1 - known) * 2, 0.2)
        return np.asarray(
            ends * (1 + DOUBT / (self.labels + DOUBT)) * self.repetition() ** CLOSENESS
        )

    def state(self) -> Arrays:
        return {"record": self._rows.copy()}

    def shared_state(self) -> Arrays:
        """A value and its miss would give a label away, so the values are made coarse."""
        rows = self._rows.copy()
        rows[:, _NUMBER] = np.nan  # of another gateway's labels
        if len(rows) and (step := 2 * self.usual_miss()):
            rows[:, _VALUE] = np.round(rows[:, _VALUE] / step) * step
        return {"record": rows}

    def restore(self, state: Arrays) -> None:
        self._rows = state["record"].astype(np.float64)
