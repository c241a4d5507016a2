"""Wide files as they stand: each row is one frame, and an empty cell is a missing sensor."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from edge_runtime.config.records import Reading, Rejected, Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.source import Source, file_digest
from edge_runtime.sensing.frames import FrameBuilder, row_snapshot


def row_samples(sources: Sequence[Source], every: float | None) -> Iterator[Sample]:
    """With `every`, a gap between timed rows counts as frames that were skipped."""
    starts = [0, *accumulate(len(sensor.inputs) for sensor in sources[0].sensors)]
    spreaders = [_spreader(sensor) for sensor in sources[0].sensors]
    time, seconds = -1.0, every or 1.0
    for source in sources:
        sheet = source.sheet
        plan, is_timed = source.plan(sheet.layout.names), bool(sheet.layout.time)
        read_time, series = sheet.clock.read, object()
        id_at, digest = sheet.layout.frame_id, file_digest(sheet.path)
        for line, written, names, cells, whole in sheet.rows():
            previous, time = time, read_time(written, line, series) if is_timed else time + 1
            if is_timed and time > previous >= 0:  # else the last gap is the best guess
                seconds = time - previous
            values = [math.nan] * starts[-1]
            for cell, at, read in plan.sensors:
                if cells[cell]:
                    reading = read(cells[cell])
                    if type(reading) is Rejected:
                        source.reject(names[cell], line, reading)
                    elif spread := spreaders[at]:
                        values[starts[at] : starts[at + 1]] = spread(reading)
                    elif type(reading) is float:
                        values[starts[at]] = reading
            snapshot = row_snapshot(np.array(values, np.float32), max(time, 0.0), seconds)
            if every and seconds > every:
                snapshot = snapshot._replace(ticks=round(seconds / every))
            label = None if plan.label is None else source.label_of(cells[plan.label], line)
            frame_id = None if id_at is None else _frame_id(whole[id_at])
            yield Sample(snapshot, label, label, 1.0, digest, frame_id)


def _frame_id(cell: str) -> int:
    """0 for none, and for one that a spreadsheet has made into 1.8E+12."""
    return int(cell) if cell.isascii() and cell.isdigit() and len(cell) < 19 else 0


def _spreader(sensor: SensorConfig) -> Callable[[Reading], list[float]] | None:
    """What spreads a category or a list over its inputs. A number needs nothing."""
    if not sensor.map and not sensor.max_length:
        return None
    builder = FrameBuilder([sensor])

    @lru_cache(256)
    def spread(reading: Reading) -> list[float]:
        builder.sensors[0].take(reading, 0.0, 0.0)
        return [float(value) for value in builder.snapshot(0.0, 0.0).readings]

    return spread
