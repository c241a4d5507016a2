"""What was known a while ago. A steady drift is learned as it goes, so only this shows it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

LEAST_FRAMES, MEMORY_SHARE = 1000, 0.05  # between two copies; the older one is used
EXCESS = 1.0  # times an input's whole range until then, by which it must have left that range...
WANDERING = 2.0  # ...and more while a random walk could: times sqrt(frames since / before)
LEAD = 4.0  # times as far as any other input


class Lookback:
    """`arrays` are all that a group has learned, by name."""

    def __init__(self) -> None:
        self._copies: list[dict[str, Any]] = []
        self._frames = 0

    def count(self, frames: int, memory: float, arrays: Callable[[], dict[str, Any]]) -> None:
        """So many more were learned."""
        self._frames += frames
        if not self._copies or self._frames >= max(LEAST_FRAMES, MEMORY_SHARE * memory):
            self._frames = 0
            self._copies = [*self._copies[-1:], {k: v.copy() for k, v in arrays().items()}]

    def start_over(self) -> None:
        self._copies = []

    def runaway(self, readings: Doubles, can_run: Flags, ages: Doubles) -> tuple[int, float] | None:
        """The input that alone has left its range by far, and the end that it has passed."""
        if not self._copies:
            return None
        low, high = (self._copies[0][f"relations.{end}"] for end in ("low", "high"))
        known = np.flatnonzero((low < high) & ~np.isnan(readings))
        ends = readings[known].clip(low[known], high[known])
        excess = np.abs(readings[known] - ends) / (high - low)[known] * can_run[known]
        if len(known) < 2 or excess.max() < max(EXCESS, LEAD * np.sort(excess)[-2]):
            return None
        before = self._copies[0]["normal.age"][at := int(known[excess.argmax()])]
        if excess.max() < WANDERING * np.sqrt((ages[at] - before) / max(before, 1)):
            return None
        return at, float(ends[excess.argmax()])

    def go_back(self, arrays: dict[str, Any]) -> None:
        """These arrays, all or some, become as they were."""
        for name, array in arrays.items() if self._copies else ():
            array[...] = self._copies[0][name]
        self._copies, self._frames = self._copies[:1], 0
