"""How the model has done on labels that it had not learned: the experts' weights, and drift."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Examples, Floats
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.carry_over import carry_over
from edge_runtime.learning.edge.network import EXPERTS, NEEDS_HISTORY

EAGERNESS = 0.5  # log odds of weight lost per unit of squared error
MEMORY = 0.999  # per label
VOTE_START = 10.0  # head starts, in log odds
LINEAR_START = 1.0
TURNS_KEPT = 512
SHORTEST_DRIFT = 16
DRIFT_EVIDENCE = 11.0  # log likelihood; high, because the test runs after every update for years

Counts = NDArray[np.int64]


class TrackRecord:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.drift_number = 0  # labels before this one describe a world that has since changed
        self._losses = np.zeros(len(EXPERTS))
        self._classes = np.zeros(len(spec.classes))  # fading counts of the labels
        self._changes = 0.0  # and of those whose class differs from the one before
        self._last_class = -1
        # A run of one class is one piece of evidence, so only its first label is noted.
        self._turns = np.zeros((0, 3), np.int64)  # its number, its step, whether it was missed

    def note(self, examples: Examples, experts: Floats, blend: Floats) -> None:
        """Score `experts` [EXPERTS, k, b] and their `blend` [k, b] on new labels."""
        targets, weights = examples.targets, examples.weights
        errors = np.square(experts - np.eye(len(blend))[:, targets]).sum(1)
        # Within a run, confidence is cheap: there only wrong answers count.
        errors += self._streakiness() * ((experts.argmax(1) != targets) - errors)
        kept = MEMORY ** weights.sum()
        self._losses = kept * self._losses + np.nan_to_num(errors) @ weights
        turns = targets != np.append(self._last_class, targets[:-1])
        self._classes = kept * self._classes + np.bincount(targets, weights, len(blend))
        self._changes = kept * self._changes + int(turns.sum())
        self._last_class = int(targets[-1])
        noted = np.column_stack([examples.numbers, examples.steps, blend.argmax(0) != targets])[
            turns
        ]
        self._turns = np.concatenate([self._turns, noted])[-TURNS_KEPT:]

    def expert_weights(self) -> tuple[Floats, Floats]:
        """Each expert's weight, with history and without."""
        # When labels come in runs, a flexible expert scores well by recalling the label before,
        # and then fails on the next day's data. The vote cannot, so it starts ahead.
        streakiness = self._streakiness()
        scores = -EAGERNESS * self._losses
        scores[EXPERTS.index("vote")] += VOTE_START * streakiness**2
        scores[EXPERTS.index("linear")] += LINEAR_START * (1 - streakiness)
        return _softmax(scores), _softmax(np.where(NEEDS_HISTORY, -np.inf, scores))

    def find_drift(self) -> bool:
        """True, once, when the model has begun to miss far more than it used to."""
        numbers, steps, missed = self._turns.T
        if len(numbers) < 3 * SHORTEST_DRIFT or _only_corrections(steps, missed):
            return False
        # Split the record at every point: do two miss rates explain it far better than one?
        after = np.arange(1, len(numbers) // 2)
        late, total = missed[::-1].cumsum()[: len(after)], missed.sum()
        gain = (
            _fit(late, after) + _fit(total - late, len(numbers) - after) - _fit(total, len(numbers))
        )
        gain[late / after < total / len(numbers)] = 0
        if gain[SHORTEST_DRIFT - 1 :].max() < DRIFT_EVIDENCE:
            return False
        self.drift_number = int(numbers[-after[gain.argmax()]])
        self._turns, self._losses = self._turns[:0], 0 * self._losses
        return True

    def _streakiness(self) -> float:
        """0 for labels in random order, 1 for labels in long runs."""
        labels = self._classes.sum() + 1e-9
        changes_by_chance = labels - self._classes @ self._classes / labels
        return max(0.0, 1 - self._changes / float(changes_by_chance + 1))

    def state(self) -> Arrays:
        return {
            "losses": self._losses.copy(),
            "classes": self._classes.copy(),
            "changes": np.array([self._changes, self._last_class]),
            "track": self._turns.copy(),
            "drift_number": np.array([self.drift_number]),
        }

    def restore(self, old: ModelSpec, state: Arrays) -> None:
        self._losses = state["losses"].astype(np.float64)
        carry_over("classes", state["classes"], old, self._classes, self._spec)
        self._changes, self._last_class = float(state["changes"][0]), int(state["changes"][1])
        self._turns = state.get("track", self._turns).astype(np.int64)  # an export has none
        self.drift_number = int(state["drift_number"][0])


def _only_corrections(steps: Counts, missed: Counts) -> bool:
    """Nearly all misses, on scattered frames: a person fixing mistakes, not drift."""
    mostly_missed = missed[-5:].all() or missed[-SHORTEST_DRIFT:].mean() > 0.8
    return bool(mostly_missed and np.diff(steps[-5:]).mean() > 4)


def _fit(misses: Counts, labels: Counts | int) -> NDArray[np.float64]:
    """The log likelihood of these misses at their own rate."""
    rate = np.clip(misses / labels, 1e-9, 1 - 1e-9)
    return np.asarray(misses * np.log(rate) + (labels - misses) * np.log1p(-rate))


def _softmax(scores: NDArray[np.float64]) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(), -50))  # smaller floats are slow to multiply
    return np.asarray(odds / odds.sum(), np.float32)
