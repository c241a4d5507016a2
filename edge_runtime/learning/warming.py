"""Warming a stored sensor model up from data files. No torch."""

from collections.abc import Iterable
from typing import Any

from edge_runtime.config.records import Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.sensor_models import state_of
from edge_runtime.tasks.watch.faults import is_fault


def warm_up(
    folder: ModelFolder, config: ModelConfig, samples: Iterable[Sample], is_timed: bool
) -> dict[str, Any]:
    """All the samples are normal, but for those whose label says otherwise."""
    before = state_of(config, folder.sensor_models.load(config)[0])
    model, _ = folder.sensor_models.load(config, with_present=False)
    model.warm_up.is_extended = True
    left_out = skipped = 0
    for snapshot, truth, *_ in samples:
        if is_fault(truth):
            left_out, skipped = left_out + 1, skipped + 1
            continue
        ticks, skipped = snapshot.ticks + skipped, 0
        model.step(
            snapshot._replace(ticks=ticks, seconds=snapshot.seconds * ticks / snapshot.ticks)
        )
    model.warm_up.is_extended = False
    if not is_timed:
        model.warm_up.waive_duration()
    after = state_of(config, model, with_present=False)
    number = folder.sensor_models.add_change(config, before, after, "trained")
    return {"faulty_frames": left_out, "warm_up": model.warm_up.progress, "model_version": number}


def offer_sensor_model(folder: ModelFolder, config: ModelConfig, model: SensorModel) -> None:
    """A classifier's files stand in for its warm-up, and never for what the gateway has seen."""
    stored, _ = folder.sensor_models.load(config)
    if not stored.warm_up.is_over and model.warm_up.frames > stored.warm_up.frames:
        after = state_of(config, model, with_present=False)
        folder.sensor_models.add_change(config, state_of(config, stored), after, "trained")
