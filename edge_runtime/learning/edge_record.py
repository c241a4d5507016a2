"""How the model has done on labels that it had not yet learned: whom to trust, and drift."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Examples, Floats
from edge_runtime.models.edge import NEEDS_HISTORY, OPINIONS

EAGERNESS = 0.5  # log odds of trust lost per unit of squared error
MEMORY = 0.999  # per label
HEAD_START = 8.0
TURNS_KEPT = 512
DRIFT_WINDOWS = (16, 32, 64, 128)
DRIFT_SIGMAS = 4.0  # the test runs after every update, for years
CORRECTIONS = 8  # this many misses in a row, on scattered frames, is a person fixing mistakes


class TrackRecord:
    def __init__(self) -> None:
        self.drift_id = 0  # frames before this one describe a world that has since changed
        self._losses = np.zeros(len(OPINIONS))
        self._tally = np.array([0.0, 0.0, -1.0])  # labels, changes of class, the last class
        # A run of one class is one piece of evidence, so only its first label is noted.
        self._turns = np.zeros((0, 2), np.int64)  # frame id, whether the model missed it

    def note(self, examples: Examples, opinions: Floats, blend: Floats) -> None:
        """Score `opinions` [OPINIONS, k, b] and their `blend` [k, b] on new labels."""
        targets, weights = examples.targets, examples.weights
        errors = np.square(opinions - np.eye(len(blend))[:, targets]).sum(1)
        kept = MEMORY ** weights.sum()
        self._losses = kept * self._losses + np.nan_to_num(errors) @ weights
        turns = targets != np.append(self._tally[2], targets[:-1])
        self._tally = np.append(kept * self._tally[:2] + [weights.sum(), turns.sum()], targets[-1])
        noted = np.column_stack([examples.ids, blend.argmax(0) != targets])[turns]
        self._turns = np.concatenate([self._turns, noted])[-TURNS_KEPT:]

    def trust(self, shares: NDArray[np.float64]) -> tuple[Floats, Floats]:
        """Each opinion's weight, with history and without, given the classes' `shares`."""
        labels, turns, _ = self._tally
        # When labels come in runs, a flexible opinion scores well by recalling the label before,
        # and then fails on the next day's weather. The vote cannot, so it starts ahead.
        streakiness = max(0.0, 1 - turns / (labels * (1 - shares @ shares) + 1))
        scores = -EAGERNESS * self._losses
        scores[OPINIONS.index("vote")] += HEAD_START * streakiness**2
        return _softmax(scores), _softmax(np.where(NEEDS_HISTORY, -np.inf, scores))

    def find_drift(self) -> bool:
        """True, once, when the model has begun to miss far more than it used to."""
        ids, missed = self._turns.T
        last = slice(-CORRECTIONS, None)
        if len(ids) < 3 * DRIFT_WINDOWS[0]:
            return False
        if missed[last].all() and np.median(np.diff(ids[last])) > 3:
            return False
        variance = missed.var() + 0.01
        sigmas, window = max(
            (
                (missed[-size:].mean() - missed[:-size].mean())
                / np.sqrt(variance / size + variance / (len(ids) - size)),
                size,
            )
            for size in DRIFT_WINDOWS
            if 2 * size <= len(ids)
        )
        if sigmas < DRIFT_SIGMAS:
            return False
        self.drift_id = int(ids[-window])
        self._turns, self._losses = self._turns[:0], 0 * self._losses
        return True

    def state(self) -> Arrays:
        return {
            "losses": self._losses.copy(),
            "tally": self._tally.copy(),
            "turns": self._turns.copy(),
            "drift_id": np.array([self.drift_id]),
        }

    def restore(self, state: Arrays) -> None:
        self._losses = state["losses"].astype(np.float64)
        self._tally = state["tally"].astype(np.float64)
        self._turns = state["turns"].astype(np.int64)
        self.drift_id = int(state["drift_id"][0])


def _softmax(scores: NDArray[np.float64]) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(), -50))  # smaller floats are slow to multiply
    return np.asarray(odds / odds.sum(), np.float32)
