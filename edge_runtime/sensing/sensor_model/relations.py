"""How the inputs relate in normal running, and by how much a frame breaks those relations.

An input has two residuals. The static one is its reading minus what the others imply. The dynamic
one also allows for the frame before. A missing input is taken to read whatever fits best, so it
can only make the others' residuals smaller.
"""

import numpy as np

from edge_runtime.sensing.sensor_model.departures import DYNAMIC, STATIC
from edge_runtime.sensing.sensor_model.dynamics import dynamics, persistence, precision
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags, Moments, reciprocal

DOUBT = 0.01


class Relations:
    LEARNED = ("moments.weight", "moments.mean", "moments.scatter", "low", "high")
    PRESENT = ()

    def __init__(self, inputs: int) -> None:
        self.moments = Moments(2 * inputs)
        self.low, self.high = np.full(inputs, np.inf), np.full(inputs, -np.inf)
        self.unexplained = np.zeros((2, inputs))  # each residual's standard deviation
        self.shares = np.zeros((2, inputs))  # of its usual evidence, that each last residual had
        self._n = inputs
        self._pattern = self._static_pattern = b""  # of the used inputs, that weights are ready for
        self.refit(np.zeros(inputs))

    def residuals(self, frames: Doubles, used: Flags) -> Doubles:
        """[2, n], from a frame and the one before [2, n], of which only `used` inputs count.

        An input that is not used keeps its static residual.
        """
        if (pattern := used.tobytes()) != self._pattern:
            self._pattern = pattern
            self._plan(used)
        result: Doubles = self._weights @ (frames.reshape(-1) - self.mean)
        return result.reshape(2, -1)

    def static(self, readings: Doubles, used: Flags) -> Doubles:
        """The static residuals of any one frame."""
        is_planned = used.tobytes() == self._static_pattern
        weights = (
            self._weights[: self._n, : self._n] if is_planned else self._static_weights(used)[0]
        )
        residuals: Doubles = weights @ (readings - self.mean[: self._n])
        return residuals

    def spreads(self, used: Flags) -> Doubles:
        """The standard deviation that the used inputs leave to each of the others."""
        unknown, result = np.flatnonzero(~used), np.zeros(self._n)
        variances = np.linalg.inv(self._static[unknown[:, None], unknown]).diagonal()
        result[unknown] = self.deviation[unknown] * np.sqrt(np.abs(variances))
        return result

    def learn(
        self, rows: Doubles, readings: Doubles, known: Flags, uncertainty: Doubles, each: float = 1
    ) -> None:
        self.moments.add(rows, np.tile(known, 2), uncertainty, each)
        self.low = np.fmin(self.low, np.fmin.reduce(readings))
        self.high = np.fmax(self.high, np.fmax.reduce(readings))

    def refit(self, resolution: Doubles) -> None:
        n, frames = self._n, self.moments.weight[: self._n]
        deviation, correlation = self.moments.standardised()
        # Estimates may have moved where no reading has.
        varies = np.tile(self.low < self.high, 2) & (deviation > 0)
        self.mean = np.where(
            np.tile(self.low == self.high, 2), np.tile(self.low, 2), self.moments.mean
        )
        self.deviation, self._inverse = (deviation * varies)[:n], reciprocal(deviation * varies)
        correlation *= np.outer(varies, varies)
        is_switch = (self.low == 0) & (resolution == 1) & (self.high == 1)
        rounding = np.minimum(resolution * self._inverse[:n], 2) ** 2 / 12 * ~is_switch
        correlation.flat[:: 2 * n + 1] += np.tile(rounding, 2) + ~varies
        self._static = precision(correlation[:n, :n], frames, DOUBT)
        self._dynamic = dynamics(correlation, frames, DOUBT)
        self._dynamic[n:, n:] += self._static
        self.unexplained[:] = self.deviation / np.sqrt(
            [self._static.diagonal(), self._dynamic.diagonal()[:n]]
        )
        self.persistence = persistence(correlation, frames) * varies[:n]
        self._flat = np.flatnonzero(~varies[:n])
        self._pattern = self._static_pattern = b""

    def forget(self, at: int) -> None:
        self.moments.forget(slice(at, None, self._n))
        self.low[at], self.high[at] = np.inf, -np.inf

    def _plan(self, used: Flags) -> None:
        n = self._n
        if (pattern := used[0].tobytes()) != self._static_pattern:
            self._static_pattern, self._weights = pattern, np.zeros((2 * n, 2 * n))
            self._weights[:n, :n], self.shares[STATIC] = self._static_weights(used[0])
        unknown = np.flatnonzero(~used)
        rows = _without(self._dynamic, unknown)[0][:n] / self._dynamic.diagonal()[:n, None]
        self.shares[DYNAMIC] = rows.diagonal()
        self._weights[n:] = rows * self.deviation[:, None] * self._inverse

    def _static_weights(self, used: Flags) -> tuple[Doubles, Doubles]:
        unknown = np.flatnonzero(~used)
        rows, own_rows = _without(self._static, unknown)
        rows /= self._static.diagonal()[:, None]
        shares = rows.diagonal().copy()
        rows[unknown], shares[unknown] = own_rows, 1
        rows *= self.deviation[:, None] * self._inverse[: self._n]
        rows[self._flat, self._flat] = 1
        return rows, shares


def _without(matrix: Doubles, unknown: np.ndarray) -> tuple[Doubles, Doubles]:
    """A precision with some variables marginalised out, and the rows that give their residuals."""
    if not len(unknown):
        return matrix.copy(), matrix[:0]
    rows = matrix[unknown]
    own = np.linalg.inv(rows[:, unknown]) @ rows
    rest = matrix - rows.T @ own
    # Exactly, or a wild reading would leak through the rounding.
    rest[:, unknown], own[:, unknown] = 0, np.eye(len(unknown))
    return rest, own
