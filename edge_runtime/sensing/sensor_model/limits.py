"""How large each signal is in normal running, and so where its limit lies.

A limit is nearly six times the signal's usual size, and at least twice the most that it has shown.
It is wider where less is known: for heavy tails, and for inputs that change too slowly to have
shown much of their range.
"""

import numpy as np

from edge_runtime.sensing.sensor_model.departures import (
    DYNAMIC,
    NOISE,
    RATES,
    SIGNALS,
    SPANS,
    STATIC,
    sizes,
)
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

DEVIATIONS = 5.75
MARGIN = 2.0
CAUTION = np.array([30.0, 3.0, 3.0])[:, None]  # independent looks at which each limit is doubled
# The same for looks at the readings themselves, by span and signal. Slow inputs wander off
# together, which shows in all that has a sign and lasts.
SLOWNESS = np.array([[12.0, 3.0, 3.0], [12.0, 12.0, 3.0], [12.0, 12.0, 3.0]])[..., None]
CREEP_FRAMES = 1500  # the fewest in which a usual size may grow e-fold
PEAK_CREEP = 3  # e-folds in a memory
PEAK_MEMORY = 4  # times the usual one: what is rare must be remembered for longer
CHANGED = 1.25  # less growth of a residual than this is within the margin
_WHITE = RATES / (2 - RATES)  # the variance that smoothing leaves of white noise
_SHARE_OF = [STATIC, DYNAMIC, DYNAMIC]


class Limits:
    LEARNED = ("frames", "noise", "square", "fourth", "peak")
    PRESENT = ()

    def __init__(self, inputs: int) -> None:
        self.frames = np.zeros((len(SIGNALS), inputs))  # that each has been learned from
        self.noise = np.zeros(inputs)  # the dynamic residual's mean size
        self.square, self.fourth, self.peak = np.zeros((3, len(SPANS), len(SIGNALS), inputs))

    def learn(
        self, signals: Doubles, noise: Doubles, shares: Doubles, memory: float, is_open: Flags
    ) -> None:
        """From b frames: `noise` [b, n] is the dynamic residual, and `shares` [b, 2, n] weigh them.

        Only an open input's sizes rise at once. The others' could follow a slow fault.
        """
        weights = shares[:, _SHARE_OF]
        added = weights.sum(0)
        weights = weights / np.maximum(added, 1e-9)
        self.frames += added
        # The newer half counts most, since the relations were cruder before.
        rate = np.minimum(added / np.clip(self.frames / 2, 1, memory), 1)
        square = signals * signals
        growth = 1 + len(signals) / CREEP_FRAMES
        for power, usual, values in ((2, self.square, square), (4, self.fourth, square * square)):
            new = usual + rate * (np.einsum("bksn,bsn->ksn", values, weights) - usual)
            usual[:] = np.where(is_open | (usual == 0), new, np.minimum(new, usual * growth**power))
        self.noise += rate[NOISE] * ((np.abs(noise) * weights[:, NOISE]).sum(0) - self.noise)
        peak = lasting_peak(signals)
        crept = self.peak * (1 + PEAK_CREEP * len(signals) / memory)
        peak = np.where(is_open, peak, np.minimum(peak, crept))
        self.peak = np.maximum(self.peak * (1 - rate / PEAK_MEMORY), peak)

    def cover(self, signals: Doubles) -> None:
        """These are normal, however unusual."""
        np.maximum(self.peak, lasting_peak(signals), out=self.peak)

    def widening(self, before: Doubles, after: Doubles) -> Doubles:
        """The variance to add if the relations leave more unexplained [2, n] than they did."""
        added = np.where(after > CHANGED * before, after**2 - before**2, 0)
        return np.asarray(added[_SHARE_OF] * (self.frames > 0))

    def persistence(self) -> Doubles:
        """For how many frames each static residual stays much the same."""
        slow = np.minimum(self.square[-1, STATIC] / (self.square[0, STATIC] + 1e-300), 0.99)
        frames: Doubles = SPANS[-1] * slow / (1 - slow)
        return frames

    def limits(
        self, frames: Doubles, slowness: Doubles, widening: Doubles, sensitivity: float
    ) -> Doubles:
        """The relations were learned from `frames` [n], of which `slowness` make one look."""
        frames = np.maximum(frames, 1)
        variance = self.square + widening
        # A long span has had few independent looks, so the one before it sets a floor.
        for span in range(1, len(SPANS)):
            floor = variance[span - 1] * (_WHITE[span] + 2 / frames) / _WHITE[span - 1]
            np.maximum(variance[span], floor, out=variance[span])
        tails = np.maximum(self.fourth / (3 * self.square**2 + 1e-300), 1) ** 0.25
        caution = 1 + CAUTION * 2 * self.persistence() / frames
        caution = caution + SLOWNESS * slowness.mean() / frames
        caution[:, STATIC] += SLOWNESS[0, STATIC] * slowness / frames
        usual = DEVIATIONS * np.sqrt(variance) * tails * caution
        # However sensitive, what has been seen in normal running stays within the limit.
        result: Doubles = np.maximum(
            usual / sensitivity, self.peak * (1 + (MARGIN - 1) / sensitivity)
        )
        return result

    def forget(self, which: int | Flags) -> None:
        for array in (self.frames, self.noise, self.square, self.fourth, self.peak):
            array[..., which] = 0


def lasting_peak(signals: Doubles) -> Doubles:
    """The largest size that each signal kept for three frames in a row."""
    size = sizes(signals)
    peak: Doubles = np.minimum(np.minimum(size[2:], size[1:-1]), size[:-2]).max(0, initial=0)
    return peak
