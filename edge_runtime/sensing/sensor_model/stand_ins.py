"""A Kalman filter that estimates the inputs that have no reading.

It follows the recent past, normal or not. Its row is the frame, the frame before, and a running
mean. Only the gaps in the first two are unknown, so each step solves for those alone.
"""

import numpy as np

from edge_runtime.sensing.history import WILD
from edge_runtime.sensing.sensor_model.dynamics import dynamics, persistence, precision
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags, Moments, reciprocal

MEMORY = 1500  # frames
MEAN_FRAMES = 64
DOUBT = 1e-4
CAUTION = 3.0  # independent looks at an input, at which the variance is doubled
OVERSHOOT = 0.1  # of the range of its readings, by which an estimate may leave that range
SETTLING_FRAMES = 30  # after so long an outage, the past tells little that the others do not
LONGEST_SKIP = 32  # frames that are filtered through; more would change little
MOST_AGEING = 4.0  # times the variance, for relations that have not been checked for long


class StandIns:
    LEARNED = ("moments.weight", "moments.mean", "moments.scatter", "low", "high")
    PRESENT = ("row", "age")

    def __init__(self, inputs: int) -> None:
        self.moments = Moments(3 * inputs)
        self.low, self.high = np.full(inputs, np.inf), np.full(inputs, -np.inf)
        self.row = np.full((3, inputs), np.nan)
        self.age = np.zeros(inputs)  # frames since the last reading
        self._n = inputs
        self._gaps = self._unknown = np.zeros(0, np.intp)
        self._covariance: Doubles = np.zeros((0, 0))  # of the frame's gaps
        self._uncertainty = np.zeros((2 * inputs, 2 * inputs))  # summed over the batch
        self._unsummed = np.zeros((0, 0))
        self.is_new = np.ones(inputs, bool)
        self._no_deviation = np.full(inputs, np.nan)
        self._pattern = b""
        self._is_planned = False
        self.refit()

    def resume(self) -> None:
        """After the saved arrays have been put back."""
        self.is_new = np.isnan(self.row[0])
        self.refit()

    def step(self, readings: Doubles, used: Flags) -> None:
        now, before, mean = self.row
        if not self._is_planned or used.tobytes() != self._pattern:
            self._plan(readings, used)
        mean += (now - mean) * (1 / MEAN_FRAMES)
        before[:] = now
        np.copyto(now, readings, where=used)
        self.age += 1
        self.age[used] = 0
        if not len(self._unknown):
            return
        gaps, covariance = len(self._gaps), self._next_covariance()
        row = self.row.reshape(-1)
        moved = row[self._unknown] - covariance @ (self._pull @ row - self._rest)
        # An early model can be unstable, and must not learn from its own runaway estimates.
        row[self._unknown] = np.minimum(np.maximum(moved, self._least), self._most)
        self._covariance = covariance[:gaps, :gaps]
        self._unsummed += covariance

    def skip(self, frames: int) -> None:
        """So many frames were never made."""
        nothing = np.zeros(self._n, bool)
        for _ in range(min(frames, LONGEST_SKIP)):
            self.step(self.row[0], nothing)
        self.age += max(frames - LONGEST_SKIP, 0)
        self._unsummed[:] = 0

    def start_from(self, at: int, value: float) -> None:
        """The input's recent readings were wrong, so nothing is known of its past."""
        if self.low[at] <= self.high[at]:
            self.row[:, at] = np.clip(value, self.low[at], self.high[at])
        self._no_deviation[at] = self._deviation[at] / np.sqrt(
            self._static[at, at]
        )  # till its step
        self.age[at] = 10 * SETTLING_FRAMES

    def deviations(self) -> Doubles:
        """Of each estimate in `row[0]`: 0 for a reading, and NaN for an input never seen."""
        result = self._no_deviation.copy()
        if len(self._gaps):
            # The filter's own variance is right at first, and what the others imply in the end.
            age, near = self.age[self._gaps], self._covariance.diagonal().clip(0, self._settled)
            settled = (self._settled - near) * age / (age + SETTLING_FRAMES)
            ageing = np.minimum(1 + age / MEMORY, MOST_AGEING)
            result[self._gaps] = np.sqrt((near + settled) * ageing)
        return result

    def shares_known(self) -> Doubles:
        """Of each input's variance. Never quite 0, which would mean that there is no estimate."""
        return np.fmax(1 - (self.deviations() * reciprocal(self._deviation)) ** 2, 1e-3)

    def take_uncertainty(self) -> Doubles:
        """What the estimates since the last call leave out of the rows' scatter."""
        self._sum_uncertainty()
        taken, self._uncertainty = self._uncertainty, np.zeros_like(self._uncertainty)
        scale = np.sqrt(taken.diagonal())
        gaps = np.flatnonzero(scale)
        correlation = taken[gaps[:, None], gaps] / np.outer(scale[gaps], scale[gaps])
        is_sound = np.linalg.eigvalsh(correlation).min(initial=0) > -1e-9
        return (taken + taken.T) / 2 if is_sound else np.diag(taken.diagonal())

    def learn(self, rows: Doubles, readings: Doubles, uncertainty: Doubles, known: Flags) -> None:
        self.moments.fade(1 - len(rows) / MEMORY)
        self.moments.add(rows, np.tile(known, 3), uncertainty)
        self.low = np.fmin(self.low, np.fmin.reduce(readings))
        self.high = np.fmax(self.high, np.fmax.reduce(readings))

    def refit(self) -> None:
        n, frames = self._n, self.moments.weight[: self._n]
        deviation, correlation = self.moments.standardised()
        inverse = reciprocal(deviation)
        self._surprise = dynamics(correlation, frames, DOUBT) * np.outer(inverse, inverse)
        self._static = precision(correlation[:n, :n], frames, DOUBT)
        self._deviation = deviation[:n] * (deviation[n : 2 * n] > 0)
        self._caution = 1 + CAUTION * persistence(correlation, frames) / np.maximum(frames, 1)
        self._is_planned = False

    def forget(self, at: int) -> None:
        self.moments.forget(slice(at, None, self._n))
        self.low[at], self.high[at], self.is_new[at] = np.inf, -np.inf, True

    def _next_covariance(self) -> Doubles:
        """Of the gaps in this frame and the one before."""
        gaps, information = len(self._gaps), self._information.copy()
        try:
            if len(self._covariance):
                information[gaps:, gaps:] += np.linalg.inv(self._covariance)
            covariance = np.linalg.inv(information)
            if 0 < covariance.diagonal().min() <= covariance.max() < WILD**4:
                return covariance
        except np.linalg.LinAlgError:
            pass
        # Rounding has won, as when an input's scale changes by many powers of ten.
        return np.diag(1 / np.abs(self._information.diagonal()))

    def _plan(self, readings: Doubles, used: Flags) -> None:
        """What stays the same for as long as the same inputs are missing."""
        self._sum_uncertainty()
        if self.is_new.any():
            start = np.where(used, readings, self.moments.mean[: self._n])
            self.row[:, self.is_new] = start[self.is_new]
            self.is_new &= ~used
        varies = (self._deviation > 0) & (self.low <= self.high)
        gaps, earlier = np.flatnonzero(varies & ~used), self._gaps
        if not varies[earlier].all():
            earlier, self._covariance = earlier[:0], np.zeros((0, 0))
        self._gaps, self._unknown = gaps, np.concatenate([gaps, earlier + self._n])
        self._pattern, self._is_planned = used.tobytes(), gaps.tobytes() == earlier.tobytes()
        self._pull = self._surprise[self._unknown]
        self._information, self._rest = self._pull[:, self._unknown], self._pull @ self.moments.mean
        self._unsummed = np.zeros_like(self._information)
        low, high = self.low[self._unknown % self._n], self.high[self._unknown % self._n]
        self._least, self._most = low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)
        given_others = np.linalg.inv(self._static[gaps[:, None], gaps]).diagonal()
        self._settled = np.abs(given_others) * self._deviation[gaps] ** 2 * self._caution[gaps]
        self._no_deviation = np.where(self.is_new & ~varies, np.nan, 0.0)

    def _sum_uncertainty(self) -> None:
        self._uncertainty[self._unknown[:, None], self._unknown] += self._unsummed
        self._unsummed[:] = 0
