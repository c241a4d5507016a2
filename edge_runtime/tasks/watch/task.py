"""Watching: the sensor model gives the answer, and the only label is "normal".

Its three states are stored, drawn and announced as a classifier's classes are.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Assessment, Frame, Prediction, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import WATCH_STATES
from edge_runtime.tasks.classify.debounce import Debouncer
from edge_runtime.tasks.classify.task import Classify
from edge_runtime.tasks.task import Outcome

LEARNING, NORMAL, ALARM = WATCH_STATES
_OUTPUTS = dict(zip(WATCH_STATES, np.eye(len(WATCH_STATES), dtype=np.float32), strict=True))


def state_of(assessment: Assessment) -> str:
    return LEARNING if assessment.warm_up < 1 else ALARM if assessment.is_alarm else NORMAL


class Watch(Classify):
    has_network = False

    def predict_unaided(self, frame: Frame) -> Prediction:
        state = state_of(frame.assessment)
        return Prediction(frame, state, _OUTPUTS[state], 0)

    def read_target(self, text: str) -> str:
        if text.strip().strip('"').casefold() != NORMAL:
            fault = f"{text!r:.60} is no label for a watch model. Its only one is {NORMAL!r}."
            raise LabelRefused("unknown_class", fault)
        return NORMAL

    def describe(self, prediction: Prediction) -> dict[str, Any]:
        assessment = prediction.frame.assessment
        return {
            "label": prediction.answer,
            "score": round(assessment.score, 3),
            "alarm": assessment.is_alarm,
            "warm_up": round(assessment.warm_up, 3),
            "estimates": {},
        }

    def lack(self, taught: Collection[Target]) -> str | None:
        return "it watches, and has no network to export, import or explain."

    def state_tracker(self, config: ModelConfig, state: Target | None = None) -> Debouncer:
        """The sensor model has debounced the alarm already."""
        return Debouncer(self.classes, 1, state if state in self.classes else None)

    def quality(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        return {}
