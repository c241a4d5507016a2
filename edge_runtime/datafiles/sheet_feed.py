"""A timed table as events, in time order, that act on the same sensors as live messages do."""

import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import orjson

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Reading, Rejected, Target
from edge_runtime.datafiles.layout import HOME_ASSISTANT, TAGGED, SeriesNames
from edge_runtime.datafiles.playback import FileEvent, Playback
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.source import Source

COMPARED = 20_000  # readings


class SheetFeed:
    """Exports are grouped by entity, or newest first, so rows are sorted in a temporary file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_continuous = source.sheet.layout.kind == HOME_ASSISTANT
        self._names: dict[SeriesNames, int] = {}
        self._sorted = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._sorted.close)
        try:
            self._sorted.execute("CREATE TABLE rows (time REAL, line INT, names INT, cells BLOB)")
            self._sorted.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", self._wanted_rows())
            self._sorted.execute("CREATE INDEX by_time ON rows (time)")
        except sqlite3.OperationalError as error:
            advice = "Set TMPDIR to a folder with room."
            raise OSError(f"cannot sort {source.sheet.path}: {error}. {advice}") from None
        self._plans = [source.plan(names) for names in self._names]
        self._labelled: dict[float, tuple[SeriesNames, Target]] = {}  # the last time's label
        # The first and the last time of each sensor's rows, by the sensor's position.
        rows = self._sorted.execute("SELECT names, min(time), max(time) FROM rows GROUP BY names")
        self._extents = {at: (a, b) for n, a, b in rows for _, at, _ in self._plans[n].sensors}

    def times(self) -> Iterator[float]:
        return (time for (time,) in self._sorted.execute("SELECT time FROM rows ORDER BY time"))

    def has_ticks(self, step: float) -> bool:
        return False

    def disputed_sensor(self, other: "SheetFeed") -> str | None:
        """One that both give for the same time, unless they agree, as two exports of a room do."""
        for at in sorted(self._extents.keys() & other._extents.keys()):
            (_, end), (start, other_end) = sorted([self._extents[at], other._extents[at]])
            if start < min(end, other_end):
                ours, theirs = (set(islice(f._readings(start), COMPARED)) for f in (self, other))
                moments = {reading[:2] for reading in ours} & {reading[:2] for reading in theirs}
                do_agree = moments and moments == {reading[:2] for reading in ours & theirs}
                return None if do_agree else self.source.sensors[at].name
        return None

    def _readings(self, start: float) -> Iterator[tuple[float, int, Reading]]:
        """Each one's time, and its sensor's position."""
        query = "SELECT time, names, cells FROM rows WHERE time >= ? ORDER BY time"
        for time, names, packed in self._sorted.execute(query, (start,)):
            cells, sensors = orjson.loads(packed), self._plans[names].sensors
            yield from ((time, at, read(cells[n])) for n, at, read in sensors if cells[n])

    def events(self, playback: Playback) -> Iterator[FileEvent]:
        appliers = [self._applier(names, playback) for names in self._names]
        query = "SELECT * FROM rows ORDER BY time, rowid"
        for time, line, at, cells in self._sorted.execute(query):
            yield FileEvent(time, appliers[at], (line, orjson.loads(cells)))

    def _wanted_rows(self) -> Iterator[tuple[float, int, int, bytes]]:
        sheet = self.source.sheet
        rows = progress(f"sorting {sheet.path.name}", "rows", sheet.rows(), sheet.row_count)
        for line, written, names, cells, _ in rows:
            plan = self.source.plan(names)
            if plan.sensors or plan.label is not None:
                at = self._names.setdefault(names, len(self._names))
                yield sheet.clock.read(written, line, at), line, at, orjson.dumps(cells)

    def _applier(self, names: SeriesNames, playback: Playback) -> Callable[[float, Any], None]:
        source, sensors = self.source, playback.model.builder.sensors
        plan, triggers = source.plan(names), playback.model.triggers
        layout = source.sheet.layout
        holds_label = layout.main is not None and layout.label is None and source.has_classes

        def apply(time: float, row: tuple[int, Sequence[str]]) -> None:
            line, cells = row
            for cell, at, read in plan.sensors:
                # A joined table leaves a cell empty when only the other sensors spoke.
                if cells[cell] or self.is_continuous:
                    reading = read(cells[cell])
                    sensors[at].take(reading, time, time)
                    playback.is_triggered |= not triggers or sensors[at] in triggers
                    if type(reading) is Rejected:
                        source.reject(names[cell], line, reading)
            label = None if plan.label is None else source.label_of(cells[plan.label], line)
            if holds_label and plan.label is not None:
                playback.held_label = label
            elif label is not None:
                playback.next_label, playback.is_triggered = label, True
                other, said = self._labelled.get(time, (names, label))
                if other != names and said != label and layout.kind == TAGGED:
                    problem = "each series has its own labels. Choose one's columns with --columns."
                    raise InputError(f"{source.sheet.path}, line {line}: {problem}")
                self._labelled = {time: (names, label)}

        return apply
