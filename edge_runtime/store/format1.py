"""All that is known of state format 1. Each part is brought up to date as it is read.

Only the label file is rewritten, when it is first opened for writing: label_repair.py copies it
through the views below. Frames expire, and versions are pruned, in their own time.
"""

import sqlite3
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from edge_runtime.config.records import Arrays

LABELS_ID = "format 1"
RUNTIME_STATE = "notes.json"
INHERITED = "../inherited.npz"  # one file, which the last import wrote
RECORD_HEAD = struct.Struct("<ddfIbbbx")
_ARRAYS = {"trust": "expert_weights", "plain_trust": "plain_expert_weights", "haste": "decay"}
_LABEL_VIEWS = f"""
CREATE TEMP VIEW labels AS SELECT
    seq, seq AS number, frame_id, '' AS place, iif(frame_id < 0, 'file', 'scheduled') AS origin,
    '' AS source, iif(frame_id < 0, seq, frame_id % 4294967296) AS step, time, class AS target,
    weight, served AS answer, last_label, layout, inputs, NULL AS checksum
    FROM main.labels WHERE withdrawn IS NULL;
CREATE TEMP VIEW withdrawn AS
    SELECT frame_id, seq AS number, withdrawn AS version FROM main.labels WHERE withdrawn NOT NULL;
CREATE TEMP VIEW totals AS SELECT *, '{LABELS_ID}' AS id, 0 AS revision FROM main.totals;
"""


def show_labels_as_current(db: sqlite3.Connection) -> None:
    db.executescript(_LABEL_VIEWS)


def upgrade_record(frame_id: int, head: tuple[Any, ...]) -> tuple[Any, ...]:
    answers = (np.nan if index < 0 else index for index in head[4:])
    return *head[:4], *answers, frame_id % 2**32, False


def upgrade_about(about: dict[str, Any]) -> dict[str, Any]:
    if "inherits" not in about:
        return about
    inherited = INHERITED if about.pop("inherits") else None
    return about | {"inherited": inherited, "labels_id": LABELS_ID}


def upgrade_trainer_state(state: Arrays, number_of: Callable[[int], int | None]) -> Arrays:
    """Three arrays had other names, and labels were known by their frames' ids."""
    if "drift_id" not in state:
        return state
    kept = {_ARRAYS.get(name, name): array for name, array in state.items()}
    turns: list[Any] = kept.pop("turns").tolist()
    track = [(number_of(frame_id), frame_id % 2**32, missed) for frame_id, missed in turns]
    kept["track"] = np.array([row for row in track if row[0]], np.int64).reshape(-1, 3)
    kept["drift_number"] = np.array([number_of(int(kept.pop("drift_id")[0])) or 0])
    return kept
