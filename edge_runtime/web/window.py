"""A model's recent past, read by sampling: the cost does not grow with the number of frames."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Floats, Inputs
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.join import reach
from edge_runtime.core.served import ServedModel
from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.frame_log import FrameLog

SHORTEST = 10.0  # seconds
LATENESS = 1.5  # a frame stands for this many periods, so that jitter leaves no gap


class Sampled(NamedTuple):
    stored: StoredFrame
    inputs: Inputs  # in the order of today's config
    until: float  # when the next sample is overdue


@dataclass
class Window:
    """The last `seconds`, or as much of them as is stored. Its methods block."""

    config: ModelConfig
    folder: ModelFolder
    frames: FrameLog
    model: ServedModel | None
    uptime: float
    seconds: float
    end: float = field(default_factory=time.time)

    @cached_property
    def start(self) -> float:
        first = min((segment.first.time for segment in self.frames.segments()), default=self.end)
        return min(max(first, self.end - self.seconds), self.end - SHORTEST)

    def sample(self, count: int) -> Iterator[Sampled]:
        """About `count` frames spread over the time, with the first and last of each segment."""
        layout = FrameLayout.of(self.config.spec)
        spans = [(segment, ids) for segment, ids in self.frames.spans(self.start, self.end) if ids]
        lengths = [
            min(segment.last.time, self.end) - max(segment.first.time, self.start)
            for segment, _ in spans
        ]
        period = LATENESS * (self.config.every or reach(self.config))
        total = sum(lengths) or 1.0
        for (segment, ids), length in zip(spans, lengths, strict=True):
            stride = max(1, int(len(ids) / max(1.0, count * length / total)))
            # Multiples of the stride, so that asking again finds the same frames.
            chosen = {ids[0], *ids[-ids[0] % stride :: stride], ids[-1]}
            try:
                for stored in filter(None, map(segment.get, sorted(chosen))):
                    until = min(stored.time + stride * period, segment.last.time + period)
                    yield Sampled(stored, stored.inputs_for(layout), until)
            except FileNotFoundError:  # pruned meanwhile
                continue

    def missing(self, readings: Floats) -> NDArray[np.bool_]:
        """For each sensor, whether none of its inputs has a value."""
        return np.logical_and.reduceat(np.isnan(readings), self.first_inputs)

    @cached_property
    def first_inputs(self) -> NDArray[np.int64]:
        """Where each sensor's inputs begin."""
        return np.cumsum([0, *(len(sensor.inputs) for sensor in self.config.sensors[:-1])])
