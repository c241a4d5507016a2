"""How the model has done on labels that it had not learned: whom to trust, and how far."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Examples, Floats
from edge_runtime.learning.edge.class_network import EXPERTS, NEEDS_HISTORY
from edge_runtime.learning.edge.drift import DriftTest
from edge_runtime.learning.edge.forest import TINY
from edge_runtime.learning.edge.runs import Runs

EAGERNESS = 0.5  # log odds of weight lost per unit of squared error
FOREST_START = 10.0  # the most squared error that the forest is forgiven when labels come in runs
DOUBT = 0.75  # labels' worth of even odds, so that one sitting for each class is not sure
MEMORY = 1000  # labels, after which a lead has faded and another expert can catch up

Numbers = NDArray[np.float64]


class TrackRecord:
    def __init__(self, drift: DriftTest) -> None:
        self._drift = drift
        self._losses = np.zeros(len(EXPERTS))
        self._evidence = 0.0  # how many independent labels those so far are worth
        self._repeats = 0.0  # above 0 once runs of one class are over three labels long
        self._runs = Runs()

    def note(self, examples: Examples, experts: Floats, missed: NDArray[np.bool_]) -> Floats:
        """Score `experts` [EXPERTS, k, b] on new labels. Returns what each is worth as evidence."""
        targets, weights = examples.targets, examples.weights
        errors = np.square(experts - np.eye(experts.shape[1])[:, targets]).sum(1)
        self._losses *= np.exp(-weights.sum() / MEMORY)
        self._losses += np.nan_to_num(errors) @ weights
        is_turn, evidence, steps = self._runs.note(examples)
        self._evidence += float(evidence.sum())
        self._repeats += float(np.where(is_turn, -2, weights).sum())
        self._drift.note(np.column_stack([examples.numbers, steps, missed])[is_turn])
        return evidence.astype(np.float32)

    def expert_weights(self, has_history: bool = True) -> Numbers:
        """They add up to 1 when one expert leads, and to more while several share the lead."""
        losses = self._losses.copy()
        # In runs, a path scores well by recalling the labels just before, and then fails on the
        # next day's data. The forest's thresholds last better than such labels can show.
        losses[EXPERTS.index("forest")] -= np.clip(self._repeats / FOREST_START, 0, FOREST_START)
        losses = losses if has_history else np.where(NEEDS_HISTORY, np.inf, losses)
        odds = np.exp(-EAGERNESS * (losses - losses.min())) + TINY
        return np.asarray(odds / np.linalg.norm(odds))

    def trust(self) -> float:
        return self._evidence / (self._evidence + DOUBT)

    def start_over(self) -> None:
        """After drift, no expert leads."""
        self._losses[:] = 0

    def state(self) -> Arrays:
        return {
            "losses": self._losses.copy(),
            "evidence": np.array([self._evidence, self._repeats]),
            **self._runs.state(),
        }

    def restore(self, state: Arrays) -> None:
        self._losses = state["losses"].astype(np.float64)
        self._evidence, self._repeats = map(float, state["evidence"])
        self._runs.restore(state)
