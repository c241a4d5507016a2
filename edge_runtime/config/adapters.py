"""How a frame's readings reach a network: in place with NaN as the mask, or as a closed list."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge_runtime.config.records import Floats


class InputAdapter(NamedTuple):
    arrange: Callable[[Floats], Floats]
    takes_lists: bool  # of any length, whose places have no names; an empty one is evidence too
    description: str  # of the exported file's `readings`

    def length(self, inputs: int) -> int | str:
        """The size of the readings' last axis, or its name if it is free."""
        return "length" if self.takes_lists else inputs


def close_up(readings: Floats) -> Floats:
    """A copy with the present values first, in their order, then NaN. Works on the last axis."""
    order = np.isnan(readings).argsort(axis=-1, kind="stable")
    if readings.ndim == 1:  # one frame is the hot path, and plain indexing is much quicker
        return readings[order]
    return np.take_along_axis(readings, order, axis=-1)


ADAPTERS = {
    "hapnet": InputAdapter(
        lambda readings: readings,
        takes_lists=False,
        description="float32 [batch, sensors]: unscaled values in the order of the metadata "
        "`sensors`. NaN is a missing sensor.",
    ),
    "hapnet-pu": InputAdapter(
        close_up,
        takes_lists=True,
        description="float32 [batch, length]: the unscaled values that arrived, in sensor order, "
        "without gaps. Any length, zero included. Pad shorter rows of a batch with trailing NaN.",
    ),
}
