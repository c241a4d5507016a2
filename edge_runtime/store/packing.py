"""A frame's inputs as bytes, and its layout as JSON: the same in segments and in SQLite."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.config.records import Frame, Inputs
from edge_runtime.core.layout import FrameLayout, RearrangeInputs
from edge_runtime.sensing.history import CHANNELS

_relayout = lru_cache(maxsize=64)(RearrangeInputs)


class StoredFrame(NamedTuple):
    """A frame and what was served for it. Class names are None where there was no answer."""

    id: int
    time: float
    layout: FrameLayout
    packed: bytes
    served: str | None = None
    confidence: float = 0.0
    model_version: int = 0
    state: str | None = None  # the debounced class
    last_label: str | None = None  # what the last-label baseline would have answered
    uptime: float = 0.0  # seconds that the gateway has run in all, whatever the wall clock did

    @property
    def frame(self) -> Frame:
        return Frame(self.id, self.time, unpack(self.packed, self.layout))

    def inputs_for(self, layout: FrameLayout) -> Inputs:
        """The inputs in the order of `layout`, whichever config they were stored under."""
        return _relayout(self.layout, layout)(unpack(self.packed, self.layout))


def pack(inputs: Inputs) -> bytes:
    return inputs.readings.tobytes() + inputs.history.tobytes()


def unpack(packed: bytes, layout: FrameLayout) -> Inputs:
    numbers = np.frombuffer(packed, "<f4")
    n = len(layout.sensors)
    return Inputs(numbers[:n], numbers[n:].reshape(n, len(CHANNELS)))


def packed_size(layout: FrameLayout) -> int:
    return 4 * len(layout.sensors) * (1 + len(CHANNELS))


def describe_layout(layout: FrameLayout) -> dict[str, Any]:
    return {**layout._asdict(), "channels": list(CHANNELS)}


def read_layout(described: Mapping[str, Any]) -> FrameLayout:
    return FrameLayout(tuple(described["sensors"]), tuple(described["classes"]))
