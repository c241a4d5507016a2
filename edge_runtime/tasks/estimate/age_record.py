"""What references of one age have been worth, and how wide the range has had to be."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Each guess adds these shares to the sensors' value: of the way to the last reference, of what the
# sensors missed that by, of what they have lately missed by, and of the way to their mean.
GUESSES = np.array(
    [
        [0, 0, 0, 0],
        [1, 0, 0, 0],
        [0.3, 0, 0, 0],
        [0, 1, 0, 0],
        [0, 0.4, 0, 0],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
    ]
)
HEAD_START = 5.0  # usual errors, that the sensors' own value has
EAGERNESS = 1.0  # log odds for each usual error
MEMORY, ERROR_MEMORY = 500, 20  # labels
WILD_MISS = 5.0  # usual errors
MISS_RATE, RANGE_STEP = 0.1, 0.015  # the range's log width falls by this step each time it holds


class AgeRecord:
    def __init__(
        self, losses: ArrayLike, factor: float, error: float = 0.0, labels: int = 0
    ) -> None:
        self.factor = factor  # of the network's range
        self._losses, self._error, self._labels = np.array(losses, float), error, labels
        self._reweigh()

    @classmethod
    def like(cls, other: "AgeRecord | None") -> "AgeRecord":
        """A new one, which leans a little on its neighbour."""
        start = HEAD_START * GUESSES.any(1)
        if other is None:
            return cls(start, 1.0)
        return cls(start + other._losses.clip(0, HEAD_START), other.factor)

    def count(self, truth: float, ways: list[float], own_range: list[float]) -> None:
        """The truth and the network's own range are measured from the sensors' value."""
        value, misses = float(np.dot(self.shares, ways)), np.abs(truth - GUESSES @ ways)
        low, high = (value + self.factor * end for end in own_range)
        self._labels += 1
        miss = min(abs(truth - value), WILD_MISS * self._error or math.inf)
        self._error += (miss - self._error) / min(self._labels, ERROR_MEMORY)
        usual = max(self._error, 1e-30)
        self._losses *= 1 - 1 / MEMORY
        self._losses += np.minimum((misses - misses.min()) / usual, WILD_MISS)
        self._losses -= self._losses.min()
        step = -RANGE_STEP if low <= truth <= high else RANGE_STEP * (1 / MISS_RATE - 1)
        self.factor = min(max(self.factor * math.exp(step), 1e-3), 20)
        self._reweigh()

    def save(self) -> list[Any]:
        return [self._losses.tolist(), self.factor, self._error, self._labels]

    def _reweigh(self) -> None:
        odds = np.exp(-EAGERNESS * self._losses)
        self.shares: list[float] = (odds @ GUESSES / odds.sum()).tolist()
