"""A frame as it is kept: its inputs as bytes, where it came from, and what was answered."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edge_runtime.config.layout import FrameLayout, RearrangeInputs
from edge_runtime.config.records import Inputs, Target
from edge_runtime.sensing.history import CHANNELS

_rearranger = lru_cache(maxsize=64)(RearrangeInputs)


# A frame's origin: a gateway's timer or trigger, a bare label between two frames, or a data file.
SCHEDULED, FOR_LABEL, FILE = "scheduled", "label", "file"


class StoredFrame(NamedTuple):
    id: int  # 0 for one that no gateway has served
    time: float
    layout: FrameLayout
    packed: bytes
    answer: Target | None = None
    confidence: float = 0.0
    model_version: int = 0
    state: Target | None = None  # the steady answer, or the last one while it is unknown
    last_label: Target | None = None  # what the last-label baseline would have answered
    uptime: float = 0.0  # seconds that the model has run in all, whatever the wall clock did
    step: int = 0
    origin: str = SCHEDULED
    place: str = ""
    sensors_answer: Target | None = None  # `answer`, unless a recent label outweighed it

    @property
    def inputs(self) -> Inputs:
        return unpack(self.packed, self.layout)

    def inputs_for(self, layout: FrameLayout) -> Inputs:
        """The inputs in the order of `layout`, whichever config they were stored under."""
        return _rearranger(self.layout, layout)(self.inputs)


def pack(inputs: Inputs) -> bytes:
    return inputs.readings.tobytes() + inputs.history.tobytes()


def unpack(packed: bytes, layout: FrameLayout) -> Inputs:
    numbers = np.frombuffer(packed, "<f4")
    n = len(layout.sensors)
    return Inputs(numbers[:n], numbers[n:].reshape(n, len(CHANNELS)))


def packed_size(layout: FrameLayout) -> int:
    return 4 * len(layout.sensors) * (1 + len(CHANNELS))


class Labelled(NamedTuple):
    frame: StoredFrame
    target: Target
    weight: float = 1.0
    source: str = ""  # for a frame from a file: a digest of that file, and one of how it was read
    seq: int = 0  # given by the store, to each label
    number: int = 0  # the `seq` of the frame's first label, which a correction keeps
