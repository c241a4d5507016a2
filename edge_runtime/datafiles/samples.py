"""Data files as a stream of samples. `open_file` is the way in.

Opening reads each file through once, to learn its columns, classes, decimal mark and date order.
No reading is kept from that pass, so a sample never depends on the values of later rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import ModelConfig, SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.datafiles.labels import Classes, Labels, NumberLabels
from edge_runtime.datafiles.layout import DUMP, WIDE
from edge_runtime.datafiles.names import find_name
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.playback import Feed, Playback, timer_step
from edge_runtime.datafiles.recorded_labels import RecordedLabels
from edge_runtime.datafiles.recording import is_recording
from edge_runtime.datafiles.recording_feed import RecordingFeed
from edge_runtime.datafiles.rows import row_samples
from edge_runtime.datafiles.selection import Selection
from edge_runtime.datafiles.sheet import Sheet
from edge_runtime.datafiles.sheet_feed import SheetFeed
from edge_runtime.datafiles.source import Source, file_digest
from edge_runtime.datafiles.spans import label_spans, read_spans

_DEFAULTS = FileOptions()


class DataFiles:
    """One file or several. `label` names a column or an entity.

    `model` gives the sensors and classes; without it they are read from the files. Each row of a
    wide file is one frame, unless `as_live` asks for timed rows to be held and paced as messages.
    """

    def __init__(
        self,
        files: Path | str | Sequence[Path | str],
        label: str | None = None,
        *,
        model: ModelConfig | None = None,
        options: FileOptions = _DEFAULTS,
        as_live: bool = False,
    ) -> None:
        paths = [Path(files)] if isinstance(files, Path | str) else list(map(Path, files))
        self.name, self._model = ", ".join(map(str, paths)), model
        self._recordings = [path for path in paths if path.is_file() and is_recording(path)]
        if self._recordings and model is None:
            raise InputError(f"{self._recordings[0]} is a recording. Add --config, to decode it.")
        self._played = [RecordingFeed(path, model) for path in self._recordings if model]
        device = model.label_from.sensor if model and model.label_from else SensorConfig(name="")
        usual = [device.column or device.field, "label", "class", "target"]
        usual += ["anomaly"] if options.task == "watch" else []
        label_names = [name for name in usual if name] if label is None else [label]
        wanted = [sensor.column or sensor.name for sensor in model.sensors] if model else []
        tables = [path for path in paths if path not in self._recordings]
        sheets = [Sheet(path, options, label_names, wanted) for path in tables]
        ignore = options.ignore if label is None else ()
        labels = {sheet: _label_column(sheet, label_names, ignore) for sheet in sheets}
        if label is not None and sheets and not any(labels.values()):
            advice = suggest(label, (n for s in sheets for n in (*s.columns, *s.table.header)))
            raise InputError(f"{sheets[0].path} has no column {label!r} for --label. {advice}")
        classes = _read_classes(labels, model, device, options)
        self._spans = read_spans(options.labels, options, classes) if options.labels else []
        self._chosen = Selection(labels, model, options)
        self.sensors, self.classes = tuple(self._chosen.sensors), classes.names
        self._sources = [
            Source(sheet, self.sensors, series, labels[sheet], classes, options.decimal)
            for sheet, series in self._chosen.series.items()
        ]
        self._check_sensors()
        self._every = (model.every if model else None) or options.every
        self._row_pace = self._every if as_live else None
        self._feeds = self._open_feeds(as_live or bool(options.every), options)
        self._series = _as_series(self._feeds)
        self.step = options.every or self._every
        if self._every and not options.every and any(feed.is_continuous for feed in self._feeds):
            self.step = timer_step(self._feeds, self._every)
        self.is_timed = all(sheet.layout.time for sheet in sheets)
        # How many samples there are, where that is known without making them.
        self.length = None if self._feeds else sum(sheet.row_count for sheet in sheets)

    def samples(self) -> Iterator[Sample]:
        for feeds in self._series:
            samples = partial(self._samples_of, feeds)
            yield from label_spans(self._spans, samples) if self._spans else samples()

    def _samples_of(self, feeds: list[Feed]) -> Iterator[Sample]:
        sources = [feed.source for feed in feeds if isinstance(feed, SheetFeed)] or self._sources
        for source in sources:
            source.rejected.clear()
        if not feeds:
            yield from row_samples(sources, self._row_pace)
            return
        # The file with the labels stays the same when a sensor's file is added.
        tables = [each.sheet.path for each in sorted(sources, key=lambda each: not each.label)]
        digest = file_digest([*tables, *self._recordings][0])
        for frame_id, sample in Playback(self._engine_config, self.step).play(feeds):
            labelled = self._recorded.label(frame_id, sample) if self._recordings else sample
            yield labelled._replace(file_digest=digest)

    @cached_property
    def _engine_config(self) -> ModelConfig:
        inputs = tuple(name for sensor in self.sensors for name in sensor.inputs)
        model = self._model or ModelConfig.for_rows(ModelSpec(sensors=inputs, classes=self.classes))
        trigger = () if self.step else model.trigger
        return replace(model, sensors=self.sensors, every=self._every, trigger=trigger)

    @cached_property
    def _recorded(self) -> RecordedLabels:
        return RecordedLabels(self._feeds, self._engine_config, self.step)

    def report(self) -> dict[str, Any]:
        """What was used and what was not. Rejected cells are known once the samples are read."""
        sheets = [source.sheet for source in self._sources]
        notes = [f"{sheet.path.name}: {note}" for sheet in sheets for note in sheet.table.notes]
        for name, advice in () if self._recordings else self._chosen.absent.items():
            notes += [f"no column for the sensor {name!r}, so it is missing throughout. {advice}"]
        if self._recordings and (refused := self._recorded.refused):
            counts = ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in refused.items())
            notes.append(f"recorded labels that a gateway would not use: {counts}")
        notes += [note for feed in self._played for note in feed.notes]
        if len(self._series) > 1:
            notes.append("the files cover the same times, so they are read one after another")
        if self._feeds and self.step and self.step != self._every:
            notes.append(f"frames are {format_duration(self.step)} apart; --every sets that")
        series = (pair for source in self._sources for pair in source.series.items())
        return {
            "files": {str(sheet.path): sheet.layout.kind for sheet in sheets}
            | {str(path): "recording" for path in self._recordings},
            "used": {self.sensors[at].name: name for at, name in series},
            "categories": {s.name: list(s.categories) for s in self.sensors if s.map},
            "time": list(dict.fromkeys(name for sheet in sheets for name in sheet.time_columns)),
            "label": next((source.label for source in self._sources if source.label), None),
            "skipped": self._chosen.skipped,
            "rejected": [
                {"file": str(source.sheet.path), "column": name, "cells": count, "first": first}
                for source in self._sources
                for name, (count, first) in source.rejected.items()
            ],
            "notes": notes,
        }

    def _check_sensors(self) -> None:
        if self._recordings or any(self._chosen.series.values()):
            return
        if self._model:
            name, advice = next(iter(self._chosen.absent.items()))
            raise InputError(
                f"{self.name}: no column is named after a sensor of {self._model.name!r}. "
                f"Set each sensor's `column`. For {name!r}: {advice}"
            )
        reasons = [f"{name}: {why}" for name, why in self._chosen.skipped.items()]
        why = "; ".join(reasons)[:300] or "there is only the label"
        raise InputError(f"{self.name}: no column holds readings ({why}). Try --columns.")

    def _open_feeds(self, as_live: bool, options: FileOptions) -> list[Feed]:
        """Nothing when each row is a frame."""
        sheets = [source.sheet for source in self._sources]
        untimed = next((sheet for sheet in sheets if not sheet.layout.time), None)
        kinds = {sheet.layout.kind for sheet in sheets}
        must_merge = bool(self._recordings or kinds - {WIDE, DUMP})
        if untimed and (must_merge or options.labels or options.every):
            raise InputError(
                f"{untimed.path} has no column of dates and times, which is needed to join it to "
                "--labels, --every or another file. If there is one, name it with --time."
            )
        if not must_merge and (untimed or kinds == {DUMP} or not as_live):
            return []
        return [*map(SheetFeed, self._sources), *self._played]


open_file = DataFiles


def _as_series(feeds: list[Feed]) -> list[list[Feed]]:
    """Files are merged into one series, unless they would overwrite each other, as rooms' would."""
    sheets = [feed for feed in feeds if isinstance(feed, SheetFeed)]
    columns = {(*each.source.series, bool(each.source.label)) for each in sheets}
    for one, other in combinations(sheets, 2):
        if sensor := one.disputed_sensor(other):
            if len(columns) == 1 and sheets == feeds:
                return [[feed] for feed in feeds]
            raise InputError(
                f"{one.source.sheet.path} and {other.source.sheet.path} both give the sensor "
                f"{sensor!r} for the same time. Give each place's files to a command of their own."
            )
    return [feeds]


def _label_column(sheet: Sheet, names: list[str], ignore: Sequence[str]) -> str:
    ignored = {find_name(name, sheet.columns) for name in ignore}
    found = (find_name(name, sheet.columns) for name in names)
    return next((name for name in found if name and name not in ignored), "")


def _read_classes(
    labels: dict[Sheet, str], model: ModelConfig | None, device: SensorConfig, options: FileOptions
) -> Labels:
    if options.task == "estimate":
        codes = (*device.missing_values, *options.missing_values)
        return NumberLabels(model.spec.range if model else (), codes)
    fixed = model.spec.classes if model and options.task != "watch" else None
    classes = Classes(fixed, {**device.map, **options.label_map})
    for sheet, name in labels.items():
        blanks = ("unknown",) if sheet.layout.keys or model else ()
        if name and (spellings := sheet.columns[name].spellings):
            classes.add(spellings, f"{sheet.path}, column {name!r}", blanks)
    return classes
