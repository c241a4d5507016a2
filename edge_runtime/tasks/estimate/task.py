"""Estimation: a target is a number, and the network gives a value and the ends of its 90% range."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Floats, Frame, Prediction, Rejected, Target, as_reading
from edge_runtime.config.settings import ModelConfig, SensorConfig
from edge_runtime.config.spec import LARGEST_LABEL, ModelSpec
from edge_runtime.sensing.decoder import text_reader
from edge_runtime.tasks.estimate.deadband import Deadband
from edge_runtime.tasks.estimate.last_reference import LastReference
from edge_runtime.tasks.estimate.quality import measure_quality
from edge_runtime.tasks.estimate.scores import NumberScores
from edge_runtime.tasks.task import Outcome

TAUGHT = "a number"
COVERAGE = 0.9


class EstimateNumber:
    has_network, fills_gaps, output_name = True, True, "estimate"
    outputs = 3

    def __init__(self, bounds: Sequence[float] = ()) -> None:
        least, greatest = bounds or (-math.inf, math.inf)
        self._least, self._greatest = max(least, -LARGEST_LABEL), min(greatest, LARGEST_LABEL)
        self._is_bounded = bool(bounds)
        self._read = text_reader(SensorConfig(name="label", format="bare"))

    def predict_unaided(self, frame: Frame) -> Prediction | None:
        return None

    def read_target(self, text: str) -> float:
        number = self._read(text)
        if not isinstance(number, float):
            why = number.reason if isinstance(number, Rejected) else f"{text!r:.60} is not a number"
            raise LabelRefused("not_a_number", f"{why.partition(';')[0].rstrip('.')}.")
        if self.encode(number) is None:
            bounds = f"{self._least:g} to {self._greatest:g}"
            raise LabelRefused("out_of_range", f"{number:g} is outside the range, {bounds}.")
        return number

    def encode(self, target: Target | None) -> float | None:
        is_number = isinstance(target, float | int) and self._least <= target <= self._greatest
        return float(target) if is_number and target is not None else None

    def kind_of(self, number: float) -> str:
        return TAUGHT

    def decode(self, number: float) -> float:
        return float(number)

    def answer(self, output: Floats) -> float | None:
        value, low, high = output.tolist()
        return as_reading(value) if math.isfinite(value + low + high) else None

    def confidence(self, output: Floats, answer: Target) -> float:
        return COVERAGE

    def influence(self, output: Floats, without: Floats) -> float:
        return float(f"{output[0] - without[0]:.4g}")

    def score(self, output: Floats) -> Floats:
        return output[..., :1]

    def rescore(self, output: Floats, score: Floats, doubt: float) -> Floats:
        return np.asarray(score + doubt * (output - output[..., :1]), np.float32)

    def describe(self, prediction: Prediction) -> dict[str, Any]:
        ends = (
            [None] * 3 if prediction.output is None else map(as_reading, prediction.output.tolist())
        )
        fields = dict(zip(("value", "low", "high"), ends, strict=True))
        if prediction.overruled is not None:
            fields["sensors_say"] = self.answer(prediction.overruled)
        return fields

    def align(self, learned: ModelSpec) -> Callable[[Floats], Floats] | None:
        return self._within_bounds if self._is_bounded else None

    def exchanged_targets(
        self, learned: ModelSpec, taught: Collection[Target]
    ) -> tuple[list[str], list[str]]:
        return [], []

    def lack(self, taught: Collection[Target]) -> str | None:
        return (
            None if TAUGHT in taught else "nothing has been learned yet: send a number as a label"
        )

    def state_tracker(self, config: ModelConfig, state: Target | None = None) -> Deadband:
        return Deadband(config.debounce, self.encode(state))

    def recent_label(self) -> LastReference:
        return LastReference(self._within_bounds)

    def scores(self) -> NumberScores:
        return NumberScores()

    def quality(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        return measure_quality(
            [each for each in outcomes if not any(isinstance(x, str) for x in each)]
        )

    def _within_bounds(self, output: Floats) -> Floats:
        return np.minimum(np.maximum(output, np.float32(self._least)), np.float32(self._greatest))
