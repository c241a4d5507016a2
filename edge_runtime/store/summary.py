"""What the stored files alone say about a model, whether or not a gateway is running."""

from collections.abc import Sequence
from typing import Any

from edge_runtime.core.quality import WINDOW, measure_quality
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import Versions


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
