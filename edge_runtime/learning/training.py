"""Work on a state folder that needs torch and no gateway: `train` and `export`."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from edge_runtime.config.records import Sample
from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.stored_frame import FILE, Labelled, StoredFrame, pack
from edge_runtime.learning.export import export_file, export_graph
from edge_runtime.learning.frame_sample import FrameSample, served_frames
from edge_runtime.learning.replay_restore import restore_trainer
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.learning.training_session import TrainingSession
from edge_runtime.learning.warming import offer_sensor_model
from edge_runtime.store.exchange import resume_metadata
from edge_runtime.store.file_labels import FileLabels, FileRow
from edge_runtime.store.folder import LABELS_SHARE, ModelFolder, StateFolder
from edge_runtime.store.orphans import require_fit
from edge_runtime.store.summary import count_labels
from edge_runtime.store.versions import Version

STORED_AT_ONCE = 10_000


def train(
    config: Config,
    model: ModelConfig,
    samples: Iterable[Sample],
    progress: Callable[[int], object] = lambda labels: None,
    spacing: float = 0.0,
) -> dict[str, Any]:
    """`progress` is told how many more labels have been learned. Frames are `spacing` s apart."""
    state = StateFolder(config.state_dir)
    folder = state.model_for(model)
    require_fit(folder, model)
    state.prepare()
    folder.save_names()
    sample, served = FrameSample(), served_frames(folder, model.spec)
    engine = ModelEngine(model)
    rows = _labelled_frames(samples, engine, sample)
    with folder.sound_labels() as labels:
        session = TrainingSession(
            folder, model.spec, model.max_disk, export_trainer, lambda: sample() or served()
        )
        with labels.transaction():
            labels.number_after(session.cursor)
        from_files = FileLabels(labels, folder.frames(), spacing)
        more = True
        while more:
            chunk = list(islice(rows, STORED_AT_ONCE))
            more = len(chunk) == STORED_AT_ONCE
            from_files.add(chunk)
            while count := session.learn_pending():
                progress(count)
            if not more:
                session.finish()
            if session.unsaved:
                session.save()
            labels.prune(int(model.max_disk * LABELS_SHARE))
        if engine.sensor_model:
            offer_sensor_model(folder, model, engine.sensor_model)
        changes = {f"labels_{kind}": count for kind, count in from_files.counts.items()}
        return {**changes, **count_labels(labels, session.cursor), "model_version": session.number}


def export_version(folder: ModelFolder, version: Version | None, model: ModelConfig) -> bytes:
    """A self-contained file of `version`, with the sensors and classes that `model` has today."""
    period = {"every": str(model.every)} if model.every else {}
    if version is None or not version.state:
        return export_file(build_trainer(model.spec), period)
    spec = model.spec if version.resumes(model.spec) else version.spec
    with folder.labels() as labels:
        schedule = restore_trainer(folder, labels, version, spec, served_frames(folder, spec))[0]
        last = labels.newest_served(version.cursor)
    trainer, taught = schedule.trainer, schedule.taught
    sensors = (
        folder.sensor_models.load(replace(ModelConfig.for_rows(spec), warm_up=model.warm_up))[0]
        if spec.has_sensor_model
        else None
    )
    return export_file(
        trainer, resume_metadata(spec, trainer.shared_state(), taught, sensors, last) | period
    )


def export_trainer(trainer: Trainer) -> bytes:
    return export_graph(trainer.served, trainer.spec)


def _labelled_frames(
    samples: Iterable[Sample], engine: ModelEngine, sample: FrameSample
) -> Iterator[FileRow]:
    model = engine.config
    settings = repr((model.sensors, model.every, model.trigger))
    reading = hashlib.sha256(settings.encode()).hexdigest()[:6]
    for snapshot, _, label, weight, file_digest, frame_id in samples:
        _, time, inputs, step, _ = engine.frame(snapshot)
        sample.add(inputs)
        if label is not None:
            frame = StoredFrame(0, time, engine.layout, pack(inputs), step=step, origin=FILE)
            yield FileRow(Labelled(frame, label, weight, f"{file_digest}:{reading}"), frame_id)
