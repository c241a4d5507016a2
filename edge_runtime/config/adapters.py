"""How a frame's readings reach a network: in place with NaN as the mask, or as a closed list."""

from collections.abc import Hashable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Floats


class InputAdapter:
    """Each input keeps its place."""

    takes_lists = False  # of any length, of which even an empty one is evidence
    description = (
        "float32 [batch, sensors]: unscaled values in the order of the metadata `sensors`. "
        "NaN is a missing sensor."
    )

    def arrange(self, readings: Floats) -> Floats:
        return readings

    def trim(self, batch: Floats) -> Floats:
        """Arranged, and no longer than its rows need."""
        return batch

    def length(self, inputs: int) -> int | str:
        """The size of the readings' last axis, or its name if it is free."""
        return inputs

    def places(self, inputs: Sequence[str]) -> Sequence[Hashable]:
        """What each of the default network's inputs stands for."""
        return inputs

    def hideable(self, is_auxiliary: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The arranged places that hold no base input."""
        return is_auxiliary


class ListAdapter(InputAdapter):
    """The gaps are closed, so nothing says which sensors are missing."""

    takes_lists = True
    description = (
        "float32 [batch, length]: the unscaled values that arrived, in sensor order, without "
        "gaps. Any length, zero included. Pad shorter rows of a batch with trailing NaN."
    )

    def arrange(self, readings: Floats) -> Floats:
        return close_up(readings)

    def trim(self, batch: Floats) -> Floats:
        return close_up(batch)[:, : (~np.isnan(batch)).sum(axis=1).max()]

    def length(self, inputs: int) -> int | str:
        return "length"

    def places(self, inputs: Sequence[str]) -> Sequence[Hashable]:
        return list(product(("from the start", "from the end"), range(len(inputs))))

    def hideable(self, is_auxiliary: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.logical_and.accumulate(is_auxiliary[::-1])[::-1]  # a base value may have moved up


def close_up(readings: Floats) -> Floats:
    """A copy with the present values first, in their order, then NaN. Works on the last axis."""
    order = np.isnan(readings).argsort(axis=-1, kind="stable")
    if readings.ndim == 1:  # one frame is the hot path, and plain indexing is much quicker
        return readings[order]
    return np.take_along_axis(readings, order, axis=-1)


ADAPTERS = {"hapnet": InputAdapter(), "hapnet-pu": ListAdapter()}
