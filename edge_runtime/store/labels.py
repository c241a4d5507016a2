"""Labelled frames in SQLite: one row a frame, numbered by `seq` in the order of their labels.

A correction gives its row a new `seq`, so it is learned again. Frames from history files have
negative ids. A withdrawn row stays, so that a repeat of its label changes nothing.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from edge_runtime.core.layout import FrameLayout
from edge_runtime.store.packing import StoredFrame, describe_layout, read_layout
from edge_runtime.tasks.classify.quality import Outcome

BUSY_SECONDS = 30.0
CACHE_KIB = 256  # for each model in the gateway; the kernel caches the file anyway
WAL_BYTES = 1_000_000
PRUNED_SHARE = 0.05
OLDER_WORTH = 30_000  # labels; about what the trainer's replay memory holds when it keeps running
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, names BLOB NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS labels (
    seq INTEGER PRIMARY KEY, frame_id INTEGER NOT NULL UNIQUE, time REAL NOT NULL,
    class TEXT NOT NULL, weight REAL NOT NULL, served TEXT, last_label TEXT,
    withdrawn INTEGER,  -- the newest model version at the time of the withdrawal
    layout INTEGER NOT NULL REFERENCES layouts, inputs BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS usable ON labels (class, seq) WHERE withdrawn IS NULL;
CREATE TABLE IF NOT EXISTS totals (last_seq INTEGER, stored INTEGER, pruned INTEGER);
INSERT INTO totals SELECT 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM totals);
COMMIT;
"""
_ROWS = "SELECT seq, class, weight, frame_id, time, layout, inputs, served, last_label FROM labels"
_USABLE = "FROM labels INDEXED BY usable WHERE withdrawn IS NULL"


class Labelled(NamedTuple):
    frame: StoredFrame
    name: str
    weight: float = 1.0
    seq: int = 0  # given by the store


class Counts(NamedTuple):
    stored: int = 0
    waiting: int = 0  # stored and not yet learned
    pruned: int = 0


