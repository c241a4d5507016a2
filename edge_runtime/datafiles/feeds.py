"""Timed files as events, in time order, that act on the same sensors as live messages do."""

import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import orjson

from edge_runtime.config.records import Rejected, Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.datafiles.cells import is_blank
from edge_runtime.datafiles.layout import HOME_ASSISTANT
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.recorded_labels import bare_label
from edge_runtime.datafiles.recording import RecordedMessage, read_recording
from edge_runtime.datafiles.sheet import Names
from edge_runtime.datafiles.source import Source
from edge_runtime.datafiles.spans import Spans
from edge_runtime.sensing.frames import FrameBuilder
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.sensor import Sensor


class Scene:
    """The sensors and the label as they stand, part of the way through the files."""

    def __init__(self, builder: FrameBuilder, triggers: set[int], spans: Spans) -> None:
        self.builder, self.triggers, self.spans = builder, triggers, spans
        self.is_triggered = False
        self.next_label: str | None = None
        self.held_label: Callable[[float], str | None] = lambda time: None
        self.newest: Sample | None = None  # kept back, since a label for it may follow

    def frame(self, time: float) -> Iterator[Sample]:
        """Makes a frame, and releases the one before it."""
        if self.newest:
            yield self.newest
        label = self.spans.label_at(time) or self.next_label or self.held_label(time)
        self.newest = Sample(self.builder.snapshot(time, time), label, label)
        self.is_triggered, self.next_label = False, None

    def label_newest(self, label: str | None) -> None:
        if self.newest and label and not self.spans.label_at(self.newest.snapshot.time):
            self.newest = Sample(self.newest.snapshot, label, label)


class Event(NamedTuple):
    time: float
    series: object  # two events of one series are never part of the same frame
    apply: Callable[[float, Any], None]
    content: Any


class Feed(Protocol):
    is_continuous: bool  # whether it tells the sensors' state between its events too

    def times(self) -> Iterator[float]: ...

    def events(self, scene: Scene) -> Iterator[Event]: ...


class SheetFeed:
    """Exports are grouped by entity, or newest first, so rows are sorted in a temporary file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.is_continuous = source.sheet.layout.kind == HOME_ASSISTANT
        self._names: dict[Names, int] = {}
        self._sorted = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._sorted.close)
        try:
            self._sorted.execute("CREATE TABLE rows (time REAL, line INT, names INT, cells BLOB)")
            self._sorted.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", self._wanted_rows())
            self._sorted.execute("CREATE INDEX by_time ON rows (time)")
        except sqlite3.OperationalError as error:
            raise OSError(
                f"cannot sort {source.sheet.path}: {error}. Set TMPDIR to a folder with room."
            ) from None

    def times(self) -> Iterator[float]:
        return (time for (time,) in self._sorted.execute("SELECT time FROM rows ORDER BY time"))

    def events(self, scene: Scene) -> Iterator[Event]:
        appliers = [self._applier(names, scene) for names in self._names]
        for time, line, at, cells in self._sorted.execute(
            "SELECT * FROM rows ORDER BY time, rowid"
        ):
            yield Event(time, appliers[at], appliers[at], (line, orjson.loads(cells)))

    def _wanted_rows(self) -> Iterator[tuple[float, int, int, bytes]]:
        sheet, untimed = self._source.sheet, 0
        sheet.clock.rewind()
        rows = progress(f"sorting {sheet.path.name}", "rows", sheet.rows(), sheet.row_count)
        for line, written, names, cells in rows:
            plan = self._source.plan(names)
            if not plan.sensors and plan.label is None:
                continue
            if not is_blank(written):
                at = self._names.setdefault(names, len(self._names))
                yield sheet.clock.read(written, line), line, at, orjson.dumps(cells)
            else:
                untimed += 1
        if untimed:
            sheet.table.notes[f"rows without a time are skipped: {untimed:,}"] = None

    def _applier(self, names: Names, scene: Scene) -> Callable[[float, Any], None]:
        source, sensors = self._source, scene.builder.sensors
        plan = source.plan(names)
        layout = source.sheet.layout
        holds_label = layout.main is not None and layout.label is None

        def apply(time: float, row: tuple[int, Sequence[str]]) -> None:
            line, cells = row
            for cell, at, read in plan.sensors:
                # A joined table leaves a cell empty when only the other sensors spoke.
                if cells[cell] or self.is_continuous:
                    reading = read(cells[cell])
                    sensors[at].take(reading, time, time)
                    scene.is_triggered |= at in scene.triggers
                    if type(reading) is Rejected:
                        source.reject(names[cell], line, reading)
            if plan.label is not None:
                label = source.class_of.get(cells[plan.label])
                if holds_label:
                    scene.held_label = lambda time: label
                elif label:
                    scene.next_label, scene.is_triggered = label, True

        return apply


class RecordingFeed:
    is_continuous = True

    def __init__(self, path: Path, model: ModelConfig) -> None:
        self._path, self._model = path, model

    def times(self) -> Iterator[float]:
        return (message.time for message in self._messages())

    def events(self, scene: Scene) -> Iterator[Event]:
        router = Router([self._model.label_topic])

        def trigger(now: float, wall: float) -> None:
            scene.is_triggered = True

        def apply(time: float, message: RecordedMessage) -> None:
            if message.topic != self._model.label_topic:
                router.deliver(message.topic, message.payload, time, time, message.retained)
            else:
                scene.label_newest(bare_label(message, self._model))

        for at, sensor in enumerate(scene.builder.sensors):
            router.add(sensor, trigger if at in scene.triggers else None)
        self._add_label_device(router, scene)
        for message in self._messages():
            yield Event(message.time, self, apply, message)

    def _messages(self) -> Iterator[RecordedMessage]:
        latest = 0.0
        for message in progress(
            f"reading {self._path.name}", "messages", read_recording(self._path)
        ):
            latest = max(latest, message.time)  # the recorder's clock may have been set back
            yield message._replace(time=latest)

    def _add_label_device(self, router: Router, scene: Scene) -> None:
        if self._model.label_from is None:
            return
        device = Sensor(self._model.label_from.sensor)

        def current(time: float) -> str | None:
            value = device.fresh(time)
            return device.config.categories[int(value)] if isinstance(value, float) else None

        if self._model.label_from.hold:
            router.add(device)
            scene.held_label = current
        else:
            router.add(device, lambda now, wall: scene.label_newest(current(now)))
