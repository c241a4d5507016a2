"""Sensors to snapshots: one number per input, NaN for what is absent or too old."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from edge_runtime.config.records import Floats, Snapshot, Value
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.sensor import Sensor

_ABSENT = (math.nan,) * 3


class FrameBuilder:
    def __init__(self, sensors: Sequence[SensorConfig], every: float | None = None) -> None:
        self.sensors = [Sensor(config) for config in sensors]
        self.missing: list[str] = []  # the sensors masked in the latest snapshot
        ends = list(accumulate(len(config.inputs) for config in sensors))
        self._places = list(zip(self.sensors, map(range, [0, *ends], ends), strict=True))
        self._every = every
        self._previous: float | None = None

    def resume(self, previous: float) -> None:
        """Say when the last snapshot before a restart was taken."""
        self._previous = previous

    def snapshot(self, now: float, wall: float) -> Snapshot:
        """The next frame's. What the sensors said since the last one is then used up."""
        snapshot = self.preview(now, wall)
        self._previous = now
        overdue = [at for sensor, places in self._places if sensor.end_frame() for at in places]
        return snapshot._replace(overdue=tuple(overdue)) if overdue else snapshot

    def preview(self, now: float, wall: float) -> Snapshot:
        cells: list[float] = []  # value, low and high for each input in turn
        self.missing = []
        for sensor in self.sensors:
            value = sensor.fresh(now)
            if value is None:
                self.missing.append(sensor.config.name)
            if sensor.config.map:
                cells += _category_cells(sensor, value)
            elif isinstance(value, tuple) or sensor.config.max_length:
                cells += _list_cells(sensor, value)
            elif value is not None:
                cells += (value, min(sensor.low, value), max(sensor.high, value))
            elif sensor.low <= sensor.high:  # it spoke since the last frame, and has expired
                cells += (math.nan, sensor.low, sensor.high)
            else:
                cells += _ABSENT
        table = np.array(cells, np.float32)
        seconds = (self._every or 1.0) if self._previous is None else now - self._previous
        ticks = count_ticks(seconds, self._every)
        return Snapshot(wall, table[0::3], table[1::3], table[2::3], seconds, ticks)


def count_ticks(seconds: float, every: float | None) -> int:
    """The frame periods in a span. Without a timer, each frame is one."""
    return max(1, round(seconds / every)) if every else 1


def row_snapshot(readings: Floats, time: float, seconds: float = 1.0) -> Snapshot:
    """A snapshot of a row that already has one value, or NaN, per input."""
    return Snapshot(time, readings, readings, readings, seconds)


def _category_cells(sensor: Sensor, value: Value | None) -> list[float]:
    seen: set[Value] = {*sensor.pulses} if value is None else {*sensor.pulses, value}
    cells: list[float] = []
    for index in range(len(sensor.config.categories)):
        current = math.nan if value is None else float(value == index)
        cells += (current, float(seen == {index}), float(index in seen)) if seen else _ABSENT
    return cells


def _list_cells(sensor: Sensor, value: Value | None) -> list[float]:
    slots = len(sensor.config.inputs)
    items = value[:slots] if isinstance(value, tuple) else ()
    return [cell for item in items for cell in (item,) * 3] + [*_ABSENT] * (slots - len(items))
