"""The accuracy that a gateway served, beside baselines that got the same labels equally late."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Target
from edge_runtime.harness.faults import Step
from edge_runtime.harness.live.pairing import Answer
from edge_runtime.tasks.classify.scores import ClassScores
from edge_runtime.tasks.estimate.scores import NumberScores
from edge_runtime.tasks.task import Guesses
from edge_runtime.tasks.watch.faults import is_fault
from edge_runtime.tasks.watch.scores import AlarmScores
from edge_runtime.tasks.watch.task import ALARM, LEARNING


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
        self._baselines = ClassScores(classes)
        self._scored: list[tuple[Target, Target | None, Guesses]] = []

    def teach(self, label: Target) -> None:
        """Call this as each label is sent."""
        if label in self._classes:
            self._baselines.teach(label)

    def add(self, step: Step, answer: Answer | None) -> None:
        self.rows += 1
        self.frames += answer is not None
        truth = step.origin.truth if step.origin else None
        if truth is not None and (answer or self._every_row_counts):
            given = answer.label if answer else None
            self.unanswered += given is None
            if given is not None or not self._answered_only:
                self._scored.append((truth, given, self._baselines.guesses))

    def accuracies(self, last: int = 0) -> dict[str, float | None]:
        """The model's and each baseline's, over all scored rows or the `last` so many."""
        scores = ClassScores(self._classes)
        for truth, given, guesses in self._scored[-last:] if self.frames else ():
            scores.add(truth, given, guesses=guesses)
        summary = scores.summary()
        baselines = {name: each["accuracy"] for name, each in summary["baselines"].items()}
        return {"model": summary["accuracy"], **baselines}

    def summary(self) -> dict[str, Any]:
        scored, accuracies = len(self._scored), self.accuracies()
        return {
            "rows": self.rows,
            "rows_with_frame": self.frames,
            "scored": scored,
            "unanswered": self.unanswered,
            "accuracy": accuracies.pop("model"),
            "second_half_accuracy": self.accuracies(scored - scored // 2)["model"],
            "baselines": {name: {"accuracy": share} for name, share in accuracies.items()},
        }


class AlarmTally(Tally):
    """For a watch model."""

    def __init__(self) -> None:
        super().__init__(())
        self._alarms, self._learning = AlarmScores(), 0

    def add(self, step: Step, answer: Answer | None) -> None:
        self.rows += 1
        self.frames += answer is not None
        if answer and answer.label == LEARNING:
            self._learning += 1
        elif answer and answer.label:
            self._alarms.add(
                is_fault(step.origin.truth if step.origin else None), answer.label == ALARM
            )

    def summary(self) -> dict[str, Any]:
        counts = {"rows": self.rows, "rows_with_frame": self.frames, "warm_up_rows": self._learning}
        return {**counts, **self._alarms.summary(), "accuracy": None}


class NumberTally(Tally):
    """For a model that estimates a number."""

    def __init__(self) -> None:
        super().__init__(())
        self._scores = NumberScores()

    def teach(self, label: Target) -> None:
        self._scores.teach(label)

    def add(self, step: Step, answer: Answer | None) -> None:
        self.rows += 1
        if answer:
            self.frames += 1
            output = (
                None if answer.label is None else np.array([answer.label, answer.low, answer.high])
            )
            self._scores.add(step.origin.truth if step.origin else None, answer.label, output)

    def summary(self) -> dict[str, Any]:
        counts = {"rows": self.rows, "rows_with_frame": self.frames}
        return {**self._scores.summary(), **counts, "accuracy": None}
