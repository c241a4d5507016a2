"""Work on a state folder that needs torch and no gateway: `train` and `export`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from edge_runtime.config.settings import ModelConfig
from edge_runtime.learning.export import export_file, export_graph
from edge_runtime.learning.file_frames import PlaceSamples, open_for_training, store_frames
from edge_runtime.learning.frame_sample import FrameSample, served_frames
from edge_runtime.learning.replay_restore import restore_trainer
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.learning.training_session import TrainingSession
from edge_runtime.store.exchange import resume_metadata
from edge_runtime.store.folder import ModelFolder, StateFolder
from edge_runtime.store.summary import count_labels
from edge_runtime.store.versions import Version


def train(
    state: StateFolder,
    model: ModelConfig,
    places: Iterable[PlaceSamples] = (),
    progress: Callable[[int], object] = lambda labels: None,
) -> dict[str, Any]:
    """`progress` is told how many more labels have been learned."""
    folder = open_for_training(state, model)
    sample, served = FrameSample(), served_frames(folder, model.spec)
    with folder.sound_labels() as labels:
        session = TrainingSession(
            folder, model.spec, model.max_disk, export_trainer, lambda: sample() or served()
        )
        with labels.transaction():
            labels.number_after(session.cursor)

        def learn(is_last: bool) -> None:
            while count := session.learn_pending():
                progress(count)
            if is_last:
                session.finish()
            if session.unsaved:
                session.save()

        changes = store_frames(folder, labels, model, places, sample, learn)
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
        if spec.has_sensor_model and model.listed_places is None  # each place has its own
        else None
    )
    return export_file(
        trainer, resume_metadata(spec, trainer.shared_state(), taught, sensors, last) | period
    )


def export_trainer(trainer: Trainer) -> bytes:
    return export_graph(trainer.served, trainer.spec)
