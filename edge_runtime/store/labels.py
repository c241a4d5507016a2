"""Labelled frames in SQLite: one row a frame, numbered by `seq` in the order of their labels.

A correction gives its row a new `seq`, so it is learned again. Whatever writes needs a transaction,
except `prune`, which makes its own. A frame is known by its id and its place.
"""

import itertools
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Target
from edge_runtime.core.stored_frame import FILE, Labelled, StoredFrame
from edge_runtime.store.label_file import LabelFile
from edge_runtime.store.label_rows import COLUMNS, RowCodec, time_mark
from edge_runtime.store.names import Names
from edge_runtime.store.replaced_labels import Replaced, ReplacedLabels
from edge_runtime.tasks.task import Outcome

PRUNED_SHARE = 0.05
MOST_AROUND = 50  # a file may give thousands of rows one time
OLDER_WEIGHT = 30_000  # labels; about what the trainer's replay memory holds when it keeps running
_INSERT = f"INSERT INTO labels ({COLUMNS}, fingerprint) VALUES ({', '.join('?' * 17)})"
_PRESENT = "SELECT seq, target, weight, number FROM labels WHERE frame_id = ? AND place = ?"
# A label's kind is its class, or "" for any number. SQLite sorts numbers before all text.
_KIND = "iif(target < '', '', target)"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Counts(NamedTuple):
    stored: int = 0
    waiting: int = 0  # stored and not yet learned
    pruned: int = 0


class Undo(NamedTuple):
    withdrawn: int  # frames whose label was taken back
    restored: int = 0  # those of them that have their earlier label again


