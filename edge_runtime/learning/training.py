"""Work on a state folder that needs torch and no gateway: `train` and `export`."""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from edge_runtime.config.records import Sample
from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.layout import FrameLayout
from edge_runtime.core.pipeline import Pipeline
from edge_runtime.learning.export import export_file, export_graph
from edge_runtime.learning.replay_restore import recall
from edge_runtime.learning.schedule import to_examples
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.learning.training_session import TrainingSession
from edge_runtime.store.exchange import resume_metadata
from edge_runtime.store.folder import LABELS_SHARE, ModelFolder, StateFolder
from edge_runtime.store.labels import Labelled
from edge_runtime.store.packing import StoredFrame, pack
from edge_runtime.store.summary import count_labels
from edge_runtime.store.versions import Version

STORED_AT_ONCE = 10_000


def train(
    config: Config,
    model: ModelConfig,
    samples: Iterable[Sample],
    progress: Callable[[int], object] = lambda labels: None,
) -> dict[str, Any]:
    """`progress` is told how many more labels have been learned."""
    state = StateFolder(config.state_dir)
    state.prepare()
    folder = state.model(model.name)
    rows, added = _labelled_frames(samples, model.spec), 0
    with folder.labels(write=True) as labels:
        course = TrainingSession(folder, model.spec, model.max_disk, export_trainer)
        labels.number_after(course.cursor)
        more = True
        while more:
            chunk = list(islice(rows, STORED_AT_ONCE))
            more = len(chunk) == STORED_AT_ONCE
            with labels.transaction():
                added += labels.add(chunk)
            while count := course.study():
                progress(count)
            if not more:
                course.finish()
            if course.unsaved:
                course.save()
            labels.prune(int(model.max_disk * LABELS_SHARE))
        counts = count_labels(labels, course.cursor, model.spec.classes)
        return {"labels_added": added, **counts, "model_version": course.number}


def export_version(folder: ModelFolder, version: Version | None, model: ModelConfig) -> bytes:
    """A self-contained file of `version`, with the sensors and classes that `model` has today."""
    spec, period = model.spec, {"every": str(model.every)} if model.every else {}
    if version is None or not version.state:
        return export_file(build_trainer(spec), period)
    trainer = build_trainer(spec if version.resumes(spec) else version.spec)
    trainer.restore(version.spec, version.state)
    with folder.labels() as labels:
        last = labels.newest_live(version.cursor)
    known = recall(folder, version, trainer.spec)
    examples = to_examples(known) if known else None
    metadata = resume_metadata(
        trainer.spec, trainer.state(), examples, last.frame.id if last else None
    )
    return export_file(trainer, metadata | period)


def export_trainer(trainer: Trainer) -> bytes:
    return export_graph(trainer.served, trainer.spec)


def _labelled_frames(samples: Iterable[Sample], spec: ModelSpec) -> Iterator[Labelled]:
    pipeline, layout = Pipeline(spec), FrameLayout.of(spec)
    for sample in samples:
        _, time, inputs = pipeline.frame(sample.snapshot)
        if sample.label is not None:
            # The id follows from the content, so training on a file twice stores it once.
            content = struct.pack("<d", time) + inputs.readings.tobytes()
            frame_id = -1 - int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())
            yield Labelled(StoredFrame(frame_id, time, layout, pack(inputs)), sample.label)
