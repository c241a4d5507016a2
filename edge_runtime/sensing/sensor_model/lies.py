"""The inputs that are not believed, and when each is believed again."""

import math

import numpy as np

HOWS = ("", "stuck", "unit", "high", "low")
NO_LIE, STUCK, UNIT, HIGH, LOW = range(len(HOWS))
PROOF = 8.0  # the log likelihood ratio at which a sensor is believed again...
FEWEST_FRAMES = 3  # ...which takes at least so many
LARGEST_GAP = 6.0  # standard deviations; residuals' tails are too heavy for more to count
PLAUSIBLE = 4.0  # standard deviations
LONGEST_PERSISTENCE = 50.0
SHRUNK, SHRUNK_FRAMES = 4.0, 8  # a lie that has been so many times smaller for so long is over
SILENT_FRAMES = 50  # then a liar is only missing, until it speaks again


class Lies:
    LEARNED = ()
    PRESENT = ("how", "gap", "evidence", "reading", "silent")

    def __init__(self, inputs: int) -> None:
        self.how, self.silent = np.zeros((2, inputs), int)
        self.gap, self.evidence, self.reading = np.zeros((3, inputs))
        self.resume()

    def resume(self) -> None:
        self.is_honest = self.how == NO_LIE
        self.liars: list[int] = np.flatnonzero(self.how).tolist()

    def named(self) -> dict[int, str]:
        return {at: HOWS[self.how[at]] for at in self.liars if self.silent[at] < SILENT_FRAMES}

    def declare(self, at: int, how: int, gap: float, reading: float) -> None:
        self.how[at], self.gap[at], self.reading[at] = how, gap, reading
        self.evidence[at] = self.silent[at] = 0
        self.resume()

    def release(self, at: int) -> None:
        self.declare(at, NO_LIE, 0.0, 0.0)

    def has_recovered(
        self, at: int, reading: float, gap: float, spread: float, persistence: float, limit: float
    ) -> bool:
        """Take a liar's next reading, which is `gap` from what the others imply, give or take."""
        if math.isnan(reading):
            self.silent[at] += 1
            return False
        moved, lie = reading - self.reading[at], float(self.gap[at])
        self.silent[at], self.reading[at] = 0, reading
        is_plausible = abs(gap) <= PLAUSIBLE * spread
        if self.how[at] == STUCK:
            if moved and not is_plausible:
                self.declare(at, HIGH if gap > 0 else LOW, gap, reading)
            return bool(moved) and is_plausible
        size = max(abs(lie) / spread, 2.0)
        if size > PLAUSIBLE and abs(moved + lie) < abs(lie) / 4 and abs(gap) < abs(lie) / 2:
            return True  # it has jumped back
        # A cumulative sum of evidence, which counts for less where residuals last long.
        size, off = min(size, LARGEST_GAP), math.copysign(1, lie) * gap / spread
        evidence = size * (size / 2 - max(off, -PLAUSIBLE - off))
        evidence /= min(max(persistence, 1), LONGEST_PERSISTENCE)
        if abs(gap) < min(limit, abs(lie) / SHRUNK):  # it would not be accused of so little
            evidence = max(evidence, PROOF / SHRUNK_FRAMES)
        self.evidence[at] = max(0, self.evidence[at] + min(evidence, PROOF / FEWEST_FRAMES))
        if abs(gap) > max(abs(lie), PLAUSIBLE * spread):  # a drift has gone on
            self.gap[at] = gap
        return bool(self.evidence[at] >= PROOF - 1e-9)
