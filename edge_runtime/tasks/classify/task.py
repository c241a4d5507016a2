"""Classification: a target is a class's name, and the network gives each class a probability."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from edge_runtime.config.errors import LabelRefused, suggest
from edge_runtime.config.layout import Rearrange
from edge_runtime.config.records import Floats, Frame, Prediction, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.tasks.classify.debounce import Debouncer
from edge_runtime.tasks.classify.last_label import LastLabel
from edge_runtime.tasks.classify.quality import measure_quality
from edge_runtime.tasks.classify.scores import ClassScores
from edge_runtime.tasks.task import Outcome

MOST_NAMED = 5
LEAST_ODDS = 0.02  # in a score, so that other evidence can overrule a sure answer


class Classify:
    has_network, fills_gaps, output_name = True, False, "probabilities"

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = tuple(classes)
        self._index: dict[Target | None, int] = {name: at for at, name in enumerate(classes)}
        self._folded = {name.casefold(): name for name in classes}

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def predict_unaided(self, frame: Frame) -> Prediction | None:
        return None

    def read_target(self, text: str) -> str:
        folded = text.strip().casefold()
        for spelling in (folded, folded.strip('"'), folded.removesuffix(".0")):
            if spelling in self._folded:
                return self._folded[spelling]
        advice = suggest(text[:100], self.classes)
        raise LabelRefused("unknown_class", f"{text!r:.60} is not a class. {advice}")

    def encode(self, target: Target | None) -> int | None:
        return self._index.get(target)

    def kind_of(self, number: float) -> str:
        return self.decode(number)

    def decode(self, number: float) -> str:
        return self.classes[int(number)]

    def answer(self, output: Floats) -> str | None:
        best = output.argmax()  # argmax stops at a NaN, so one check covers all
        return self.classes[best] if math.isfinite(output[best]) else None

    def confidence(self, output: Floats, answer: Target) -> float:
        return float(output[self._index[answer]])

    def influence(self, output: Floats, without: Floats) -> float:
        return round(float((output - without)[output.argmax()]), 4)

    def score(self, output: Floats) -> Floats:
        return np.asarray(np.log(output + np.float32(LEAST_ODDS)))

    def rescore(self, output: Floats, score: Floats, doubt: float) -> Floats:
        odds = np.exp((score - score.max(-1, keepdims=True)) / (1 + doubt))
        return np.asarray(odds / odds.sum(-1, keepdims=True), np.float32)

    def describe(self, prediction: Prediction) -> dict[str, Any]:
        odds = [] if prediction.output is None else prediction.output.tolist()
        probabilities = {name: round(p, 6) for name, p in zip(self.classes, odds, strict=False)}
        fields: dict[str, Any] = {"label": prediction.answer, "probabilities": probabilities}
        if prediction.overruled is not None:
            fields["sensors_say"] = self.answer(prediction.overruled)
        return fields

    def align(self, learned: ModelSpec) -> Callable[[Floats], Floats] | None:
        if learned.classes == self.classes:
            return None
        rearrange = Rearrange(learned.classes, self.classes)

        def among_todays_classes(probabilities: Floats) -> Floats:
            kept: Floats = np.nan_to_num(rearrange(probabilities + np.float32(1e-12)))
            kept /= kept.sum(-1, keepdims=True)
            return kept

        return among_todays_classes

    def exchanged_targets(
        self, learned: ModelSpec, taught: Collection[Target]
    ) -> tuple[list[str], list[str]]:
        lost = [str(name) for name in taught if name not in self._index]
        only_removed = set(self.classes) <= set(learned.classes) and not self.lack(taught)
        return lost, [] if only_removed else [name for name in self.classes if name not in taught]

    def lack(self, taught: Collection[Target]) -> str | None:
        known = [name for name in self.classes if name in taught]
        if len(known) > 1:
            return None
        wanted = [repr(name) for name in self.classes if name not in taught]
        named = " or ".join([*wanted[:MOST_NAMED], *["another class"] * (len(wanted) > MOST_NAMED)])
        if known:
            return f"it has only been taught {known[0]!r}: now send a label for {named}"
        return f"nothing has been learned yet: send a label, {named}"

    def state_tracker(self, config: ModelConfig, state: Target | None = None) -> Debouncer:
        state = state if state in self._index else None
        return Debouncer(self.classes, config.debounce, state, config.hold_time)

    def recent_label(self) -> LastLabel:
        return LastLabel(self.classes)

    def scores(self) -> ClassScores:
        return ClassScores(self.classes)

    def quality(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        return measure_quality(
            [each for each in outcomes if each.label in self._index], self.classes
        )
