"""What the stored files alone say about a model, whether or not a gateway is running."""

from contextlib import suppress
from typing import Any

from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.steady_state import UNKNOWN
from edge_runtime.core.suspects import suspects_of
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_file import READ_ERRORS
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.orphans import objection_to
from edge_runtime.store.versions import Version, Versions
from edge_runtime.tasks import task_for

QUALITY_WINDOW = 2000  # labelled frames


def stored_status(folder: ModelFolder, config: ModelConfig | None) -> dict[str, Any]:
    """Without a config, the model is taken to be as it last ran."""
    saved, newest = folder.runtime_state(), folder.frames().newest()
    last_ran = ModelSpec(sensors=(), classes=newest.layout.classes if newest else ())
    version = folder.versions.newest() or Version(spec=last_ran)
    spec = config.spec if config else version.spec
    objection = objection_to(folder, config, version) if config else None
    status = {
        "state": UNKNOWN if saved.get("is_unknown") else newest and newest.state,
        "model_version": version.number,
        "task": spec.task,
        "labels_stored": 0,
        "labels_learned": 0,
        "labels_refused": saved.get("labels_refused", {}),
        "last_refusal": saved.get("last_refusal"),
        "losses": folder.losses(),
    }
    if config and spec.has_sensor_model:
        with suppress(OSError):
            assessment = folder.sensor_models.load(config)[0].latest
            status["warm_up"] = round(assessment.warm_up, 3)
            status["suspects"] = list(suspects_of(config, assessment))
    try:
        with folder.labels() as labels:
            status |= summarise_labels(folder, labels, spec, version.cursor_for(spec))
            fault = folder.missing_labels(labels)
    except READ_ERRORS as error:
        fault = f"cannot read {folder.labels_path}: {error}. `run` rescues what it can."
    return status | {"problems": list(filter(None, [fault, objection]))}


def summarise_labels(
    folder: ModelFolder, labels: LabelStore, spec: ModelSpec, cursor: int, with_quality: bool = True
) -> dict[str, Any]:
    summary = {**count_labels(labels, cursor), "losses": folder.losses()}
    if with_quality and (task := task_for(spec)).has_network:
        summary["quality"] = task.quality(labels.outcomes(QUALITY_WINDOW))
    return summary


def count_labels(labels: LabelStore, cursor: int) -> dict[str, int]:
    counts = labels.counts(cursor)
    return {
        "labels_stored": counts.stored,
        "labels_learned": counts.stored - counts.waiting,
        "labels_pruned": counts.pruned,
    }


def list_versions(versions: Versions) -> list[dict[str, Any]]:
    """Newest first."""
    return [
        {
            "version": each.number,
            "time": each.time,
            "origin": each.origin,
            "restores": each.restores,
        }
        for each in versions.newest_first()
    ]
