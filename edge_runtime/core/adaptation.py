"""What a place that differs makes of the shared network's output. It holds no frame.

It is one linear step: so much of what the network says, plus so much of each reading.
Shapes: b frames, n inputs, k classes or 1 for a number.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.config.records import Arrays, Floats, Inputs
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.tasks.task import Task

PREFIX = "places."
HELD, FRESHNESS = map(list(CHANNELS).index, ("held", "freshness"))


def levels(inputs: Inputs) -> Floats:
    """Each input's reading, or its last one."""
    return np.where(np.isnan(inputs.readings), inputs.history[..., HELD], inputs.readings)


def features(inputs: Inputs, centre: Floats, scale: Floats) -> Floats:
    """Near 1, and fading to 0 as a reading ages."""
    freshness = np.where(np.isnan(inputs.readings), inputs.history[..., FRESHNESS], 1)
    bounded = 2 * np.arctan((levels(inputs) - centre) * scale / 2) * freshness
    return np.where(np.isnan(bounded), 0, bounded)


class Adaptation(NamedTuple):
    centre: Floats  # [n]
    scale: Floats  # [n]
    kept: Floats  # [] of the network's own score
    slopes: Floats  # [n, k]
    offsets: Floats  # [k]
    doubt: Floats  # [] what the task makes of it

    def apply(self, task: Task, output: Floats, inputs: Inputs) -> Floats:
        """For one frame or a batch."""
        own = features(inputs, self.centre, self.scale) @ self.slopes + self.offsets
        return task.rescore(output, self.kept * task.score(output) + own, float(self.doubt))


def write_adaptations(by_place: Mapping[str, Adaptation]) -> Arrays:
    """As a part of a version's state."""
    if not by_place:
        return {}
    parts = zip(Adaptation._fields, zip(*by_place.values(), strict=True), strict=True)
    arrays: Arrays = {PREFIX + name: np.array(each, np.float32) for name, each in parts}
    return arrays | {PREFIX + "names": np.array(list(by_place), str)}


def adaptation_arrays(state: Mapping[str, Any]) -> Arrays:
    return {name: array for name, array in state.items() if name.startswith(PREFIX)}


def read_adaptations(state: Mapping[str, Any]) -> dict[str, Adaptation]:
    return {
        str(place): Adaptation(*(state[PREFIX + name][at] for name in Adaptation._fields))
        for at, place in enumerate(state.get(PREFIX + "names", ()))
    }
