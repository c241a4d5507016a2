"""A stretch of a place's past, read by sampling: the cost does not grow with its frames."""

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
    """From `begin`; without that, as much of the last `seconds` as is stored. Its methods block."""

    config: ModelConfig
    folder: ModelFolder
    frames: FrameLog
    model: ServedModel | None
    uptime: float
    seconds: float
    end: float = field(default_factory=time.time)
    begin: float | None = None
    sensors: tuple[str, ...] = ()  # those that were asked about

    @cached_property
    def oldest(self) -> float | None:
        """The time of the first stored frame."""
        return min((segment.first.time for segment in self.frames.segments()), default=None)

    @cached_property
    def start(self) -> float:
        if self.begin is not None:
            return self.begin
        return min(max(self.oldest or self.end, self.end - self.seconds), self.end - SHORTEST)

    @cached_property
    def layout(self) -> FrameLayout:
        return FrameLayout.of(self.config.spec)

    def sample(self, count: int) -> Iterator[Sampled]:
        """About `count` frames spread over the time, with the first and last of each segment."""
        period = LATENESS * (self.config.every or reach(self.config))
        spans = [(segment, ids) for segment, ids in self.frames.spans(self.start, self.end) if ids]
        lengths = [
            min(segment.last.time, self.end) - max(segment.first.time, self.start)
            for segment, _ in spans
        ]
        total = sum(lengths) or 1.0
        # The frame before the start still stands at the start.
        before = [each for each in self.frames.spans(self.start - period, self.start) if each[1]]
        picks = [(segment, {ids[-1]}, 1) for segment, ids in before[-1:]]
        for (segment, ids), length in zip(spans, lengths, strict=True):
            stride = max(1, round(len(ids) / max(1.0, count * length / total)))
            # Multiples of the stride, so that asking again finds the same frames.
            picks.append((segment, {ids[0], *ids[-ids[0] % stride :: stride], ids[-1]}, stride))
        newest = 0
        for segment, chosen, stride in picks:
            try:
                for stored in filter(None, map(segment.get, sorted(chosen - {newest}))):
                    until = min(stored.time + stride * period, segment.last.time + period)
                    newest = stored.id
                    yield Sampled(stored, stored.inputs_for(self.layout), until)
            except FileNotFoundError:  # pruned meanwhile
                continue

    def missing(self, readings: Floats) -> NDArray[np.bool_]:
        """For each sensor, whether none of its inputs has a value."""
        return np.logical_and.reduceat(np.isnan(readings), self._first_inputs, axis=-1)

    def values(self, readings: Floats) -> Floats:
        """For each sensor, one number or NaN: its reading, its category's index, a list's mean."""
        values: Floats = readings[..., self._first_inputs]
        for at, sensor in enumerate(self.config.sensors):
            if len(sensor.inputs) > 1 or sensor.categories:
                first = self._first_inputs[at]
                own = readings[..., first : first + len(sensor.inputs)]
                mean = np.nansum(own, -1) / np.maximum(np.isfinite(own).sum(-1), 1)
                values[..., at] = np.nan_to_num(own).argmax(-1) if sensor.categories else mean
        values[self.missing(readings)] = np.nan
        return values

    @cached_property
    def _first_inputs(self) -> NDArray[np.int64]:
        """Where each sensor's inputs begin."""
        return np.cumsum([0, *(len(sensor.inputs) for sensor in self.config.sensors[:-1])])
