"""Simulated streams whose rule changes at once, and the errors that a learner makes afterwards."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy.runs import OURS, answers
from edge_runtime.config.records import Floats
from edge_runtime.harness.streams import Stream

BEFORE = 3000  # labelled rows under the first rule
WINDOWS = (100, 300, 1000)  # errors are counted over this many rows after the change
SENSORS = 6
AVAILABILITY = 0.9
WRONG_LABELS = 0.05
LEARNERS = (OURS, "adaptive forest")

Rule = Callable[[Floats], NDArray[np.bool_]]
CHANGES: dict[str, tuple[Rule, Rule]] = {
    "classes swap": (lambda x: x[0] + x[1] > 0, lambda x: x[0] + x[1] < 0),
    "other sensors matter": (lambda x: x[0] + x[1] > 0, lambda x: x[2] - x[3] > 0),
    "threshold moves": (lambda x: x[0] + x[1] > 0.5, lambda x: x[0] + x[1] > -0.5),
    "line becomes ring": (lambda x: x[0] > 0, lambda x: x[0] ** 2 + x[1] ** 2 > 1.4),
}


def recover(change: str, learner: str, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    rows = BEFORE + max(WINDOWS)
    values = random.standard_normal((rows, SENSORS), np.float32)
    old, new = (rule(values.T) for rule in CHANGES[change])
    targets = np.where(np.arange(rows) < BEFORE, old, new) ^ (random.random(rows) < WRONG_LABELS)
    values[1:][random.random((rows - 1, SENSORS)) > AVAILABILITY] = np.nan
    stream = Stream(values, targets.astype(np.int64), np.ones(rows, bool))
    given = answers(learner, stream, ("no", "yes"), seed)
    wrong = np.array([odds is not None and odds.argmax() == 1 for odds in given]) != targets
    return {f"first {size}": int(wrong[BEFORE : BEFORE + size].sum()) for size in WINDOWS}
