"""Moving arrays between two orders of names, so that sensors and classes can come and go."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.config.records import Floats, Inputs
from edge_runtime.config.spec import ModelSpec


class FrameLayout(NamedTuple):
    """The names along a frame's axes."""

    sensors: tuple[str, ...]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, spec: ModelSpec) -> "FrameLayout":
        return cls(spec.sensors, spec.classes)


class Rearrange:
    """Rearranges one axis from the order `source` to `target`. A new name gets NaN."""

    def __init__(self, source: Sequence[str], target: Sequence[str]) -> None:
        self._same = tuple(source) == tuple(target)
        position = {name: at for at, name in enumerate(source)}
        self._take = np.array([position.get(name, -1) for name in target])

    def __call__(self, array: Floats, axis: int = -1) -> Floats:
        if self._same:
            return array
        moved = np.take(array, self._take, axis)
        np.moveaxis(moved, axis, 0)[self._take < 0] = np.nan
        return moved


class RearrangeInputs:
    """Rearranges one frame's inputs, or a batch of them."""

    def __init__(self, source: FrameLayout, target: FrameLayout) -> None:
        self._same = source.sensors == target.sensors
        self._reorder = Rearrange(source.sensors, target.sensors)

    def __call__(self, inputs: Inputs) -> Inputs:
        if self._same:
            return inputs
        return Inputs(self._reorder(inputs.readings), self._reorder(inputs.history, -2))
