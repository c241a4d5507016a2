"""How good numbers were answered. `train`, `evaluate` and `simulate` all count here."""

import math
from typing import Any

from edge_runtime.config.records import Floats, Target
from edge_runtime.tasks.task import Guesses


class NumberScores:
    """No answer counts as the one before. Rows from before the first answer are not scored."""

    def __init__(self) -> None:
        self.guesses: Guesses = {"mean": None, "last_label": None}
        self._rows = self._scored = self._unanswered = self._labels = self._ranges = self._held = 0
        self._error = self._square = self._bias = self._width = 0.0
        self._baselines = dict.fromkeys(self.guesses, 0.0)
        self._answer: Target | None = None

    def teach(self, label: Target) -> None:
        self._labels += 1
        mean = float(self.guesses["mean"] or 0)
        self.guesses = {"mean": mean + (float(label) - mean) / self._labels, "last_label": label}

    def add(
        self,
        truth: Target | None,
        answer: Target | None,
        output: Floats | None = None,
        guesses: Guesses | None = None,
    ) -> None:
        self._rows += 1
        self._answer = self._answer if answer is None else answer
        self._unanswered += truth is not None and answer is None
        if truth is None or self._answer is None:
            return
        number = float(truth)
        miss = float(self._answer) - number
        self._scored += 1
        self._error, self._bias = self._error + abs(miss), self._bias + miss
        self._square += miss * miss
        for name, guess in (guesses or self.guesses).items():
            self._baselines[name] += math.nan if guess is None else abs(float(guess) - number)
        if output is not None:
            _, low, high = output.tolist()
            self._ranges += 1
            self._held += low <= number <= high
            self._width += high - low

    def summary(self) -> dict[str, Any]:
        scored, square = self._scored, _mean(self._square, self._scored)
        return {
            "rows": self._rows,
            "scored": scored,
            "unanswered": self._unanswered,
            "mean_absolute_error": _mean(self._error, scored),
            "root_mean_square_error": square and math.sqrt(square),
            "bias": _mean(self._bias, scored),
            "coverage": _mean(self._held, self._ranges),
            "range_width": _mean(self._width, self._ranges),
            "baselines": {
                name: {"mean_absolute_error": _mean(total, scored)}
                for name, total in self._baselines.items()
            },
        }


def _mean(total: float, count: int) -> float | None:
    return total / count if count and not math.isnan(total) else None
