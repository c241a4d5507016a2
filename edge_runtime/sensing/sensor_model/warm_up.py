"""How far the warm-up has come. Its length also sets how long normal running is remembered."""

import math

import numpy as np

from edge_runtime.config.settings import WarmUpLength

LEAST_MEMORY = 3000  # frames
MEMORY_SPANS = 3
LONGEST_FRAME = 3600.0  # seconds; a longer wait for a trigger is an outage


class WarmUp:
    def __init__(self, length: WarmUpLength) -> None:
        self.frames = self.seconds = 0.0  # with readings
        self.is_extended = False  # history that is known to be normal is being read
        self._length = length

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        frames, seconds = self._length.frames, self._length.seconds
        return min(1.0, self.frames / frames, self.seconds / seconds if seconds else 1.0)

    @property
    def is_over(self) -> bool:
        return not self.is_extended and self.progress == 1

    @property
    def span(self) -> float:
        """Its frames, so far as they can be foreseen."""
        return self.frames / self.progress if self.progress else self._length.frames

    @property
    def memory(self) -> float:
        return max(LEAST_MEMORY, MEMORY_SPANS * self.span)

    def count(self, seconds: float) -> None:
        self.frames += 1
        self.seconds += min(seconds, LONGEST_FRAME)

    def waive_duration(self) -> None:
        """For rows that have no times."""
        self.seconds = math.inf

    def save(self) -> np.ndarray:
        return np.array([self.frames, self.seconds])

    def restore(self, saved: np.ndarray) -> None:
        self.frames, self.seconds = saved.tolist()
