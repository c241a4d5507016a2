"""Wide files as they stand: each row is one frame, and an empty cell is a missing sensor."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from edge_runtime.config.records import Reading, Rejected, Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.cells import is_blank
from edge_runtime.datafiles.source import Source
from edge_runtime.sensing.frames import FrameBuilder, row_snapshot


def row_samples(
    sources: Sequence[Source], sensors: Sequence[SensorConfig], every: float | None
) -> Iterator[Sample]:
    """With `every`, a gap between timed rows counts as frames that were skipped."""
    starts = [0, *accumulate(len(sensor.inputs) for sensor in sensors)]
    spreaders = [_spreader(sensor) for sensor in sensors]
    time, seconds, is_first = -1.0, every or 1.0, True
    for source in sources:
        sheet = source.sheet
        plan, is_timed = source.plan(sheet.names), bool(sheet.layout.time)
        sheet.clock.rewind()
        id_at = (
            None
            if sheet.layout.frame_id is None
            else sheet.layout.values.index(sheet.layout.frame_id)
        )
        for line, written, names, cells in sheet.rows():
            if not is_timed:
                time += 1
            elif not is_blank(written):
                previous, time = time, sheet.clock.read(written, line)
                if time > previous and not is_first:  # else the last gap is the best guess
                    seconds = time - previous
                is_first = False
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
            frame_id = None if id_at is None else _frame_id(cells[id_at])
            yield Sample(snapshot, label, label, 1.0, source.digest, frame_id)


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
