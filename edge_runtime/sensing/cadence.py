"""How long a healthy sensor may stay quiet, learned from its gaps.

A heartbeat's gap recurs, while outages differ in length. So gaps are counted in narrow bands of
length, and the longest band that keeps recurring is the sensor's longest healthy gap.
"""

import math

BANDS_PER_DOUBLING = 3
RECURRING = 2.5  # three sightings, with room for their fading
HALF_LIFE = 7 * 86400.0
PATIENCE = 2.5  # a heartbeat may be lost once without the sensor being masked
SHORTEST_GAP = 2.0  # below this, gaps say more about the network than about the sensor
UNKNOWN_MAX_AGE = 3600.0
SETTLED_AFTER = 20  # gaps; one burst of messages says little about the quiet after it


class Cadence:
    def __init__(self) -> None:
        self.counts: dict[int, float] = {}
        self.gaps = 0
        self.max_age = UNKNOWN_MAX_AGE
        self.longest: float | None = None
        self.ignore_below = 0.0  # callers skip gaps that cannot matter: most, on a busy sensor

    def note(self, gap: float) -> None:
        band = math.ceil(BANDS_PER_DOUBLING * math.log2(max(gap, SHORTEST_GAP)))
        self.counts[band] = self.counts.get(band, 0.0) + 1
        self.gaps += 1
        if self.longest is None or self.counts[band] < RECURRING + 1:  # else nothing can change
            self._settle()

    def fade(self, seconds: float) -> None:
        kept = 0.5 ** (seconds / HALF_LIFE)
        self.counts = {band: count * kept for band, count in self.counts.items() if count > 0.1}
        self._settle()

    def saved(self) -> dict[str, float]:
        return {str(band): round(count, 3) for band, count in self.counts.items()}

    def restore(self, saved: dict[str, float]) -> None:
        self.counts = {int(band): count for band, count in saved.items()}
        self.gaps = round(sum(saved.values()))
        self._settle()

    def _settle(self) -> None:
        recurring = [band for band, count in self.counts.items() if count >= RECURRING]
        if recurring and self.gaps >= SETTLED_AFTER:
            self.longest = 2 ** (max(recurring) / BANDS_PER_DOUBLING)
            self.max_age = PATIENCE * self.longest
            self.ignore_below = self.longest / 2
        else:
            seen = 2 ** (max(self.counts, default=0) / BANDS_PER_DOUBLING)
            self.longest, self.ignore_below = None, 0.0
            self.max_age = max(UNKNOWN_MAX_AGE, PATIENCE * seen)
