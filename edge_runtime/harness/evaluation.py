"""Predict-then-learn over a stream of samples, and its scores."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Frame, Prediction, Sample
from edge_runtime.config.spec import ModelSpec

CALIBRATION_BINS = 10
LEAST_PROBABILITY = 1e-7  # keeps one confident mistake's loss finite


def evaluate(
    samples: Iterable[Sample], spec: ModelSpec, label_delay: int = 0
) -> Iterator[tuple[Sample, Prediction]]:
    """Row i's label is learned once row i + `label_delay` has been predicted."""
    from edge_runtime.learning.online import OnlineModel  # loads torch

    model = OnlineModel(spec)
    index = {name: at for at, name in enumerate(spec.classes)}
    late: deque[tuple[int, Frame, int]] = deque()
    for row, sample in enumerate(samples):
        prediction = model.predict(sample.snapshot)
        yield sample, prediction
        if sample.label is not None:
            late.append((row + label_delay, prediction.frame, index[sample.label]))
        if late and late[0][0] == row:
            model.learn(*late.popleft()[1:])


class Scores:
    """Totals over the samples that have a truth. No answer is an error, with even odds.

    The baselines are taught the same labels as the model, equally late.
    """

    def __init__(self, classes: Sequence[str], label_delay: int = 0) -> None:
        self.classes = tuple(classes)
        self.rows = 0
        self._index = {name: at for at, name in enumerate(classes)}
        k = len(self.classes)
        self._confusion = [[0] * (k + 1) for _ in range(k)]  # the last column is "no answer"
        self._loss = 0.0
        self._overconfidence = [0.0] * CALIBRATION_BINS
        self._label_delay = label_delay
        self._late: deque[tuple[int, int]] = deque()
        self._taught = [0] * k
        self.guesses: dict[str, int | None] = {"majority": None, "last_label": None}
        self._guessed_right = dict.fromkeys(self.guesses, 0)

    def add(self, sample: Sample, prediction: Prediction) -> None:
        if sample.truth is not None:
            self._score(self._index[sample.truth], prediction)
        if sample.label is not None:
            self._late.append((self.rows + self._label_delay, self._index[sample.label]))
        if self._late and self._late[0][0] == self.rows:
            self.teach(self._late.popleft()[1])
        self.rows += 1

    def summary(self) -> dict[str, Any]:
        confusion = np.array(self._confusion)
        right, actual = confusion.diagonal(), confusion.sum(1)
        claimed, seen = confusion.sum(0)[:-1], actual > 0
        scored, unanswered = int(actual.sum()), int(confusion[:, -1].sum())
        recalls = right[seen] / actual[seen]
        f1 = 2 * right[seen] / (actual + claimed)[seen]
        miscalibration = sum(map(abs, self._overconfidence))
        return {
            "rows": self.rows,
            "scored": scored,
            "errors": scored - int(right.sum()),
            "unanswered": unanswered,
            "accuracy": _share(right.sum(), scored),
            "balanced_accuracy": _share(recalls.sum(), len(recalls)),
            "macro_f1": _share(f1.sum(), len(f1)),
            "log_loss": _share(self._loss, scored),
            "calibration_error": _share(miscalibration, scored - unanswered),
            "recall": {name: _share(right[at], actual[at]) for name, at in self._index.items()},
            "baselines": {
                name: {"errors": scored - count, "accuracy": _share(count, scored)}
                for name, count in self._guessed_right.items()
            },
        }

    def _score(self, truth: int, prediction: Prediction) -> None:
        for name, guess in self.guesses.items():
            self._guessed_right[name] += guess == truth
        label, probabilities = prediction.label, prediction.probabilities
        if label is None or probabilities is None:
            self._confusion[truth][-1] += 1
            self._loss += math.log(len(self.classes))
            return
        self._confusion[truth][label] += 1
        self._loss -= math.log(max(float(probabilities[truth]), LEAST_PROBABILITY))
        confidence = float(probabilities[label])
        bin_index = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        self._overconfidence[bin_index] += confidence - (label == truth)

    def teach(self, label: int) -> None:
        self._taught[label] += 1
        majority = self.guesses["majority"]
        if majority is None or self._taught[label] > self._taught[majority]:
            majority = label
        self.guesses = {"majority": majority, "last_label": label}


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
