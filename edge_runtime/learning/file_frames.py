"""The labelled frames of data files, ready to be stored. No torch."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from edge_runtime.config.records import Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.stored_frame import FILE, Labelled, StoredFrame, pack
from edge_runtime.learning.frame_sample import FrameSample
from edge_runtime.learning.warming import offer_sensor_model
from edge_runtime.store.file_labels import FileLabels, FileRow
from edge_runtime.store.folder import LABELS_SHARE, ModelFolder, StateFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.orphans import require_fit
from edge_runtime.store.summary import count_labels

STORED_AT_ONCE = 10_000
PLACES_AT_ONCE = 32  # each holds files open


class PlaceSamples(NamedTuple):
    config: ModelConfig
    samples: Iterable[Sample]
    spacing: float = 0.0  # seconds between its frames


def open_for_training(state: StateFolder, model: ModelConfig) -> ModelFolder:
    folder = state.model_for(model)
    require_fit(folder, model)
    state.prepare()
    folder.save_names()
    return folder


def store_only(
    state: StateFolder, model: ModelConfig, places: Iterable[PlaceSamples]
) -> dict[str, Any]:
    """For a follower, whose gateway sends them to the learner."""
    folder = open_for_training(state, model)
    with folder.sound_labels() as labels:
        counts = store_frames(folder, labels, model, places, FrameSample(), lambda is_last: None)
        return counts | {"labels_stored": count_labels(labels, 0)["labels_stored"]}


def store_frames(
    folder: ModelFolder,
    labels: LabelStore,
    model: ModelConfig,
    places: Iterable[PlaceSamples],
    sample: FrameSample,
    after_chunk: Callable[[bool], object],
) -> dict[str, int]:
    """`after_chunk(is_last)` may learn what has been stored, before any of it is pruned."""
    rows, from_files = _in_time_order(folder, places, sample), FileLabels(labels, folder)
    is_last = False
    while not is_last:
        chunk = list(islice(rows, STORED_AT_ONCE))
        is_last = len(chunk) < STORED_AT_ONCE
        from_files.add(chunk)
        after_chunk(is_last)
        labels.prune(int(model.max_disk * LABELS_SHARE))
    return {f"labels_{kind}": count for kind, count in from_files.counts.items()}


def _in_time_order(
    folder: ModelFolder, places: Iterable[PlaceSamples], sample: FrameSample
) -> Iterator[FileRow]:
    """As a gateway would have had them: the last place must not seem to be the newest truth."""
    remaining = iter(places)
    while some := list(islice(remaining, PLACES_AT_ONCE)):
        streams = (_labelled_frames(folder, each, sample) for each in some)
        yield from heapq.merge(*streams, key=lambda row: row.labelled.frame.time)


def _labelled_frames(
    folder: ModelFolder, place: PlaceSamples, sample: FrameSample
) -> Iterator[FileRow]:
    config, engine = place.config, ModelEngine(place.config)
    settings = repr((config.sensors, config.every, config.trigger))
    reading = hashlib.sha256(settings.encode()).hexdigest()[:6]
    for snapshot, _, label, weight, file_digest, frame_id in place.samples:
        _, time, inputs, step, _ = engine.frame(snapshot)
        sample.add(inputs)
        if label is not None:
            frame = StoredFrame(
                0, time, engine.layout, pack(inputs), step=step, origin=FILE, place=config.place
            )
            row = Labelled(frame, label, weight, f"{file_digest}:{reading}")
            yield FileRow(row, frame_id, place.spacing)
    if engine.sensor_model:
        offer_sensor_model(folder.at(config.place), config, engine.sensor_model)