class LabelStore:
    """One thread at a time. Opened without `write`, a missing file reads as empty."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        self.path = path
        self._layouts: dict[int, FrameLayout] = {}
        self._db = _connect(path if write or path.exists() else None, write)
        try:
            if write:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA synchronous = FULL")
                self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
                self._db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
                self._db.execute(f"PRAGMA wal_autocheckpoint = {WAL_BYTES // 4096}")
            if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'totals'").fetchone():
                if not write:
                    self._db.close()
                    self._db = _connect(None, write=True)
                self._db.executescript(_SCHEMA)
        except sqlite3.Error:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> "LabelStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything inside is durable when this ends, or none of it is."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add(self, rows: Iterable[Labelled], *, corrects: bool = True) -> int:
        """Inside a transaction. Returns how many frames got a new or a different label."""
        first_seq, stored = self._db.execute("SELECT last_seq, stored FROM totals").fetchone()
        seq, layout, layout_id = first_seq, None, 0
        for frame, name, weight, _ in rows:
            query = "SELECT class, withdrawn FROM labels WHERE frame_id = ?"
            old = self._db.execute(query, (frame.id,)).fetchone()
            if old and (old[0] == name or not corrects):
                continue
            if frame.layout is not layout:
                layout, layout_id = frame.layout, self._layout_id(frame.layout)
            seq += 1
            stored += old is None or old[1] is not None
            answers = frame.served, frame.last_label
            self._db.execute(
                "REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
                (seq, frame.id, frame.time, name, weight, *answers, layout_id, frame.packed),
            )
        if seq > first_seq:
            self._db.execute("UPDATE totals SET last_seq = ?, stored = ?", (seq, stored))
        return int(seq - first_seq)

    def number_after(self, seq: int) -> None:
        """Make sure that new labels come after `seq`, even if this file is newer than the model."""
        if self.last_seq() < seq:
            self._db.execute("UPDATE totals SET last_seq = max(last_seq, ?)", (seq,))

    def withdraw(self, start: float, end: float, version: int) -> int:
        with self.transaction():
            query = (
                "UPDATE labels SET withdrawn = ? WHERE withdrawn IS NULL AND time BETWEEN ? AND ?"
            )
            count = self._db.execute(query, (version, start, end)).rowcount
            self._db.execute("UPDATE totals SET stored = stored - ?", (count,))
        return count

    def prune(self, max_bytes: int) -> None:
        """Drop the largest class's oldest rows, those from files first, to fit `max_bytes`."""
        while self._used_bytes() > max_bytes:
            with self.transaction():
                query = f"SELECT class, count(*) {_USABLE} GROUP BY class ORDER BY 2 DESC LIMIT 1"
                name, count = self._db.execute(query).fetchone() or (None, 0)
                oldest = "SELECT seq FROM labels NOT INDEXED WHERE withdrawn IS NOT NULL"
                if self._db.execute(f"DELETE FROM labels WHERE seq IN ({oldest})").rowcount:
                    continue
                oldest = f"SELECT seq {_USABLE} AND class = ? ORDER BY frame_id LIMIT ?"
                some = name, int(count * PRUNED_SHARE) + 1
                gone = self._db.execute(
                    f"DELETE FROM labels WHERE seq IN ({oldest})", some
                ).rowcount
                query = "UPDATE totals SET stored = stored - ?, pruned = pruned + ?"
                self._db.execute(query, (gone, gone))
            if not gone:
                return

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT last_seq FROM totals").fetchone()[0])

    def counts(self, cursor: int, classes: Sequence[str]) -> Counts:
        """`cursor` is the newest `seq` that the model has learned."""
        if cursor == 0:
            return Counts(*self._db.execute("SELECT stored, stored, pruned FROM totals").fetchone())
        marks = ", ".join("?" * len(classes))
        waiting = f"SELECT count(*) {_USABLE} AND class IN ({marks}) AND seq > ?"
        query = f"SELECT stored, ({waiting}), pruned FROM totals"
        return Counts(*self._db.execute(query, (*classes, cursor)).fetchone())

    def after(self, seq: int, limit: int = -1) -> Iterator[Labelled]:
        return self._rows("WHERE seq > ? AND withdrawn IS NULL ORDER BY seq LIMIT ?", seq, limit)

    def get(self, frame_id: int) -> Labelled | None:
        return next(self._rows("WHERE frame_id = ? AND withdrawn IS NULL", frame_id), None)

    def knows(self, frame_id: int) -> bool:
        """Whether the frame has a label here, even a withdrawn one."""
        return bool(
            self._db.execute("SELECT 1 FROM labels WHERE frame_id = ?", (frame_id,)).fetchone()
        )

    def newest_live(self, up_to_seq: int) -> Labelled | None:
        """The newest label, up to `up_to_seq`, on a frame that this gateway served."""
        live = "WHERE seq <= ? AND +frame_id > 0 AND withdrawn IS NULL ORDER BY seq DESC LIMIT 1"
        return next(self._rows(live, up_to_seq), None)

    def for_replay(self, cursor: int, classes: Sequence[str], limit: int) -> list[Labelled]:
        """Learned labels, oldest first: half the newest, half spread over each class's history.

        A spread row also weighs for those passed over, or a rare class would seem common.
        """
        query = "SELECT seq FROM labels WHERE seq <= ? AND withdrawn IS NULL ORDER BY seq DESC"
        newest = self._db.execute(f"{query} LIMIT ?", (cursor, limit // 2))
        stands_for = {seq: 1.0 for (seq,) in newest}
        query, before = (
            f"SELECT seq {_USABLE} AND class = ? AND seq < ?",
            min(stands_for, default=0),
        )
        older = [[seq for (seq,) in self._db.execute(query, (name, before))] for name in classes]
        fading = min(1, OLDER_WORTH / max(1, sum(map(len, older))))
        for seqs in older:
            stride = len(seqs) * len(classes) // (limit // 2) + 1
            stands_for |= dict.fromkeys(seqs[::stride], max(1, stride * fading))
        listed = orjson.dumps(list(stands_for)).decode()
        rows = self._rows("WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq", listed)
        return [row._replace(weight=row.weight * stands_for[row.seq]) for row in rows]

    def outcomes(self, limit: int) -> list[Outcome]:
        """The newest served answers that have a label, oldest first. Long ranges are thinned."""
        query = """
            SELECT class, served, last_label FROM labels
            WHERE frame_id > 0 AND served IS NOT NULL AND withdrawn IS NULL
                AND frame_id % CAST(round(1 / weight) AS INTEGER) = 0
            ORDER BY frame_id DESC LIMIT ?"""
        return self._db.execute(query, (limit,)).fetchall()[::-1]

    def first_withdrawn_since(self, version: int) -> int | None:
        """The earliest `seq` among the labels withdrawn after `version` was made."""
        query = "SELECT min(seq) FROM labels WHERE withdrawn >= ?"
        seq: int | None = self._db.execute(query, (version,)).fetchone()[0]
        return seq

    def check(self) -> None:
        """Read the whole file, and raise if any of it is damaged."""
        verdict = self._db.execute("PRAGMA quick_check(1)").fetchone()[0]
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict)

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def _rows(self, condition: str, *values: object) -> Iterator[Labelled]:
        for seq, name, weight, frame_id, time, layout, packed, served, last in self._db.execute(
            f"{_ROWS} {condition}", values
        ):
            frame = StoredFrame(
                frame_id, time, self._layout(layout), packed, served, last_label=last
            )
            yield Labelled(frame, name, weight, seq)

    def _layout(self, layout_id: int) -> FrameLayout:
        if layout_id not in self._layouts:
            row = self._db.execute(
                "SELECT names FROM layouts WHERE id = ?", (layout_id,)
            ).fetchone()
            self._layouts[layout_id] = read_layout(orjson.loads(row[0]))
        return self._layouts[layout_id]

    def _layout_id(self, layout: FrameLayout) -> int:
        names = (orjson.dumps(describe_layout(layout)),)
        self._db.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", names)
        return int(self._db.execute("SELECT id FROM layouts WHERE names = ?", names).fetchone()[0])

    def _used_bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


def _connect(path: Path | None, write: bool) -> sqlite3.Connection:
    address = ":memory:"
    if path is not None:
        address = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
        if not (write or os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists()):
            address += "&immutable=1"  # or SQLite would try to create its log, just to read
    return sqlite3.connect(
        address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
