"""A watch model over a stream of samples, with or without faults. No torch."""

from collections.abc import Iterable, Iterator
from typing import Any

from edge_runtime.config.records import Assessment, Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.suspects import suspects_of
from edge_runtime.harness.faults import Scenario
from edge_runtime.harness.faults.virtual import Receiver, steps_of
from edge_runtime.harness.report.catches import WRONG_VALUES, Catches, describe_run
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.tasks.watch.faults import is_fault
from edge_runtime.tasks.watch.scores import AlarmScores


class WatchEvaluation:
    """A row is faulty if its label says so, or if the scenario has made a reading wrong."""

    def __init__(self, config: ModelConfig, model: SensorModel, scenario: Scenario) -> None:
        self._config, self._model, self._scenario = config, model, scenario
        self._scores, self._catches = AlarmScores(), Catches()
        self._receiver = Receiver(config.sensors)
        self._rows = self._warm_up_rows = 0
        self._named: dict[str, int] = {}

    def run(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Assessment]]:
        if not self._scenario.faults:
            yield from ((sample, self._assess(sample, False)) for sample in samples)
            return
        sensors = self._config.sensors
        for step in self._scenario.apply(steps_of(samples, sensors), [s.name for s in sensors]):
            assert step.origin
            sample = step.origin._replace(snapshot=self._receiver.receive(step))
            assessment = self._assess(sample, any(k in WRONG_VALUES for k in step.faults.values()))
            self._catches.add(step, suspects_of(self._config, assessment))
            yield sample, assessment

    def summary(self) -> dict[str, Any]:
        return {
            "task": "watch",
            "rows": self._rows,
            "warm_up_rows": self._warm_up_rows,
            "warm_up": self._model.warm_up.progress,
            **self._scores.summary(),
            "suspects": dict(sorted(self._named.items(), key=lambda item: -item[1])),
            **self._catches.summary(),
            **describe_run(self._scenario, self._receiver),
        }

    def _assess(self, sample: Sample, is_struck: bool) -> Assessment:
        assessment = self._model.step(sample.snapshot)
        self._rows += 1
        if assessment.warm_up < 1:
            self._warm_up_rows += 1
        else:
            is_known = sample.truth is not None or bool(self._scenario.faults)
            faulty = (is_struck or bool(is_fault(sample.truth))) if is_known else None
            self._scores.add(faulty, assessment.is_alarm)
        for name in suspects_of(self._config, assessment) if assessment.is_alarm else ():
            self._named[name] = self._named.get(name, 0) + 1
        return assessment
