"""How good classes were answered. Live quality, `evaluate` and `simulate` all count here."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Floats, Target
from edge_runtime.tasks.task import Guesses

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-7  # keeps one confident mistake's loss finite


class ClassScores:
    """No answer is an error, with even odds."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.guesses: Guesses = {"majority": None, "last_label": None}
        self._rows = 0
        self._index: dict[Target | None, int] = {name: at for at, name in enumerate(classes)}
        k = len(classes)
        self._confusion = [[0] * (k + 1) for _ in range(k)]  # the last column is "no answer"
        self._loss = 0.0
        self._overconfidence = [0.0] * CALIBRATION_BINS
        self._taught: Counter[Target | None] = Counter()
        self._guessed_right = dict.fromkeys(self.guesses, 0)

    def teach(self, label: Target) -> None:
        self._taught[label] += 1
        majority = self.guesses["majority"]
        if self._taught[label] > self._taught[majority]:
            majority = label
        self.guesses = {"majority": majority, "last_label": label}

    def add(
        self,
        truth: Target | None,
        answer: Target | None,
        output: Floats | None = None,
        guesses: Guesses | None = None,
    ) -> None:
        self._rows += 1
        if truth is None:
            return
        for name, guess in (guesses or self.guesses).items():
            self._guessed_right[name] += guess == truth
        actual, claimed = self._index[truth], self._index.get(answer, -1)
        self._confusion[actual][claimed] += 1
        if output is None:
            self._loss += math.log(len(self._index))
            return
        self._loss -= math.log(max(float(output[actual]), LEAST_PROBABILITY))
        confidence = float(output[claimed])
        bin_index = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        self._overconfidence[bin_index] += confidence - (claimed == actual)

    def summary(self) -> dict[str, Any]:
        confusion = np.array(self._confusion, int).reshape(len(self._index), len(self._index) + 1)
        right, actual = confusion.diagonal(), confusion.sum(1)
        claimed, seen = confusion.sum(0)[:-1], actual > 0
        scored, unanswered = int(actual.sum()), int(confusion[:, -1].sum())
        recalls = right[seen] / actual[seen]
        f1 = 2 * right[seen] / (actual + claimed)[seen]
        miscalibration = sum(map(abs, self._overconfidence))
        classes = self._index.items()
        return {
            "rows": self._rows,
            "scored": scored,
            "errors": scored - int(right.sum()),
            "unanswered": unanswered,
            "accuracy": _share(right.sum(), scored),
            "balanced_accuracy": _share(recalls.sum(), len(recalls)),
            "macro_f1": _share(f1.sum(), len(f1)),
            "log_loss": _share(self._loss, scored),
            "calibration_error": _share(miscalibration, scored - unanswered),
            "recall": {name: _share(right[at], actual[at]) for name, at in classes},
            "precision": {name: _share(right[at], claimed[at]) for name, at in classes},
            "baselines": {
                name: {"errors": scored - count, "accuracy": _share(count, scored)}
                for name, count in self._guessed_right.items()
            },
        }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
