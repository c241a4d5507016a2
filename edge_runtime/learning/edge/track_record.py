"""How the model has done on labels that it had not learned: whom to trust, how far, and drift."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Examples, Floats
from edge_runtime.learning.edge.forest import TINY
from edge_runtime.learning.edge.network import EXPERTS, NEEDS_HISTORY
from edge_runtime.sensing.history import FRESH_FRAMES

EAGERNESS = 0.5  # log odds of weight lost per unit of squared error
FOREST_START = 10.0  # the most squared error that the forest is forgiven when labels come in runs
DOUBT = 0.75  # labels' worth of even odds, so that one sitting for each class is not sure
MEMORY = 1000  # labels, after which a lead has faded and another expert can catch up
SHORTEST_DRIFT = 16  # turns; fewer misses in a row are one bad day
DRIFT_EVIDENCE = 10.0  # log likelihood; high, because the test runs after every update for years

Numbers = NDArray[np.float64]


class TrackRecord:
    def __init__(self) -> None:
        self.drift_number = 0  # labels before this one describe a world that has since changed
        self._losses = np.zeros(len(EXPERTS))
        self._evidence = 0.0  # how many independent labels those so far are worth
        self._repeats = 0.0  # above 0 once runs of one class are over three labels long
        self._last = np.array([-1, 0])  # the class and the step of the label before
        # A turn is a label whose class differs from the one before. Runs would fake a drift.
        self._turns = np.zeros((0, 3), np.int64)  # its number, its step, whether it was missed

    def note(self, examples: Examples, experts: Floats, missed: NDArray[np.bool_]) -> Floats:
        """Score `experts` [EXPERTS, k, b] on new labels. Returns what each is worth as evidence."""
        targets, weights, steps = examples.targets, examples.weights, examples.steps
        errors = np.square(experts - np.eye(experts.shape[1])[:, targets]).sum(1)
        self._losses *= np.exp(-weights.sum() / MEMORY)
        self._losses += np.nan_to_num(errors) @ weights
        is_turn = np.diff(targets, prepend=self._last[0]) != 0
        # A label that repeats the one before tells as much as time has passed since.
        news = -np.expm1(-np.abs(np.diff(steps, prepend=self._last[1])) / FRESH_FRAMES)
        evidence = np.where(is_turn, 1, np.minimum(news, weights)).astype(np.float32)
        self._evidence += float(evidence.sum())
        self._repeats += float(np.where(is_turn, -2, weights).sum())
        self._last = np.array([targets[-1], steps[-1]])
        turns = np.column_stack([examples.numbers, steps, missed])[is_turn]
        self._turns = np.concatenate([self._turns, turns])[-MEMORY // 2 :]
        return evidence

    def expert_weights(self, has_history: bool = True) -> Numbers:
        """They add up to 1 when one expert leads, and to more while several share the lead."""
        losses = self._losses.copy()
        # In runs, a path scores well by recalling the labels just before, and then fails on the
        # next day's data. The forest's thresholds last better than such labels can show.
        losses[EXPERTS.index("forest")] -= np.clip(self._repeats / FOREST_START, 0, FOREST_START)
        losses = losses if has_history else np.where(NEEDS_HISTORY, np.inf, losses)
        odds = np.exp(-EAGERNESS * (losses - losses.min())) + TINY
        return np.asarray(odds / np.linalg.norm(odds))

    def trust(self) -> float:
        return self._evidence / (self._evidence + DOUBT)

    def misses(self) -> int:
        return int(self._turns[:, 2].sum())

    def find_drift(self) -> bool:
        """True, once, when the model has begun to miss far more than it used to.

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
        self.drift_number = int(numbers[by_label.argmax()])
        self._turns, self._losses = self._turns[:0], 0 * self._losses
        return True

    def state(self) -> Arrays:
        return {
            "losses": self._losses.copy(),
            "evidence": np.array([self._evidence, self._repeats]),
            "track": self._turns.copy(),
            "last": self._last.copy(),
            "drift_number": np.array([self.drift_number]),
        }

    def restore(self, state: Arrays) -> None:
        self._losses = state["losses"].astype(np.float64)
        self._evidence, self._repeats = map(float, state["evidence"])
        self._turns = state.get("track", self._turns).astype(np.int64)  # an export has none...
        self._last = state.get("last", self._last).astype(np.int64)  # ...and nor this
        self.drift_number = int(state["drift_number"][0])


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
