"""What the stored files alone say about a model, whether or not a gateway is running."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from edge_runtime.config.spec import ModelSpec
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import Version, Versions
from edge_runtime.tasks.classify.quality import WINDOW, measure_quality


def stored_status(folder: ModelFolder, spec: ModelSpec) -> dict[str, Any]:
    version = folder.versions.newest() or Version(spec=spec)
    notes, newest = folder.read_notes(), folder.frames().newest()
    status = {
        "state": newest.state if newest else None,
        "model_version": version.number,
        "labels_refused": notes.get("labels_refused", {}),
        "last_refusal": notes.get("last_refusal"),
        "problems": [],
    }
    try:
        with folder.labels() as labels:
            counts = count_labels(labels, version.cursor_for(spec), spec.classes)
            return {**status, **counts, "quality": stored_quality(labels, spec.classes)}
    except sqlite3.Error as error:
        problem = f"cannot read {folder.labels_path}: {error}. `run` rescues what it can."
        return {**status, "labels_stored": 0, "labels_learned": 0, "problems": [problem]}


def count_labels(labels: LabelStore, cursor: int, classes: Sequence[str]) -> dict[str, int]:
    counts = labels.counts(cursor, classes)
    return {
        "labels_stored": counts.stored,
        "labels_learned": counts.stored - counts.waiting,
        "labels_pruned": counts.pruned,
    }


def stored_quality(labels: LabelStore, classes: Sequence[str]) -> dict[str, Any]:
    return measure_quality(labels.outcomes(WINDOW), classes)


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