class LabelStore(LabelFile):
    def __init__(self, path: Path, names: Names, **options: bool) -> None:
        super().__init__(path, **options)
        self._names = names
        self.codec = RowCodec(self._db, names)
        self._replaced = ReplacedLabels(self._db)

    # Writing

    def add(self, rows: Iterable[Labelled], *, corrects: bool = True) -> int:
        """Label served frames. Returns how many got a new or a different label."""

        def changes() -> Iterator[Labelled]:
            seqs = itertools.count(self.last_seq() + 1)  # as `write` gives them out
            for row in rows:
                old = self._db.execute(_PRESENT, (row.frame.id, row.frame.place)).fetchone()
                if old is None:
                    if corrects or not self.was_withdrawn(row.frame.id, row.frame.place):
                        next(seqs)
                        yield row
                elif corrects and self._names.from_keys.target(old[1]) != row.target:
                    self._replaced.add(Replaced(next(seqs), *old[:3]))
                    yield row._replace(seq=old[0], number=old[3])

        if changed := self.write(changes()):
            self._replaced.trim()
        return changed

    def write(self, rows: Iterable[Labelled]) -> int:
        """Give each row the next `seq`. One that has a `seq` replaces that row."""
        first_seq = seq = self.last_seq()
        added, layout, layout_id = 0, None, 0
        for row in rows:
            if row.frame.layout != layout:
                layout, layout_id = row.frame.layout, self.codec.layout_id(row.frame.layout)
            if row.seq:
                added -= self._db.execute("DELETE FROM labels WHERE seq = ?", (row.seq,)).rowcount
            seq, added = seq + 1, added + 1
            numbered = row._replace(seq=seq, number=row.number or seq)
            self._db.execute(_INSERT, self.codec.encode(numbered, layout_id))
        if seq > first_seq:
            self._db.execute("UPDATE totals SET last_seq = ?, stored = stored + ?", (seq, added))
        return seq - first_seq

    def copy_rows(self, rows: Iterable[Labelled]) -> int:
        """Fill an empty store with rows that keep their numbers."""
        layout_ids: dict[FrameLayout, int] = {}
        count = seq = 0
        for row in rows:
            if row.frame.layout not in layout_ids:
                layout_ids[row.frame.layout] = self.codec.layout_id(row.frame.layout)
            with suppress(sqlite3.IntegrityError):  # a damaged file may give a frame twice
                self._db.execute(_INSERT, self.codec.encode(row, layout_ids[row.frame.layout]))
                count, seq = count + 1, row.seq
        self._db.execute("UPDATE totals SET last_seq = ?, stored = ?", (seq, count))
        return count

    def copy_history(self, other: "LabelStore") -> None:
        """Take over another store's withdrawals, counts and replaced labels."""
        withdrawn = other._db.execute("SELECT * FROM withdrawn")
        self._db.executemany("INSERT INTO withdrawn VALUES (?, ?, ?, ?, ?, ?)", withdrawn)
        self._db.execute("UPDATE totals SET pruned = ?", (other.counts().pruned,))
        self.number_after(other.last_seq())
        self._replaced.copy_from(other._replaced)

    def number_after(self, seq: int) -> None:
        """Make sure that new labels come after `seq`, even if this file is newer than the model."""
        self._db.execute("UPDATE totals SET last_seq = ? WHERE last_seq < ?", (seq, seq))

    def withdraw(self, start: float, end: float, place: str | None, version: int) -> int:
        """At one place, or with None at all."""
        within = "time BETWEEN ? AND ? AND +place = ifnull(?, place)"
        values: tuple[object, ...] = start, end, place
        if start == end:  # as from another gateway, by the thousand: the index finds it
            within, values = (
                f"{within} AND fingerprint BETWEEN ? AND ?",
                (*values, *_marks(start, end)),
            )
        self._note_withdrawn(version, within, *values)
        return self._delete(within, *values)

    def undo(self, first_seq: int, last_seq: int, place: str, version: int) -> Undo:
        """Withdraw these labels. What one had replaced comes back, as a correction."""
        within = "seq BETWEEN ? AND ? AND +place = ? AND +frame_id NOT NULL"
        values = first_seq, min(last_seq, self.last_seq()), place
        withdrawn = self._note_withdrawn(version, within, *values)

        def earlier() -> Iterator[Labelled]:
            records = self._replaced.of_labels(within, *values)
            for seq, replaced in enumerate(records, self.last_seq() + 1):
                (row,) = self._rows("seq = ?", replaced.seq)
                self._replaced.note_restored(replaced, seq)
                target = self._names.from_keys.target(replaced.target)
                yield row._replace(target=target, weight=replaced.weight)

        restored = self.write(earlier())
        self._delete(within, *values)
        return Undo(withdrawn, restored)

    def remove_from_source(self, source: str, place: str, start: float, end: float) -> int:
        within = "source != '' AND source = ? AND +place = ? AND time BETWEEN ? AND ?"
        return self._delete(within, source, place, start, end)

    def note_received(self, sender: str, seq: int, backlog: int) -> None:
        self._db.execute("INSERT OR REPLACE INTO senders VALUES (?, ?, ?)", (sender, seq, backlog))

    def prune(self, max_bytes: int) -> None:
        """Drop the commonest target's oldest rows, those from files first, to fit `max_bytes`."""
        while self.used_bytes() > max_bytes:
            with self.transaction():
                earliest = (
                    "SELECT rowid FROM (SELECT rowid, min(number) FROM withdrawn GROUP BY version)"
                )
                if self._db.execute(
                    f"DELETE FROM withdrawn WHERE rowid NOT IN ({earliest})"
                ).rowcount:
                    continue
                query = f"SELECT {_KIND}, count(*) FROM labels GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
                key, count = self._db.execute(query).fetchone() or ("", 0)
                oldest = f"SELECT seq FROM labels WHERE {_of_kind(key)}"
                oldest += " ORDER BY origin != ?, seq LIMIT ?"
                gone = self._delete(f"seq IN ({oldest})", key, FILE, int(count * PRUNED_SHARE) + 1)
                self._db.execute("UPDATE totals SET pruned = pruned + ?", (gone,))
                self._replaced.trim()
            if not gone:
                return

    # Reading

    def last_seq(self) -> int:
        return int(self._total("last_seq"))

    def counts(self, cursor: int = 0) -> Counts:
        """`cursor` is the newest `seq` that the model has learned."""
        stored, pruned = self._total("stored"), self._total("pruned")
        if cursor == 0:
            return Counts(stored, stored, pruned)
        # For classes the index has all that is needed, and the large rows are not read.
        among = f"target {_AMONG}" if "" not in (keys := self._keys()) else "? NOT NULL"
        query = f"SELECT stored, (SELECT count(*) FROM labels WHERE {among} AND seq > ?)"
        counts = self._db.execute(f"{query} FROM totals", (_listed(keys), cursor))
        stored, waiting = counts.fetchone()
        return Counts(stored, waiting, pruned)

    def places(self) -> dict[str, int]:
        """How many labels each has, if any. "" has those from a model that listed no places."""
        counts = dict(self._db.execute("SELECT name, labels FROM places WHERE labels"))
        unplaced = self._total("stored") - sum(counts.values())
        return counts | ({"": unplaced} if unplaced > 0 else {})

    def places_between(self, start: float, end: float) -> list[str]:
        query = "SELECT DISTINCT +place FROM labels WHERE time BETWEEN ? AND ? ORDER BY 1"
        return [place for (place,) in self._db.execute(query, (start, end))]

    def received_from(self, sender: str) -> tuple[int, int] | None:
        query = "SELECT received, backlog FROM senders WHERE id = ?"
        found: tuple[int, int] | None = self._db.execute(query, (sender,)).fetchone()
        return found

    def newest_seq(self) -> int:
        """Of the labels that are still here."""
        return int(self._db.execute("SELECT ifnull(max(seq), 0) FROM labels").fetchone()[0])

    def targets(self) -> list[Target]:
        return list(dict.fromkeys(map(self._names.from_keys.target, filter(None, self._keys()))))

    def after(self, seq: int, limit: int = -1, *, skip_damaged: bool = False) -> Iterator[Labelled]:
        query = f"SELECT {COLUMNS} FROM labels WHERE seq > ? ORDER BY seq LIMIT ?"
        for values in self._db.execute(query, (seq, limit)):
            try:
                yield self.codec.decode(values)
            except sqlite3.DatabaseError:
                if not skip_damaged:
                    raise

    def get(self, frame_id: int, place: str = "") -> Labelled | None:
        return next(self._rows("frame_id = ? AND place = ?", frame_id, place), None)

    def with_seqs(self, seqs: Iterable[int]) -> list[Labelled]:
        return list(self._rows(f"seq {_AMONG} ORDER BY seq", _listed(seqs)))

    def newest_of(self, place: str, limit: int) -> list[tuple[int, str]]:
        """The `seq` and the stored kind of a place's labels, newest first."""
        query = f"SELECT seq, {_KIND} FROM labels WHERE {_at(place)} ORDER BY seq DESC LIMIT ?"
        return self._db.execute(query, (place, limit)).fetchall()

    def first_of(self, place: str) -> int:
        """The `seq` of its oldest label."""
        query = f"SELECT ifnull(min(seq), 0) FROM labels WHERE {_at(place)}"
        return int(self._db.execute(query, (place,)).fetchone()[0])

    def alike(self, frame: StoredFrame) -> list[Labelled]:
        """The rows that may have this frame's time and readings."""
        return list(
            self._rows("fingerprint = ? AND +place = ?", self.codec.fingerprint(frame), frame.place)
        )

    def around(self, time: float, seconds: float, place: str = "") -> list[Labelled]:
        """Some of the rows within so many seconds, to the millisecond."""
        marks = _marks(time - seconds, time + seconds)
        within = "fingerprint BETWEEN ? AND ? AND +place = ? LIMIT ?"
        return list(self._rows(within, *marks, place, MOST_AROUND))

    def labelled_ids(self, ids: range, place: str, target: Target) -> tuple[int, list[int]]:
        """Among these frames: how many have this label, and which have another."""
        within, values = (
            "FROM labels WHERE place = ? AND frame_id BETWEEN ? AND ?",
            (place, ids[0], ids[-1]),
        )
        keys = self._names.class_keys(target) if isinstance(target, str) else [target]
        (labelled,) = self._db.execute(f"SELECT count(*) {within}", values).fetchone()
        query = f"SELECT frame_id {within} AND +target NOT {_AMONG}"
        others = [each for (each,) in self._db.execute(query, (*values, _listed(keys)))]
        return labelled - len(others), others

    def sources(self, prefix: str) -> list[str]:
        query = "SELECT DISTINCT source FROM labels WHERE source != '' AND source BETWEEN ? AND ?"
        return [source for (source,) in self._db.execute(query, (prefix, f"{prefix}~"))]

    def was_withdrawn(self, frame_id: int, place: str = "") -> bool:
        query = "SELECT 1 FROM withdrawn WHERE frame_id = ? AND place = ?"
        return self._db.execute(query, (frame_id, place)).fetchone() is not None

    def withdrawn_after(self, seq: int, limit: int) -> list[tuple[int, str, float]]:
        """Each withdrawal's `seq`, with its frame's place and time."""
        query = "SELECT seq, place, time FROM withdrawn WHERE seq > ? ORDER BY seq LIMIT ?"
        return self._db.execute(query, (seq, limit)).fetchall()

    def last_withdrawal(self) -> int:
        return int(self._db.execute("SELECT ifnull(max(seq), 0) FROM withdrawn").fetchone()[0])

    def newest_served(self, up_to_seq: int) -> Labelled | None:
        """The newest label, up to `up_to_seq`, on a frame that a gateway served."""
        return next(self._rows("seq <= ? AND origin != ? ORDER BY seq DESC", up_to_seq, FILE), None)

    def for_replay(self, cursor: int, limit: int, but: Collection[str] = ()) -> list[Labelled]:
        """Learned labels, oldest first: half the newest, half spread over each target's history.

        A spread row also weighs for those passed over, or a rare class would seem common.
        The labels of the places `but` are left out.
        """

        def seqs_where(condition: str, *values: object) -> list[int]:
            elsewhere = f"+place NOT {_AMONG}" if but else "? NOT NULL"  # which reads no row
            query = f"SELECT seq FROM labels WHERE {elsewhere} AND {condition}"
            return sorted(seq for (seq,) in self._db.execute(query, (_listed(but), *values)))

        newest = seqs_where("seq <= ? ORDER BY seq DESC LIMIT ?", cursor, limit // 2)
        stands_for, before = dict.fromkeys(newest, 1.0), min(newest, default=0)
        older = [seqs_where(f"{_of_kind(key)} AND seq < ?", key, before) for key in self._keys()]
        fading = min(1, OLDER_WEIGHT / max(1, sum(map(len, older))))
        for seqs in older:
            stride = len(seqs) * len(older) // (limit // 2) + 1
            stands_for |= dict.fromkeys(seqs[::stride], max(1, stride * fading))
        rows = self.with_seqs(stands_for)
        return [row._replace(weight=row.weight * stands_for[row.seq]) for row in rows]

    def outcomes(self, limit: int, place: str = "") -> list[Outcome]:
        """The newest served answers that have a label, oldest first. Long ranges are thinned."""
        query = """
            SELECT target, answer, sensors_answer, last_label FROM labels
            WHERE place = ? AND frame_id NOT NULL AND answer NOT NULL
            AND step % round(1 / weight) = 0
            ORDER BY frame_id DESC LIMIT ?"""
        name = self._names.from_keys.target
        rows = self._db.execute(query, (place, limit)).fetchall()
        return [Outcome(*map(name, row)) for row in rows[::-1]]

    def first_withdrawn_since(self, version: int) -> int | None:
        """The earliest `seq` among the labels withdrawn after `version` was made."""
        query = "SELECT min(number) FROM withdrawn WHERE version >= ?"
        seq: int | None = self._db.execute(query, (version,)).fetchone()[0]
        return seq

    def check(self) -> None:
        """Read the whole file, and raise if any of it is damaged."""
        self._db.execute("BEGIN")
        with self._db:
            verdict = self._db.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            if sum(self.places().values()) != self._total("stored"):
                raise sqlite3.DatabaseError("its places' counts do not add up")
            if sum(1 for _ in self.after(0)) != self._total("stored"):
                raise sqlite3.DatabaseError("it does not hold the number of labels that it states")

    def _keys(self) -> list[Any]:
        """The kinds of stored labels, by one step in the index each."""
        keys, query = [], "SELECT min(target) FROM labels WHERE target > ?"
        key = self._db.execute("SELECT min(target) FROM labels").fetchone()[0]
        while isinstance(key, str | float) and key not in keys:
            keys.append(key := key if isinstance(key, str) else "")
            key = self._db.execute(query, (key,)).fetchone()[0]
        return keys

    def _rows(self, condition: str, *values: object) -> Iterator[Labelled]:
        found = self._db.execute(f"SELECT {COLUMNS} FROM labels WHERE {condition}", values)
        return map(self.codec.decode, found)

    def _note_withdrawn(self, version: int, condition: str, *values: object) -> int:
        seq = self.last_seq()
        columns = "? + row_number() OVER (), place, frame_id, time, number, ?"
        query = f"INSERT INTO withdrawn SELECT {columns} FROM labels WHERE {condition}"
        count = self._db.execute(query, (seq, version, *values)).rowcount
        self.number_after(seq + count)
        return count

    def _delete(self, condition: str, *values: object) -> int:
        if gone := self._db.execute(f"DELETE FROM labels WHERE {condition}", values).rowcount:
            self._db.execute("UPDATE totals SET stored = stored - ?", (gone,))
        return gone


def _marks(start: float, end: float) -> tuple[int, int]:
    """The fingerprints that frames between two times can have."""
    return time_mark(max(start, 0)), time_mark(end + 0.001) - 1


def _at(place: str) -> str:
    """Said so that SQLite may use the index, which leaves out labels without a place."""
    return "place != '' AND place = ?" if place else "place = ?"


def _of_kind(key: str) -> str:
    return "target = ?" if key else "target < ?"


def _listed(values: Iterable[Any]) -> str:
    return orjson.dumps(list(values)).decode()
