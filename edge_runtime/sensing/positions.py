"""Dropped positions: what is left of a frame when nobody says which sensors are missing."""

import numpy as np

from edge_runtime.config.records import Floats


def close_up(readings: Floats) -> Floats:
    """A copy with the present values first, in their order, then NaN. Works on the last axis."""
    order = np.isnan(readings).argsort(axis=-1, kind="stable")
    if readings.ndim == 1:  # one frame is the hot path, and plain indexing is much quicker
        return readings[order]
    return np.take_along_axis(readings, order, axis=-1)
