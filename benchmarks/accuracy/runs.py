"""The streams, and one learner's scores on one of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy import forest, peers
from edge_runtime.config.records import Floats, Prediction
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.evaluation import LearningEvaluation
from edge_runtime.harness.streams import Stream
from edge_runtime.tasks.classify.scores import ClassScores

OURS = "edge"
MEASURES = ("errors", "early_errors", "balanced_accuracy", "log_loss", "calibration_error")


class Case(NamedTuple):
    data: str
    protocol: str
    seeds: int

    @property
    def name(self) -> str:
        return f"{self.data}/{self.protocol}"


UNSEEN = ("air-quality", "beijing", "turbine", "appliances")  # no constant was chosen on these
SENSOR_DATA = ("occupancy", "room-count", "weather", "elec", "ai4i")
_PAPER_SEEDS = {"italy": 20, "german": 20, "svmguide3": 20, "magic04": 5, "a8a": 5}
CASES = (
    *(Case(data, "haphazard", seeds) for data, seeds in _PAPER_SEEDS.items()),
    *(Case(data, "trapezoid", seeds) for data, seeds in _PAPER_SEEDS.items() if data != "italy"),
    *(Case(data, "field", 10) for data in SENSOR_DATA),
    *(Case(data, "dropped", 20) for data in ("italy", "german", "svmguide3")),
    *(Case(data, protocol, 2) for protocol in ("field", "taught") for data in UNSEEN),
    *(Case(data, "taught", 2) for data in ("occupancy", "room-count")),
)


def rivals(case: Case) -> list[str]:
    names = list(peers.PEERS)
    if case.protocol in ("field", "taught"):
        return [*names, *(name + peers.HELD for name in names[2:]), forest.NAME]
    return names + [name + peers.BOTH_ENDS for name in names[2:] if case.protocol == "dropped"]


def predictions(
    stream: Stream, classes: Sequence[str], seed: int, model: str = "hapnet"
) -> Iterator[Prediction]:
    sensors = tuple(f"x{at}" for at in range(stream.readings.shape[1]))
    spec = ModelSpec(
        sensors=sensors, classes=tuple(classes), base=sensors[: stream.base], model=model, seed=seed
    )
    results = LearningEvaluation(spec).run(stream.samples(classes), stream.label_delay)
    return (prediction for _, prediction in results)


def answers(
    learner: str, stream: Stream, classes: Sequence[str], seed: int
) -> Iterator[Floats | None]:
    if learner == OURS:
        return (each.output for each in predictions(stream, classes, seed))
    if learner == forest.NAME:
        return forest.answers(stream, len(classes), seed)
    return peers.answers(learner, stream, len(classes), seed)


def run(case: Case, learner: str, seed: int, folder: Path) -> dict[str, float]:
    classes = datasets.load(case.data, folder)[2]
    stream = datasets.stream(case.data, folder, case.protocol, seed)
    if learner != OURS:
        return score(answers(learner, stream, classes, seed), stream, classes)
    model = "hapnet-pu" if case.protocol == "dropped" else "hapnet"
    given = list(predictions(stream, classes, seed, model))
    alone = score((each.sensors_output for each in given), stream, classes)["errors"]
    return score((each.output for each in given), stream, classes) | {"sensors_alone": alone}


def repeat_gaps(given: Iterable[Floats | None], classes: int) -> Iterator[Floats]:
    """For every learner alike, no answer counts as the one before, and at first as even odds."""
    odds = np.full(classes, 1 / classes, np.float32)
    for answer in given:
        odds = odds if answer is None else answer
        yield odds


def score(
    given: Iterable[Floats | None], stream: Stream, classes: Sequence[str]
) -> dict[str, float]:
    scores, answered = ClassScores(classes), repeat_gaps(given, len(classes))
    # Until a second class has had its first label, and that has arrived, ours will not answer.
    taught = stream.targets[stream.labelled]
    start = np.flatnonzero(stream.labelled)[(taught != taught[0]).argmax()] + stream.label_delay
    early = 0
    for row, (sample, odds) in enumerate(zip(stream.samples(classes), answered, strict=True)):
        scores.add(sample.truth, classes[odds.argmax()], odds)
        early += row <= start and classes[odds.argmax()] != sample.truth
    summary = {**scores.summary(), "early_errors": int(early)}
    return {measure: summary[measure] for measure in MEASURES}
