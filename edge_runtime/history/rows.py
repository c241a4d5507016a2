"""Wide files as they stand: each row is one frame, and an empty cell is a missing sensor."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edge_runtime.config.records import Floats, Gap, Reading, Rejected, Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.history.source import Source
from edge_runtime.history.spans import Spans
from edge_runtime.sensing.frames import FrameBuilder, row_snapshot


def row_samples(
    sources: Sequence[Source], sensors: Sequence[SensorConfig], spans: Spans, every: float | None
) -> Iterator[Sample]:
    """With `every`, a gap between timed rows counts as frames that were skipped."""
    # Only categories and lists need the builder, which spreads them over several inputs.
    builder = FrameBuilder(sensors) if any(s.map or s.max_length for s in sensors) else None
    time, seconds, is_first = -1.0, every or 1.0, True
    for source in sources:
        sheet, class_of = source.sheet, source.class_of
        plan, is_timed = source.plan(sheet.names), bool(sheet.layout.time)
        sheet.clock.rewind()
        for line, written, names, cells in sheet.rows():
            if not is_timed:
                time += 1
            elif has_time := bool(written.strip()):
                previous, time = time, sheet.clock.read(written, line)
                if time > previous and not is_first:  # else the last gap is the best guess
                    seconds = time - previous
                is_first = False
            values: list[Reading] = [math.nan] * len(sensors)
            for cell, at, read in plan.sensors:
                if cells[cell]:
                    reading = read(cells[cell])
                    if type(reading) is float or type(reading) is tuple:
                        values[at] = reading
                    elif type(reading) is Rejected:
                        source.reject(names[cell], line, reading)
            readings = _spread(builder, values) if builder else np.array(values, np.float32)
            snapshot = row_snapshot(readings, max(time, 0.0), seconds)
            if every and seconds > every:
                snapshot = snapshot._replace(ticks=round(seconds / every))
            label = None if plan.label is None else class_of.get(cells[plan.label])
            if spans.spans and is_timed and has_time:
                label = spans.label_at(time) or label
            yield Sample(snapshot, label, label)


def _spread(builder: FrameBuilder, values: list[Reading]) -> Floats:
    for sensor, value in zip(builder.sensors, values, strict=True):
        sensor.take(Gap.MISSING if value is math.nan else value, 0.0, 0.0)
    return builder.snapshot(0.0, 0.0).readings
