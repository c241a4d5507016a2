"""Predict, then learn, over a stream of samples whose labels may be late."""

from collections.abc import Iterable, Iterator

from edge_runtime.config.records import Frame, Prediction, Sample, Target
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.faults.steps import Step, Waiting


class Evaluation:
    """The baselines in `scores` are taught the same labels as the model, equally late."""

    def __init__(self, spec: ModelSpec) -> None:
        from edge_runtime.learning.online import OnlineModel  # loads torch

        self.model = OnlineModel(spec)
        self.scores = self.model.engine.task.scores()
        self._late: Waiting[tuple[Frame, Target, float]] = Waiting()

    def run(
        self, samples: Iterable[Sample], label_delay: int = 0
    ) -> Iterator[tuple[Sample, Prediction]]:
        """Row i's label is learned once row i + `label_delay` has been predicted."""
        for row, sample in enumerate(samples):
            prediction = self.predict(sample)
            yield sample, prediction
            self.teach(Step(row, 0.0, [], sample.label, label_delay, sample), prediction.frame)

    def predict(self, sample: Sample) -> Prediction:
        prediction = self.model.predict(sample.snapshot)
        self.scores.add(sample.truth, prediction.answer, prediction.output)
        return prediction

    def teach(self, step: Step, frame: Frame) -> None:
        """Hold back this step's label for its wait, and learn those whose wait is over."""
        if step.label is not None:
            weight = step.origin.weight if step.origin else 1.0
            self._late.put((frame, step.label, weight), step, step.label_wait)
        for earlier, label, weight in self._late.due(step):
            self.model.learn(earlier, label, weight)
            self.scores.teach(label)
