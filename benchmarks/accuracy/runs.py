"""The streams, and one learner's scores on one of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy import peers
from edge_runtime.config.records import Floats
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.evaluation import Evaluation
from edge_runtime.harness.streams import Stream
from edge_runtime.tasks.classify.scores import ClassScores

OURS = "edge"
MEASURES = ("errors", "unanswered", "balanced_accuracy", "log_loss", "calibration_error")


class Case(NamedTuple):
    data: str
    protocol: str
    seeds: int
    limit: int  # errors to stay under
    aim: int

    @property
    def name(self) -> str:
        return f"{self.data}/{self.protocol}"


CASES = (
    Case("italy", "haphazard", 20, 52, 44),
    Case("german", "haphazard", 20, 261, 252),
    Case("svmguide3", "haphazard", 20, 260, 237),
    Case("magic04", "haphazard", 5, 3450, 3200),
    Case("a8a", "haphazard", 5, 5400, 5280),
    Case("german", "trapezoid", 20, 258, 250),
    Case("svmguide3", "trapezoid", 20, 262, 245),
    Case("magic04", "trapezoid", 5, 4100, 3900),
    Case("a8a", "trapezoid", 5, 5829, 5750),
    Case("occupancy", "field", 10, 942, 700),
    Case("room-count", "field", 10, 1103, 850),
    Case("weather", "field", 10, 5050, 4700),
    Case("elec", "field", 10, 8500, 6500),
    Case("ai4i", "field", 10, 345, 310),
    Case("italy", "dropped", 20, 90, 60),
    Case("german", "dropped", 20, 301, 280),
    Case("svmguide3", "dropped", 20, 285, 270),
)


def rivals(case: Case) -> list[str]:
    names = list(peers.PEERS)
    extra = {"field": peers.HELD, "dropped": peers.BOTH_ENDS}.get(case.protocol)
    return names + [name + extra for name in names[2:] if extra]


def answers(
    learner: str, stream: Stream, classes: Sequence[str], seed: int, model: str = "hapnet"
) -> Iterator[Floats | None]:
    if learner != OURS:
        return peers.answers(learner, stream, len(classes), seed)
    sensors = tuple(f"x{at}" for at in range(stream.readings.shape[1]))
    spec = ModelSpec(
        sensors=sensors, classes=tuple(classes), base=sensors[: stream.base], model=model, seed=seed
    )
    results = Evaluation(spec).run(stream.samples(classes), stream.label_delay)
    return (prediction.output for _, prediction in results)


def run(case: Case, learner: str, seed: int, folder: Path) -> dict[str, float]:
    classes = datasets.load(case.data, folder)[2]
    stream = datasets.stream(case.data, folder, case.protocol, seed)
    model = "hapnet-pu" if case.protocol == "dropped" else "hapnet"
    return score(answers(learner, stream, classes, seed, model), stream, classes)


def score(
    given: Iterable[Floats | None], stream: Stream, classes: Sequence[str]
) -> dict[str, float]:
    """For every learner alike, no answer counts as the first class, at even odds."""
    scores, unanswered = ClassScores(classes), 0
    even = np.full(len(classes), 1 / len(classes), np.float32)
    for sample, answer in zip(stream.samples(classes), given, strict=True):
        unanswered += answer is None
        odds = even if answer is None else answer
        scores.add(sample.truth, classes[odds.argmax()], odds)
    summary = {**scores.summary(), "unanswered": unanswered}
    return {measure: summary[measure] for measure in MEASURES}
