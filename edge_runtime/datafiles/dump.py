"""A model's stored frames and labels as the rows of a table, which `open_file` reads back."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import orjson

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Floats
from edge_runtime.config.settings import ModelConfig, SensorConfig
from edge_runtime.core.stored_frame import FILE, StoredFrame
from edge_runtime.datafiles.cells import as_text
from edge_runtime.datafiles.layout import DUMP_ANSWERS, DUMP_COLUMNS, dump_column
from edge_runtime.datafiles.output import time_cell
from edge_runtime.datafiles.progress import progress
from edge_runtime.store.folder import ModelFolder

PLACE_COLUMN = "place"
_ADD = """
    INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (id, place) DO UPDATE SET label = excluded.label"""


def dump_header(model: ModelConfig) -> list[str]:
    sensors = [dump_column(sensor.name) for sensor in model.sensors]
    if model.listed_places is not None:
        apart = (f"sensor.{n}" if n.casefold() == PLACE_COLUMN else n for n in sensors)
        sensors = [PLACE_COLUMN, *apart]
    return [*DUMP_COLUMNS, *sensors, "label", *DUMP_ANSWERS]


def dump_rows(
    folder: ModelFolder, model: ModelConfig, labelled_only: bool, place: str | None = None
) -> Iterator[list[str]]:
    """Oldest first. A labelled frame outlives the frame log, so the two stores are merged."""
    record, has_places = _recorder(model), model.listed_places is not None
    logs = (each.frames() for each in folder.places() if place in (None, each.place))
    with closing(sqlite3.connect("")) as merged, folder.labels() as labels:  # a temporary file
        merged.execute(
            "CREATE TABLE rows (id, place, time, step, cells, label, UNIQUE (id, place))"
        )
        frames = progress("reading frames", "frames", (f for log in logs for f in log.since(0)))
        merged.executemany(_ADD, (record(frame, "") for frame in frames))
        labelled = progress("reading labels", "labels", labels.after(0))
        wanted = (row for row in labelled if place in (None, row.frame.place))
        merged.executemany(_ADD, (record(row.frame, str(row.target)) for row in wanted))
        query = "SELECT * FROM rows WHERE label != '' OR NOT ? ORDER BY time, place, id, step"
        for frame_id, where, time, _, cells, label in merged.execute(query, (labelled_only,)):
            *readings, answer, confidence = orjson.loads(cells)
            about = [str(frame_id or ""), time_cell(time), *[as_text(where)] * has_places]
            yield [*about, *readings, as_text(label), answer, confidence]


def _recorder(model: ModelConfig) -> Callable[[StoredFrame, str], tuple[object, ...]]:
    layout = FrameLayout.of(model.spec)

    def record(frame: StoredFrame, label: str) -> tuple[object, ...]:
        cells = _sensor_cells(model.sensors, frame.inputs_for(layout).readings)
        answer = "" if frame.answer is None else str(frame.answer)
        cells += (
            as_text(answer),
            f"{frame.confidence:.4f}" if frame.confidence and layout.classes else "",
        )
        frame_id = None if frame.origin == FILE else frame.id
        return frame_id, frame.place, frame.time, frame.step, orjson.dumps(cells), label

    return record


def _sensor_cells(sensors: Sequence[SensorConfig], readings: Floats) -> list[str]:
    cells, values = [], iter(readings)
    for sensor in sensors:
        own = [next(values) for _ in sensor.inputs]
        if sensor.map:
            cells.append(as_text(sensor.categories[own.index(1)]) if 1 in own else "")
            continue
        numbers = ", ".join(str(value).removesuffix(".0") for value in own if not math.isnan(value))
        cells.append(f"[{numbers}]" if numbers and sensor.max_length else numbers)
    return cells
