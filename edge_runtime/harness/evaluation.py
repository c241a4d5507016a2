"""Predict, then learn, over a stream of samples whose labels may be late."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from edge_runtime.config.records import Prediction, Sample, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.served import ServedModel
from edge_runtime.harness.faults.steps import Step, Waiting
from edge_runtime.sensing.sensor_model.model import SensorModel


class Evaluation(ABC):
    """The baselines in `scores` are taught the same labels as the model, equally late."""

    def __init__(self, engine: ModelEngine) -> None:
        self.engine, self.scores = engine, engine.task.scores()
        self._sensors_scores = engine.task.scores()
        self._unfamiliar = 0
        self._late: Waiting[tuple[Prediction, Target, float]] = Waiting()

    def run(
        self, samples: Iterable[Sample], label_delay: int = 0
    ) -> Iterator[tuple[Sample, Prediction]]:
        """Row i's label is learned once row i + `label_delay` has been predicted."""
        for row, sample in enumerate(samples):
            prediction = self.predict(sample)
            yield sample, prediction
            self.teach(Step(row, 0.0, [], sample.label, label_delay, sample), prediction)

    def predict(self, sample: Sample) -> Prediction:
        prediction = self._answer(sample)
        self.scores.add(sample.truth, prediction.answer, prediction.output)
        self._sensors_scores.add(sample.truth, self.engine.sensors_answer(prediction))
        self._unfamiliar += prediction.is_unfamiliar
        return prediction

    def teach(self, step: Step, prediction: Prediction) -> None:
        """Hold back this step's label for its wait, and learn those whose wait is over."""
        if step.label is not None:
            weight = step.origin.weight if step.origin else 1.0
            self._late.put((prediction, step.label, weight), step, step.label_wait)
        for earlier, label, weight in self._late.due(step):
            self._learn(earlier, label, weight)
            self.scores.teach(label)

    def summary(self) -> dict[str, Any]:
        own = self._sensors_scores.summary()
        alone = own["accuracy" if self.engine.spec.classes else "mean_absolute_error"]
        return {**self.scores.summary(), "sensors_alone": alone, "unfamiliar": self._unfamiliar}

    @abstractmethod
    def _answer(self, sample: Sample) -> Prediction: ...

    @abstractmethod
    def _learn(self, prediction: Prediction, label: Target, weight: float) -> None: ...


class LearningEvaluation(Evaluation):
    """It starts untrained. With `sensors_alone`, a recent label is no evidence."""

    def __init__(self, spec: ModelSpec, sensors_alone: bool = False) -> None:
        from edge_runtime.learning.online import OnlineModel  # loads torch

        self.model, self._sensors_alone = OnlineModel(spec), sensors_alone
        super().__init__(self.model.engine)

    def _answer(self, sample: Sample) -> Prediction:
        return self.model.predict(sample.snapshot)

    def _learn(self, prediction: Prediction, label: Target, weight: float) -> None:
        if self._sensors_alone:
            self.model.learn(prediction.frame, label, weight)
        else:
            self.model.teach(prediction, label, weight)


class TrainedEvaluation(Evaluation):
    """A model that learns nothing more, with the state that a gateway would publish."""

    def __init__(self, config: ModelConfig, model: ServedModel, sensor_model: SensorModel) -> None:
        super().__init__(ModelEngine(config))
        self.engine.serve(model)
        if config.spec.has_sensor_model:
            self.engine.sensor_model = sensor_model
        self._now, self._events = 0.0, 0

    def summary(self) -> dict[str, Any]:
        return {**super().summary(), "state_changes": self._events}

    def _answer(self, sample: Sample) -> Prediction:
        self._now += sample.snapshot.seconds
        prediction = self.engine.predict(self.engine.frame(sample.snapshot))
        has_evidence = prediction.answer is not None
        changes = self.engine.settle(prediction, has_evidence, self._now)
        self._events += sum(change.is_event or not self.engine.spec.classes for change in changes)
        return prediction

    def _learn(self, prediction: Prediction, label: Target, weight: float) -> None:
        pass
