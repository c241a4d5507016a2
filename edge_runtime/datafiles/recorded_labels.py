"""Label messages in a recording that name their frames by id, by time or by range."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

import orjson

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Label, Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.labels import Unusable, parse_label
from edge_runtime.datafiles.recording import RecordedMessage, read_recording
from edge_runtime.datafiles.spans import MAX_SPANS, Spans
from edge_runtime.store.join import TRIGGER_REACH


def bare_label(message: RecordedMessage, model: ModelConfig) -> str | None:
    """The class, if this label is for the newest frame."""
    with suppress(Unusable):
        label = parse_label(message.payload, model.spec.classes)
        if not message.retained and not _names_frames(label):
            return label.name
    return None


class RecordedLabels:
    """They arrive after their frames, so they are collected first. A later one corrects."""

    def __init__(self, paths: Sequence[Path], model: ModelConfig) -> None:
        self.unusable = 0
        self._paths, self._model = paths, model
        labels = self._collect()
        times = self._times_of({label.id for label in labels if label.id is not None})
        # Start, end, order of arrival, class, and whether it is for the nearest frame alone.
        self._marks: list[tuple[float, float, int, str, bool]] = []
        for order, label in enumerate(labels):
            time = label.time if label.id is None else times.get(label.id)
            if label.span is not None:
                self._marks.append((*label.span, order, label.name, False))
            elif time is not None:
                self._marks.append((time, time, order, label.name, True))
            else:
                self.unusable += 1
        self._marks.sort(reverse=True)

    def join(self, samples: Iterable[Sample], overriding: Spans) -> Iterator[Sample]:
        ranges = [mark for mark in self._marks if not mark[4]]
        points = [mark for mark in self._marks if mark[4]]
        active: list[tuple[int, float, str]] = []  # a heap, the latest to arrive on top
        for sample, following in pairwise(chain(samples, [None])):
            assert sample is not None
            time = sample.snapshot.time
            halfway = (time + following.snapshot.time) / 2 if following else math.inf
            while points and points[-1][0] <= halfway:
                start, _, order, name, _ = points.pop()
                if abs(start - time) <= max(self._model.every or 0, TRIGGER_REACH):
                    heapq.heappush(active, (-order, time, name))
            while ranges and ranges[-1][0] <= time:
                _, end, order, name, _ = ranges.pop()
                heapq.heappush(active, (-order, end, name))
            while active and active[0][1] < time:
                heapq.heappop(active)
            if active and not overriding.label_at(time):
                sample = Sample(sample.snapshot, active[0][2], active[0][2])
            yield sample

    def _payloads(self, topic: str) -> Iterator[bytes]:
        for path in self._paths:
            yield from (each.payload for each in read_recording(path) if each.topic == topic)

    def _collect(self) -> list[Label]:
        labels = []
        for payload in self._payloads(self._model.label_topic):
            try:
                label = parse_label(payload, self._model.spec.classes)
            except Unusable:
                self.unusable += 1
                continue
            if _names_frames(label):
                labels.append(label)
            if len(labels) > MAX_SPANS:
                raise InputError(
                    f"the recordings hold over {MAX_SPANS:,} labels that name their frames, "
                    "the limit. Split them, and read one part at a time."
                )
        return labels

    def _times_of(self, ids: set[int]) -> dict[int, float]:
        """An id means something only if the prediction that carried it was recorded too."""
        times = {}
        for payload in self._payloads(self._model.topic("prediction")) if ids else ():
            with suppress(ValueError, KeyError, TypeError):
                prediction = orjson.loads(payload)
                if prediction["id"] in ids:
                    times[prediction["id"]] = float(prediction["time"])
        return times


def _names_frames(label: Label) -> bool:
    return (label.id, label.time, label.span) != (None, None, None)
