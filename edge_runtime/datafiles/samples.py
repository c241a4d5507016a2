"""Data files as a stream of samples. `open_file` is the way in.

Opening reads each file through once, to learn its columns, classes, decimal mark and date order.
No reading is kept from that pass, so a sample never depends on the values of later rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.datafiles.classes import Classes
from edge_runtime.datafiles.layout import DUMP, WIDE
from edge_runtime.datafiles.names import find_name
from edge_runtime.datafiles.numbers import NumberLabels
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.playback import Feed, Playback, timer_step
from edge_runtime.datafiles.recorded_labels import RecordedLabels
from edge_runtime.datafiles.recording import is_recording
from edge_runtime.datafiles.recording_feed import RecordingFeed
from edge_runtime.datafiles.rows import row_samples
from edge_runtime.datafiles.selection import select
from edge_runtime.datafiles.series import stand_apart
from edge_runtime.datafiles.sheet import Sheet
from edge_runtime.datafiles.sheet_feed import SheetFeed
from edge_runtime.datafiles.source import Source, file_digest
from edge_runtime.datafiles.spans import Spans, read_spans

USUAL_LABELS = ("label", "class", "target")
FAULT_LABELS = ("anomaly",)


def open_file(
    paths: Path | str | Sequence[Path | str],
    label: str | None = None,
    *,
    model: ModelConfig | None = None,
    options: FileOptions | None = None,
    as_live: bool = False,
) -> "DataFiles":
    """Opens one file or several. `label` names a column or an entity.

    `model` gives the sensors and classes; without it they are read from the files. Each row of a
    wide file is one frame, unless `as_live` asks for timed rows to be held and paced as messages.
    """
    listed = [paths] if isinstance(paths, Path | str) else paths
    return DataFiles(list(map(Path, listed)), label, model, options or FileOptions(), as_live)


class DataFiles:
    def __init__(
        self,
        paths: list[Path],
        label: str | None,
        model: ModelConfig | None,
        options: FileOptions,
        as_live: bool,
    ) -> None:
        self.name = ", ".join(map(str, paths))
        self._model = model
        self._recordings = [path for path in paths if path.is_file() and is_recording(path)]
        if self._recordings and model is None:
            raise InputError(
                f"{self._recordings[0]} is a recording of raw messages. "
                "Add --config, whose sensors say how to read them."
            )
        label_names = _label_names(label, model, options)
        wanted = [sensor.column or sensor.name for sensor in model.sensors] if model else []
        sheets = [
            Sheet(p, options, label_names, wanted) for p in paths if p not in self._recordings
        ]
        labels = _label_columns(sheets, label_names, label, options.ignore)
        self._classes = _read_classes(labels, model, options)
        self._spans = (
            read_spans(options.labels, options, self._classes) if options.labels else Spans()
        )
        self._chosen = select(sheets, labels, model.sensors if model else None, options)
        self.sensors = tuple(self._chosen.sensors)
        self.classes = self._classes.names
        self._sources = [
            Source(sheet, self.sensors, series, labels.get(sheet), self._classes, options.decimal)
            for sheet, series in self._chosen.sources.items()
        ]
        self._check_sensors()
        self._every = (model.every if model else None) or options.every
        self._paced_rows = as_live
        self._feeds = self._open_feeds(as_live or bool(options.every), options)
        tables = [feed for feed in self._feeds if isinstance(feed, SheetFeed)]
        self._are_apart = stand_apart(tables, self.sensors, len(self._recordings))
        self.step = options.every or self._every
        if self._every and not options.every and any(feed.is_continuous for feed in self._feeds):
            self.step = timer_step(self._feeds, self._every)
        self.is_timed = all(sheet.layout.time for sheet in sheets)
        # How many samples there are, where that is known without making them.
        self.length = None if self._feeds else sum(sheet.row_count for sheet in sheets)

    def samples(self) -> Iterator[Sample]:
        series = [(self._feeds, self._sources)]
        if self._are_apart:
            series = [([feed], [each]) for feed, each in zip(*series[0], strict=True)]
        for feeds, sources in series:
            samples = partial(self._samples_of, feeds, sources)
            yield from self._spans.label(samples) if self._spans.spans else samples()

    def _samples_of(self, feeds: list[Feed], sources: list[Source]) -> Iterator[Sample]:
        for source in sources:
            source.rejected.clear()
        if not feeds:
            yield from row_samples(sources, self.sensors, self._every if self._paced_rows else None)
            return
        # The file with the labels stays the same when a sensor's file is added.
        first = next((each for each in sources if each.label), sources[0] if sources else None)
        digest = first.digest if first else file_digest(self._recordings[0])
        recorded = self._recorded
        for frame_id, sample in Playback(self._engine_config, self.step).play(feeds):
            labelled = recorded.label(frame_id, sample) if recorded else sample
            yield labelled._replace(file_digest=digest)

    @cached_property
    def _engine_config(self) -> ModelConfig:
        inputs = tuple(name for sensor in self.sensors for name in sensor.inputs)
        model = self._model or ModelConfig.for_rows(ModelSpec(sensors=inputs, classes=self.classes))
        trigger = () if self.step else model.trigger
        return replace(model, sensors=self.sensors, every=self._every, trigger=trigger)

    @cached_property
    def _recorded(self) -> RecordedLabels | None:
        if not self._recordings:
            return None
        return RecordedLabels(self._feeds, self._engine_config, self.step)

    def report(self) -> dict[str, Any]:
        """What was used and what was not. Rejected cells are known once the samples are read."""
        notes = [
            f"{source.sheet.path.name}: {note}"
            for source in self._sources
            for note in source.sheet.table.notes
        ]
        if not self._recordings:
            notes += [
                f"no column for the sensor {name!r}, so it is missing throughout. {advice}"
                for name, advice in self._chosen.absent.items()
            ]
        if self._recorded and (refused := self._recorded.refused):
            counts = ", ".join(
                f"{count} {kind.replace('_', ' ')}" for kind, count in refused.items()
            )
            notes.append(f"recorded labels that a gateway would not use: {counts}")
        if self._are_apart:
            notes.append("the files cover the same times, so they are read one after another")
        if self._feeds and self.step and self.step != self._every:
            notes.append(f"frames are {format_duration(self.step)} apart; --every sets that")
        sheets = [source.sheet for source in self._sources]
        return {
            "files": {str(sheet.path): sheet.layout.kind for sheet in sheets}
            | {str(path): "recording" for path in self._recordings},
            "used": {
                self.sensors[at].name: name
                for series in self._chosen.sources.values()
                for at, name in series.items()
            },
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
        if self._recordings or any(self._chosen.sources.values()):
            return
        if self._model:
            name, advice = next(iter(self._chosen.absent.items()))
            raise InputError(
                f"{self.name}: no column is named after a sensor of {self._model.name!r}. "
                f"Set each sensor's `column`. For {name!r}: {advice}"
            )
        skipped = "; ".join(f"{name}: {why}" for name, why in self._chosen.skipped.items())
        raise InputError(
            f"{self.name}: no column holds readings ({skipped[:300] or 'there is only the label'})."
            " Name some with --columns."
        )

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
        feeds: list[Feed] = [SheetFeed(source) for source in self._sources]
        if self._model:
            feeds += [RecordingFeed(path, self._model) for path in self._recordings]
        return feeds


def _label_names(label: str | None, model: ModelConfig | None, options: FileOptions) -> list[str]:
    if label is not None:
        return [label]
    device = model.label_from.sensor if model and model.label_from else None
    names = [device.column or device.field] if device else []
    return [
        name for name in (*names, *USUAL_LABELS, *FAULT_LABELS * (options.task == "watch")) if name
    ]


def _label_columns(
    sheets: list[Sheet], names: list[str], asked: str | None, ignore: Sequence[str]
) -> dict[Sheet, str]:
    labels = {}
    for sheet in sheets:
        ignored = {find_name(name, sheet.columns) for name in ignore if asked is None}
        found = (find_name(name, sheet.columns) for name in names)
        if column := next((name for name in found if name and name not in ignored), None):
            labels[sheet] = column
    if asked is not None and sheets and not labels:
        columns = [name for sheet in sheets for name in sheet.columns]
        raise InputError(
            f"{sheets[0].path} has no column {asked!r} for --label. {suggest(asked, columns)}"
        )
    return labels


def _read_classes(
    labels: dict[Sheet, str], model: ModelConfig | None, options: FileOptions
) -> Classes | NumberLabels:
    if options.task == "estimate":
        codes = model.label_from.sensor.missing_values if model and model.label_from else ()
        return NumberLabels(model.spec.range if model else (), (*codes, *options.missing_values))
    words = model.label_from.sensor.map if model and model.label_from else {}
    classes = Classes(
        model.spec.classes if model and options.task != "watch" else None,
        {**words, **options.label_map},
    )
    for sheet, name in labels.items():
        blanks = ("unknown",) if sheet.layout.keys or model else ()
        spellings = sheet.columns[name].spellings
        if spellings is not None:
            classes.add(spellings, f"{sheet.path}, column {name!r}", blanks)
    return classes
