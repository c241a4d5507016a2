"""What each correction replaced, so that undoing it can bring that back.

A record belongs to the `seq` of the correction, and names the `seq` that the frame's label had
before, which may have a record too. No `seq` is used twice, so a record that outlives its label
does no harm.
"""

import sqlite3
from typing import Any, NamedTuple

SPARE = 1000  # records kept beyond one for each stored label


class Replaced(NamedTuple):
    seq: int
    earlier_seq: int
    target: Any  # as stored
    weight: float


class ReplacedLabels:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, replaced: Replaced) -> None:
        self._db.execute("INSERT OR REPLACE INTO replaced VALUES (NULL, ?, ?, ?, ?)", replaced)

    def of_labels(self, condition: str, *values: object) -> list[Replaced]:
        """In the order in which the replaced labels were given."""
        query = f"""
            SELECT seq, earlier_seq, target, weight FROM replaced
            WHERE seq IN (SELECT seq FROM labels WHERE {condition}) ORDER BY earlier_seq"""
        return list(map(Replaced._make, self._db.execute(query, values)))

    def note_restored(self, replaced: Replaced, new_seq: int) -> None:
        self._db.execute("DELETE FROM replaced WHERE seq = ?", (replaced.seq,))
        query = "UPDATE replaced SET seq = ? WHERE seq = ?"
        self._db.execute(query, (new_seq, replaced.earlier_seq))

    def trim(self) -> None:
        newest, stored = "(SELECT max(id) FROM replaced)", "(SELECT stored FROM totals)"
        self._db.execute(f"DELETE FROM replaced WHERE id <= {newest} - {stored} - {SPARE}")

    def copy_from(self, other: "ReplacedLabels") -> None:
        records = other._db.execute("SELECT * FROM replaced")
        self._db.executemany("INSERT OR IGNORE INTO replaced VALUES (?, ?, ?, ?, ?)", records)
