"""Holding back a reading that is further from the last than its input has ever moved.

Most such leaps are glitches, which nothing should learn from. One that lasts is a lie or an event.
"""

import numpy as np

from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

STEP_MARGIN = 1.5  # times the largest step so far, and times the input's standard deviation
REACH_MARGIN = 3.0  # times the furthest reading so far; this holds after a gap
GIVE = 1.25  # each leap widens the limits, so what happens often comes to be believed
GLITCH_FRAMES = 2


class Leaps:
    LEARNED = ("step", "reach")
    PRESENT = ("last",)

    def __init__(self, inputs: int) -> None:
        self.step, self.reach = np.zeros((2, inputs))  # 0 while unknown
        self.last = np.full(inputs, np.nan)  # believed reading
        self.lasted = np.zeros(inputs, int)  # readings for which each has been held back
        self._is_recent = np.zeros(inputs, bool)  # whether `last` is from the frame before
        self._allowed = np.full(inputs, np.inf)
        self._calm: bytes | None = None  # the inputs that were present, if none was held back

    def believe(self, readings: Doubles, present: Flags) -> Flags | None:
        """Those that leap, if any do."""
        leaping = (np.abs(readings - self.last) > self._allowed) & present
        if present.tobytes() == self._calm and not np.count_nonzero(leaping):
            np.copyto(self.last, readings, where=present)
            return None
        np.copyto(self.last, readings, where=present & ~leaping)
        self.lasted = np.where(present, (self.lasted + 1) * leaping, self.lasted)
        self._is_recent = np.where(leaping, self._is_recent, present)
        any_leap = bool(leaping.any())
        if any_leap:
            has_begun = leaping & (self.lasted == 1)
            self.step[has_begun] *= GIVE
            self.reach[has_begun] *= GIVE
        self._calm = None if any_leap else present.tobytes()
        self._allow()
        return leaping if any_leap else None

    def admit(self, at: int, reading: float) -> None:
        """The leap was real, so another of its size is no surprise."""
        size = abs(reading - self.last[at])
        self.step[at] = np.fmax(self.step[at], STEP_MARGIN * size)
        self.reach[at] = np.fmax(self.reach[at], REACH_MARGIN * size)
        self.follow(at, reading)

    def follow(self, at: int, reading: float) -> None:
        """Go on from this reading."""
        self.last[at], self.lasted[at] = reading, 0
        self._allow()

    def skip(self, centre: Doubles) -> None:
        """Frames were missed. `centre` stands for an input with no last reading."""
        np.copyto(self.last, centre, where=np.isnan(self.last) & (self.reach > 0))
        self._is_recent[:], self._calm = False, None
        self._allow()

    def learn(self, readings: Doubles, centre: Doubles, least: Doubles, kept: float) -> None:
        """From believed readings [b, n]. No step under `least` is a leap."""
        seen = (self.reach > 0) | ~np.isnan(readings).all(0)
        step = np.fmax.reduce(np.abs(np.diff(readings, axis=0)), initial=0)
        reach = np.fmax.reduce(np.abs(readings - centre), initial=0)
        self.step = np.maximum(self.step * kept, STEP_MARGIN * np.maximum(step, least)) * seen
        self.reach = (
            np.maximum(np.maximum(self.reach * kept, REACH_MARGIN * reach), self.step) * seen
        )
        self._allow()

    def forget(self, at: int) -> None:
        self.step[at] = self.reach[at] = 0
        self.follow(at, np.nan)

    def _allow(self) -> None:
        allowed = np.where(self._is_recent, self.step, self.reach)
        self._allowed = np.where(allowed > 0, allowed, np.inf)
