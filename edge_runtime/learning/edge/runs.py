"""Labels come in runs of one target, and each place has its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Examples
from edge_runtime.sensing.history import FRESH_FRAMES


class Novelty(NamedTuple):
    is_turn: NDArray[np.bool_]  # its target differs from that of its place's label before
    evidence: NDArray[np.float64]  # how many independent labels it is worth
    steps: NDArray[np.int64]  # counted over all places


class Runs:
    def __init__(self) -> None:
        self._last: dict[int, tuple[float, int]] = {}  # by place: a target and its step
        self._steps = 0

    def note(self, examples: Examples) -> Novelty:
        turns, gaps = [], []
        columns = examples.places, examples.targets, examples.steps
        for place, target, step in zip(*(each.tolist() for each in columns), strict=True):
            last_target, last_step = self._last.get(place, (np.nan, 0))
            self._last[place] = target, step
            turns.append(target != last_target)
            gaps.append(step - last_step)
        steps = self._steps + np.cumsum(gaps)
        self._steps = int(steps[-1])
        # A label that repeats the one before tells as much as time has passed since.
        news = -np.expm1(-np.abs(gaps) / FRESH_FRAMES)
        return Novelty(
            np.array(turns), np.where(turns, 1, np.minimum(news, examples.weights)), steps
        )

    def state(self) -> Arrays:
        rows = [(place, *last) for place, last in self._last.items()]
        return {"runs": np.array(rows, float).reshape(-1, 3)}

    def restore(self, state: Arrays) -> None:
        rows = state["runs"].tolist() if "runs" in state else []  # an export has none
        self._last = {int(place): (target, int(step)) for place, target, step in rows}
        self._steps = sum(step for _, step in self._last.values())
