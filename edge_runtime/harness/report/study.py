"""The figures of a report. The model is trained twice, with the faults and without, at any size."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from tqdm import tqdm

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Prediction, Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.suspects import suspects_of
from edge_runtime.harness.evaluation import Evaluation, LearningEvaluation
from edge_runtime.harness.faults import Scenario
from edge_runtime.harness.faults.steps import Length
from edge_runtime.harness.faults.virtual import Receiver, steps_of
from edge_runtime.harness.report.catches import Catches
from edge_runtime.harness.report.probes import Probes
from edge_runtime.harness.report.strikes import ObservedScenario, describe_scenario
from edge_runtime.harness.report.timeline import Timeline

Observer = Callable[[Sample, Prediction], object]


class Run(NamedTuple):
    scores: dict[str, Any]
    slices: list[dict[str, Any]]
    errors: bytearray  # 1 for each row that was answered wrongly
    catches: Catches


@dataclass(frozen=True)
class Study:
    spec: ModelSpec
    sensors: Sequence[SensorConfig]
    samples: Callable[[], Iterable[Sample]]  # gives the same rows each time
    label_delay: Length = 0
    trained: Callable[[], Evaluation] | None = None  # in place of a model that learns as it goes

    def report(self, scenario: Scenario, observe: Observer | None = None) -> dict[str, Any]:
        """The scores under the faults at the top level, with the rest of the report beside them."""
        scenario = ObservedScenario(scenario.faults, scenario.seed, self.label_delay)
        scenario.apply((), [sensor.name for sensor in self.sensors])  # a wrong name stops here
        counts = Counter(sample.truth is not None for sample in self.samples())
        if not counts[True]:
            raise InputError("no row has a label, so there is nothing to score. Check --label.")
        if len(self.spec.classes) < 2:
            raise InputError("it takes two classes to tell apart. Check --label.")
        probes = Probes(self.sensors, counts[True], scenario.seed)
        if scenario.faults:
            healthy = self._run(Scenario(), counts.total(), probes, None)
            faulty = self._run(scenario, counts.total(), None, observe, healthy.errors)
        else:
            healthy = faulty = self._run(scenario, counts.total(), probes, observe)
        return {
            **faulty.scores,
            "model": self.spec.model,
            "preset": self.spec.preset,
            "scenario": describe_scenario(scenario),
            "without_faults": healthy.scores,
            **faulty.catches.summary(),
            "what_if": probes.summary(),
            "timeline": [
                {**part, "without_faults": reference["accuracy"]}
                for part, reference in zip(faulty.slices, healthy.slices, strict=True)
            ],
        }

    def _run(
        self,
        scenario: Scenario,
        rows: int,
        probes: Probes | None,
        observe: Observer | None,
        healthy_errors: Sequence[int] = (),
    ) -> Run:
        # With every row labelled, the last label would hide what the faults do.
        start = self.trained or partial(LearningEvaluation, self.spec, sensors_alone=True)
        classes, evaluation = self.spec.classes, start()
        receiver, timeline = Receiver(self.sensors), Timeline(rows, len(self.sensors))
        scores, engine = evaluation.scores, evaluation.engine
        steps = scenario.apply(
            steps_of(self.samples(), self.sensors, self.label_delay),
            [sensor.name for sensor in self.sensors],
            classes,
        )
        errors, catches = bytearray(), Catches()
        names = replace(engine.config, sensors=tuple(self.sensors))
        title = "with faults" if scenario.faults else "without faults"
        for step in tqdm(steps, title, rows, leave=False, unit=" rows", disable=None):
            assert step.origin
            sample = step.origin._replace(label=step.label)
            missing = len(self.sensors) - len(step.messages)
            if scenario.faults:  # a healthy row would come out of the decoder as it went in
                sample = sample._replace(snapshot=receiver.receive(step))
                missing = len(receiver.builder.missing)
            prediction = evaluation.predict(sample)
            errors.append(sample.truth not in (None, prediction.answer))
            more = errors[-1] - healthy_errors[step.frame] if healthy_errors else 0
            catches.add(step, suspects_of(names, prediction.frame.assessment), more)
            if probes and sample.truth is not None:
                probes.offer(
                    engine, prediction.frame.inputs, sample.truth, scores.guesses["majority"]
                )
            if observe:
                observe(sample, prediction)
            timeline.add(step, missing, scores)
            evaluation.teach(step, prediction)
        available = sum(part["available"] * part["rows"] for part in timeline.slices) / rows
        rejected = sum(sensor.rejected for sensor in receiver.builder.sensors)
        totals = {**scores.summary(), "available": available, "rejected_payloads": rejected}
        return Run(totals, timeline.slices, errors, catches)
