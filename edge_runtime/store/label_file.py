"""The label file as a file: its schema, its connection, and noticing when it is not what it was.

After each commit a receipt is written beside it. A file that is behind its receipt has lost labels.
"""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from edge_runtime.store import format1
from edge_runtime.store.checked_json import encode_checked, read_json

BUSY_SECONDS = 30.0
CACHE_KIB = 256  # for each model in the gateway; the kernel caches the file anyway
WAL_BYTES = 1_000_000
COMPANIONS = ("-wal", "-shm")
READ_ERRORS = (sqlite3.Error, UnicodeDecodeError)  # the second is for text that is garbled
_RECEIPT_BYTES = 160  # always the same, so that it is overwritten in place
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, names BLOB NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS labels (
    seq INTEGER PRIMARY KEY, number INTEGER NOT NULL, frame_id INTEGER,
    place TEXT NOT NULL, origin TEXT NOT NULL, source TEXT NOT NULL, step INTEGER NOT NULL,
    time REAL NOT NULL, target NOT NULL, weight REAL NOT NULL, answer, sensors_answer, last_label,
    layout INTEGER NOT NULL REFERENCES layouts, fingerprint INTEGER NOT NULL,
    checksum INTEGER NOT NULL, inputs BLOB NOT NULL, UNIQUE (place, frame_id)
);
CREATE INDEX IF NOT EXISTS by_target ON labels (target, seq);
CREATE INDEX IF NOT EXISTS by_fingerprint ON labels (fingerprint);
CREATE INDEX IF NOT EXISTS by_source ON labels (source, time) WHERE source != '';
CREATE INDEX IF NOT EXISTS by_place ON labels (place, seq, target) WHERE place != '';
CREATE TABLE IF NOT EXISTS places (name TEXT PRIMARY KEY, labels INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS count_added AFTER INSERT ON labels WHEN new.place != '' BEGIN
    INSERT INTO places VALUES (new.place, 1) ON CONFLICT (name) DO UPDATE SET labels = labels + 1;
END;
CREATE TRIGGER IF NOT EXISTS count_removed AFTER DELETE ON labels WHEN old.place != '' BEGIN
    UPDATE places SET labels = labels - 1 WHERE name = old.place;
END;
-- A withdrawal takes a `seq` too. `version` is the newest model version at that time.
CREATE TABLE IF NOT EXISTS withdrawn (seq INTEGER, place, frame_id, time, number, version);
CREATE INDEX IF NOT EXISTS withdrawn_frames ON withdrawn (frame_id);
CREATE INDEX IF NOT EXISTS withdrawn_in_order ON withdrawn (seq);
-- See replaced_labels.py.
CREATE TABLE IF NOT EXISTS replaced (
    id INTEGER PRIMARY KEY, seq INTEGER NOT NULL UNIQUE, earlier_seq, target, weight
);
-- Another gateway's label file: up to which `seq` it is here, and its last when it was first heard.
CREATE TABLE IF NOT EXISTS senders (id TEXT PRIMARY KEY, received, backlog) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS totals (last_seq, stored, pruned, id, revision);
INSERT INTO totals SELECT 0, 0, 0, '{id}', 0 WHERE NOT EXISTS (SELECT 1 FROM totals);
COMMIT;
"""


class LabelFile:
    """One thread at a time. Opened without `write`, a missing file reads as empty."""

    def __init__(self, path: Path, *, write: bool = False, salvaging: bool = False) -> None:
        self.path = path
        self.receipt = read_json(receipt_path(path))  # first, so that it is never ahead by chance
        self._db = _connect(path if write or path.exists() else None, write)
        try:
            if salvaging:  # or SQLite refuses a file that is shorter than its header says
                self._db.execute("PRAGMA writable_schema = ON")
            self._prepare(write)
            self.id = str(self._total("id"))
        except sqlite3.Error:
            self._db.close()
            raise
        self._inodes, self._size = self._look()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def tune(self, wal_bytes: int = WAL_BYTES, durable: bool = True) -> None:
        wal_bytes = min(wal_bytes, WAL_BYTES)
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        self._db.execute(f"PRAGMA journal_size_limit = {wal_bytes}")
        self._db.execute(f"PRAGMA wal_autocheckpoint = {wal_bytes // 4096}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything inside is durable when this ends, or none of it is."""
        self._db.execute("BEGIN IMMEDIATE")
        before = self._db.total_changes
        with self._db:
            yield
            if changed := self._db.total_changes > before:
                self._db.execute("UPDATE totals SET revision = revision + 1")
        if changed:
            self.write_receipt()

    def write_receipt(self) -> None:
        """Not synced: after a power cut it may be behind, which costs nothing."""
        self.receipt = {name: self._total(name) for name in ("id", "revision", "stored")}
        with suppress(OSError):
            descriptor = os.open(receipt_path(self.path), os.O_WRONLY | os.O_CREAT, 0o666)
            try:
                os.write(descriptor, encode_checked(self.receipt).ljust(_RECEIPT_BYTES))
            finally:
                os.close(descriptor)

    def shortfall(self) -> str | None:
        """What is missing, if the file is not the one of its receipt."""
        receipt = self.receipt
        if receipt is None or "id" not in receipt or self.is_format_1:
            return None
        if receipt["id"] == self.id and receipt.get("revision", 0) <= self._total("revision"):
            return None
        counts = f"{self._total('stored'):,} labels, and it had {receipt.get('stored', 0):,}"
        return f"{self.path.name} was deleted, emptied or set back: it has {counts}."

    def holds_all_of(self, labels_id: str | None) -> bool:
        """Whether this is still the file with that id, which changes when labels are lost."""
        from_format_1 = labels_id == format1.LABELS_ID and self.id.startswith(labels_id)
        return labels_id == self.id or from_format_1

    def change_id(self, prefix: str = "") -> None:
        self.id = prefix + secrets.token_hex(8)
        self._db.execute("UPDATE totals SET id = ?", (self.id,))

    def is_detached(self) -> bool:
        """Whether it was deleted, cut short or replaced since it was opened for writing."""
        (inodes, size), before = self._look(), self._size
        self._size = max(size, before)  # it never shrinks by itself
        return inodes != self._inodes or size < before

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def empty_the_log(self) -> None:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def used_bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _total(self, name: str) -> Any:
        row = self._db.execute(f"SELECT {name} FROM totals").fetchone()
        if row is None or not isinstance(row[0], str if name == "id" else int):
            raise sqlite3.DatabaseError("its totals are damaged")
        return row[0]

    def _prepare(self, write: bool) -> None:
        if write:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            self.tune()
        tables = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}
        self.is_format_1 = "usable" in tables
        if self.is_format_1:
            format1.show_labels_as_current(self._db)
        elif not tables:
            if not write:
                self._db.close()
                self._db = _connect(None, write=True)
            self._db.executescript(_SCHEMA.format(id=secrets.token_hex(8)))

    def _look(self) -> tuple[tuple[int, ...], int]:
        try:
            main, *others = (Path(f"{self.path}{end}").stat() for end in ("", *COMPANIONS))
        except FileNotFoundError:
            return (), 0
        return (main.st_ino, *(each.st_ino for each in others)), main.st_size


def receipt_path(path: Path) -> Path:
    return path.with_suffix(".receipt")


def is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, locked or read-only."""
    if type(error) is sqlite3.OperationalError:  # the plain error is SQL that does not fit the file
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return type(error) in (sqlite3.DatabaseError, sqlite3.IntegrityError, UnicodeDecodeError)


def _connect(path: Path | None, write: bool) -> sqlite3.Connection:
    address = ":memory:"
    if path is not None:
        address = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
        if not (write or os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists()):
            address += "&immutable=1"  # or SQLite would try to create its log, just to read
    return sqlite3.connect(
        address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
