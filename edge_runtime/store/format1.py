"""All that is known of state format 1. Each part is brought up to date as it is read.

Only the label file is rewritten, when it is first opened for writing: label_repair.py copies it
through the views below. Frames expire, and versions are pruned, in their own time.
"""

import sqlite3
import struct
from typing import Any

import numpy as np

from edge_runtime.config.records import Arrays

LABELS_ID = "format 1"
RUNTIME_STATE = "notes.json"
INHERITED = "../inherited.npz"  # one file, which the last import wrote
RECORD_HEAD = struct.Struct("<ddfIbbbx")
_SCALED_SPREAD = 0.5
_LABEL_VIEWS = f"""
CREATE TEMP VIEW labels AS SELECT
    seq, seq AS number, frame_id, '' AS place, iif(frame_id < 0, 'file', 'scheduled') AS origin,
    '' AS source, iif(frame_id < 0, seq, frame_id % 4294967296) AS step, time, class AS target,
    weight, served AS answer, served AS sensors_answer, last_label,
    layout, inputs, NULL AS checksum
    FROM main.labels WHERE withdrawn IS NULL;
CREATE TEMP VIEW withdrawn AS
    SELECT 0 AS seq, '' AS place, frame_id, time, seq AS number, withdrawn AS version
    FROM main.labels WHERE withdrawn NOT NULL;
CREATE TEMP VIEW replaced (id, seq, earlier_seq, target, weight) AS
    SELECT 0, 0, 0, '', 0 WHERE FALSE;
CREATE TEMP VIEW places AS SELECT '' AS name, 0 AS labels WHERE FALSE;
CREATE TEMP VIEW totals AS SELECT *, '{LABELS_ID}' AS id, 0 AS revision FROM main.totals;
"""


def show_labels_as_current(db: sqlite3.Connection) -> None:
    db.executescript(_LABEL_VIEWS)


def upgrade_record(frame_id: int, head: tuple[Any, ...]) -> tuple[Any, ...]:
    answer, *others = (np.nan if index < 0 else index for index in head[4:])
    return *head[:4], answer, answer, *others, frame_id % 2**32, False


def upgrade_about(about: dict[str, Any]) -> dict[str, Any]:
    if "inherits" not in about:
        return about
    inherited = INHERITED if about.pop("inherits") else None
    return about | {"inherited": inherited, "labels_id": LABELS_ID}


def is_edge_state(state: Arrays) -> bool:
    """Its edge network had a vote where today's has a forest."""
    return "votes" in state


def summary_of_edge_state(state: Arrays, inputs: int) -> Arrays:
    """All that today's trainer can use of it: one group of frames, known by the old scaling."""
    old: dict[str, Any] = state
    centre, scale = (old[name][:-1, :inputs, 0].T.copy() for name in ("centre", "scale"))
    spread = np.divide(_SCALED_SPREAD, scale, np.zeros_like(scale), where=scale > 0)
    centre[:, 1], spread[:, 1] = centre[:, 0], spread[:, 0]  # `held` was scaled in another way
    parts = {
        "weight": old["counts"][:1],
        "mean": centre[None],
        "spread": spread[None],
        "present": spread[None, :, 0] > 0,
        "is_switch": np.zeros((1, inputs)),
    }
    return {f"summary.{name}": part.astype(np.float32) for name, part in parts.items()}
