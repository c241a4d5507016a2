"""The accuracy that a gateway served, beside baselines that got the same labels equally late."""

from collections.abc import Sequence
from typing import Any

from edge_runtime.harness.evaluation import Scores
from edge_runtime.harness.faults import Step
from edge_runtime.harness.faults.steps import Waiting
from edge_runtime.harness.live.pairing import Answer


class Tally:
    def __init__(
        self, classes: Sequence[str], every_row_counts: bool = False, answered_only: bool = False
    ) -> None:
        """A row that got no frame is an error if `every_row_counts`, and else is passed over.

        A frame with no answer is an error, unless the scores are for the `answered_only`.
        """
        self.rows = self.frames = self.unanswered = 0
        self._classes = list(classes)
        self._every_row_counts = every_row_counts
        self._answered_only = answered_only
        self._baselines = Scores(classes)
        self._late: Waiting[int] = Waiting()
        # One byte for each scored row, for the model and for each baseline: was it right?
        self._right = {name: bytearray() for name in ("model", *self._baselines.guesses)}

    def add(self, step: Step, answer: Answer | None) -> None:
        self.rows += 1
        self.frames += answer is not None
        truth = step.origin.truth if step.origin else None
        if truth is not None and (answer or self._every_row_counts):
            label = answer.label if answer else None
            self.unanswered += label is None
            if label is not None or not self._answered_only:
                self._right["model"].append(label == truth)
                for name, guess in self._baselines.guesses.items():
                    self._right[name].append(guess == self._classes.index(truth))
        if answer and step.label is not None:
            self._late.put(self._classes.index(step.label), step, step.label_wait)
        for taught in self._late.due(step):
            self._baselines.teach(taught)

    @property
    def scored(self) -> int:
        return len(self._right["model"])

    def accuracy(self, of: str = "model", last: int | None = None) -> float | None:
        """Over all scored rows, or the `last` so many. None until a gateway has answered."""
        right = self._right[of][-last:] if last else self._right[of]
        return right.count(1) / len(right) if right and self.frames else None

    def summary(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "rows_with_frame": self.frames,
            "scored": self.scored,
            "unanswered": self.unanswered,
            "accuracy": self.accuracy(),
            "second_half_accuracy": self.accuracy(last=self.scored - self.scored // 2),
            "baselines": {
                name: {"accuracy": self.accuracy(name)} for name in self._baselines.guesses
            },
        }
