"""What the stored files alone say about a model, whether or not a gateway is running."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import read_adaptations
from edge_runtime.core.steady_state import UNKNOWN
from edge_runtime.core.suspects import suspects_of
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_file import READ_ERRORS
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.orphans import objection_to
from edge_runtime.store.versions import Version, Versions
from edge_runtime.tasks import task_for
from edge_runtime.tasks.task import Outcome

QUALITY_WINDOW = 2000  # labelled frames, of all places together...
PLACE_WINDOW = 40  # ...but at least so many of each


def stored_status(folder: ModelFolder, config: ModelConfig | None) -> dict[str, Any]:
    """Without a config, the model is taken to be as it last ran."""
    saved, newest = folder.runtime_state(), folder.frames().newest()
    last_ran = ModelSpec(sensors=(), classes=newest.layout.classes if newest else ())
    version = folder.versions.newest() or Version(spec=last_ran)
    spec = config.spec if config else version.spec
    objection = objection_to(folder, config, version) if config else None
    status: dict[str, Any] = {
        "state": None,
        "model_version": version.number,
        "task": spec.task,
        "labels_stored": 0,
        "labels_learned": 0,
        "labels_refused": saved.get("labels_refused", {}),
        "last_refusal": saved.get("last_refusal"),
        "losses": folder.losses(),
    }
    try:
        with folder.labels() as labels:
            status |= summarise_labels(folder, labels, spec, version.cursor_for(spec))
            fault = folder.missing_labels(labels)
    except READ_ERRORS as error:
        fault = f"cannot read {folder.labels_path}: {error}. `run` rescues what it can."
    by_place, differing = status.pop("by_place", {}), list(read_adaptations(version.state))
    listed: dict[str, ModelConfig | None] = dict.fromkeys(folder.place_names())
    if config:
        listed = {each.place: each for each in config.listed_places or ()}
    if listed or (config and not config.places):
        status["differing"] = differing
        status["places"] = {
            name: _place_status(folder.at(name), each) | place_labels(name, by_place, differing)
            for name, each in listed.items()
        }
    else:
        status |= _place_status(folder, config)
    return status | {"problems": list(filter(None, [fault, objection]))}


def place_labels(
    place: str, by_place: Mapping[str, dict[str, Any]], differing: Collection[str]
) -> dict[str, Any]:
    return {"labels_stored": 0, **by_place.get(place, {}), "differs": place in differing}


def summarise_labels(
    folder: ModelFolder, labels: LabelStore, spec: ModelSpec, cursor: int, with_quality: bool = True
) -> dict[str, Any]:
    summary: dict[str, Any] = {**count_labels(labels, cursor), "losses": folder.losses()}
    if with_quality and (task := task_for(spec)).has_network:
        counts = labels.places()
        limit = max(QUALITY_WINDOW // max(len(counts), 1), PLACE_WINDOW)
        outcomes = {place: labels.outcomes(limit, place) for place in counts}
        summary["quality"] = task.quality(_side_by_side(outcomes.values()))
        summary["by_place"] = {
            place: {"labels_stored": count, "quality": task.quality(outcomes[place])}
            for place, count in counts.items()
            if place
        }
    return summary


def _place_status(folder: ModelFolder, config: ModelConfig | None) -> dict[str, Any]:
    newest, is_unknown = folder.frames().newest(), folder.runtime_state().get("is_unknown")
    status: dict[str, Any] = {"state": UNKNOWN if is_unknown else newest and newest.state}
    if config and config.spec.has_sensor_model:
        with suppress(OSError):
            assessment = folder.sensor_models.load(config)[0].latest
            status["warm_up"] = round(assessment.warm_up, 3)
            status["suspects"] = list(suspects_of(config, assessment))
    return status


def _side_by_side(places: Iterable[list[Outcome]]) -> list[Outcome]:
    """Each place's newest come last, so that what rises lately in all of them shows as drift."""
    rounds = zip_longest(*map(reversed, places))
    return [each for alike in rounds for each in alike if each is not None][::-1]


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
