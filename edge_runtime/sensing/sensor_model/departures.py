"""Residuals to evidence: each is smoothed over three spans, and held against its limit.

A signal is the static residual, the dynamic one, or how much larger than usual the dynamic one is.
Arrays of signals are [span, signal, n].
"""

import numpy as np

from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

SPANS = (2, 8, 32)  # frames: for a large fault at once, and a small one in time
STATIC, DYNAMIC, NOISE = SIGNALS = range(3)
RATES = 1 / np.array(SPANS, float)[:, None, None]
CEILING = (
    2.0  # times its limit: a glitch counts for no more, and an alarm ends soon after its cause
)
RELEASE = 0.8  # of its limit, below which an input no longer departs
FADING_FRAMES = 50  # for a departure whose sensor has gone silent
_OTHER_SIDE = np.array([-1.0, -1.0, 0.0])[:, None]  # less noise than usual is no fault


def sizes(signals: Doubles) -> Doubles:
    result: Doubles = np.maximum(signals, signals * _OTHER_SIDE)
    return result


class Departures:
    LEARNED = ()
    PRESENT = ("signals", "is_departing")

    def __init__(self, inputs: int) -> None:
        self.signals = np.zeros((len(SPANS), len(SIGNALS), inputs))
        self.is_departing = np.zeros(inputs, bool)
        self.ratios = self.signals.copy()  # each signal's size over its limit
        self.any = True  # whether `is_departing` may hold any
        self._inputs = np.zeros((len(SIGNALS), inputs))
        self._pattern = b""
        self.limit(self.signals + np.inf, self.is_departing, np.zeros(inputs))

    def limit(self, limits: Doubles, is_judged: Flags, usual_noise: Doubles) -> None:
        self._most, self._least = CEILING * limits, -CEILING * limits
        self._inverse, self._usual_noise = is_judged / limits, usual_noise

    def smooth(self, residuals: Doubles, present: Flags) -> None:
        if (pattern := present.tobytes()) != self._pattern:
            self._pattern, self._taken = pattern, RATES * np.ones((3, 1)) * present
            self._kept = np.where(present, 1 - self._taken, 1 - 1 / FADING_FRAMES)
        self._inputs[:NOISE] = residuals
        np.subtract(np.abs(residuals[DYNAMIC]), self._usual_noise, out=self._inputs[NOISE])
        clipped = np.minimum(np.maximum(self._inputs, self._least), self._most)
        self.signals *= self._kept
        self.signals += clipped * self._taken

    def judge(self, present: Flags) -> float:
        """The score: the largest signal, in units of its limit."""
        self.ratios = sizes(self.signals) * self._inverse
        score = float(self.ratios.max())
        if score <= RELEASE and not self.any:
            return score
        by_span = self.ratios.max(1)
        worst = by_span.max(0)
        self.is_departing[:] = worst > np.where(self.is_departing, RELEASE, 1)
        self.any = bool(self.is_departing.any())
        if self.any and (self.is_departing & present).any():  # they will say when it is over
            self.signals[:, :, ~present] = 0
        # What a short span shows drains from the longer ones, or it would outlast its cause.
        for span, ratio in enumerate(by_span.max(1).tolist()[:-1]):
            if ratio > 1:
                self.signals[span + 1 :] *= 1 - 2 * RATES[span + 1 :]
                break
        return score

    def largest(self, at: int) -> tuple[int, float]:
        """Which signal departs, and its value. Noise counts only where no other does."""
        ratios = self.ratios[:, :, at]
        signal = next(
            (each for each in (STATIC, DYNAMIC) if ratios[:, each].max() >= RELEASE), NOISE
        )
        return signal, float(self.signals[ratios[:, signal].argmax(), signal, at])

    def clear(self, which: int | slice | Flags = slice(None)) -> None:
        self.signals[:, :, which] = self.ratios[:, :, which] = 0
        self.is_departing[which] = False
