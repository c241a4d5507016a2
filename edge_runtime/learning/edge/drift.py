"""Noticing that a model has begun to miss far more than it used to."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays
from edge_runtime.learning.edge.forest import TINY

KEPT_TURNS = 500
SHORTEST_DRIFT = 16  # turns; fewer misses in a row are one bad day
DRIFT_EVIDENCE = 10.0  # log likelihood; high, because the test runs after every update for years

Numbers = NDArray[np.float64]


class DriftTest:
    """A turn is a label whose target differs from the one before. Runs would fake a drift."""

    def __init__(self) -> None:
        self.number = 0  # labels before this one describe a world that has since changed
        self._turns = np.zeros((0, 3), np.int64)  # its number, its step, whether it was missed

    def note(self, turns: NDArray[np.int64]) -> None:
        self._turns = np.concatenate([self._turns, turns])[-KEPT_TURNS:]

    def misses(self) -> int:
        return int(self._turns[:, 2].sum())

    def find(self) -> bool:
        """True once for each drift.

        Misses must rise for each label, and for each frame. More labels raise only the second, and
        labelling mistakes alone raises only the first.
        """
        numbers, steps, missed = self._turns[::-1].T
        if len(numbers) <= 2 * SHORTEST_DRIFT:
            return False
        frames = np.maximum(np.abs(np.diff(steps, append=steps[-1])), 1)
        by_label = _rise(missed, np.ones_like(missed))
        evidence = np.minimum(by_label, _rise(missed, frames))
        if evidence[SHORTEST_DRIFT - 1 :].max() < DRIFT_EVIDENCE:
            return False
        self.number = int(numbers[by_label.argmax()])
        self._turns = self._turns[:0]
        return True

    def state(self) -> Arrays:
        return {"track": self._turns.copy(), "drift_number": np.array([self.number])}

    def restore(self, state: Arrays) -> None:
        self._turns = state.get("track", self._turns).astype(np.int64)  # an export has none
        self.number = int(state["drift_number"][0])


def _rise(missed: NDArray[np.int64], chances: NDArray[np.int64]) -> Numbers:
    """For the newest 1, 2, 3... turns: the log likelihood of a higher rate of misses."""
    half = len(missed) // 2
    late, tries = missed.cumsum()[:half], chances.cumsum()[:half]
    total, all_tries = missed.sum(), chances.sum()
    gain = _fit(late, tries) + _fit(total - late, all_tries - tries) - _fit(total, all_tries)
    return np.where(late * all_tries > total * tries, gain, 0)


def _fit(misses: NDArray[np.int64] | np.int64, tries: NDArray[np.int64] | np.int64) -> Numbers:
    """The log likelihood of these misses at their own rate."""
    rate = misses / tries
    return np.asarray(misses * np.log(rate + TINY) + (tries - misses) * np.log(1 - rate + TINY))
