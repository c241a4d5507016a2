"""Stored labels as a person gave them: runs of frames that follow each other, with one target."""

from array import array
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from edge_runtime.config.records import Target
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_file import CACHE_KIB
from edge_runtime.store.label_rows import time_mark
from edge_runtime.store.labels import LabelStore

MOST_ROWS = 100_000  # that one question reads


class _Row(NamedTuple):
    seq: int
    step: int
    time: float
    target: Target
    weight: float


@dataclass
class LabelRun:
    target: Target
    start: float
    end: float
    seqs: MutableSequence[int]  # the newest frame's first
    weight: float  # of each frame


class LabelReader(LabelStore):
    """Reads the labels of its folder's place."""

    def __init__(self, folder: ModelFolder) -> None:
        super().__init__(folder.labels_path, folder.names)
        self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        self._place = folder.place
        # Either way the rows come in the order of `seq`, with no sorting.
        self._of_place = "place != '' AND place = ?" if folder.place else "+place = ?"

    def newest_runs(self, count: int) -> list[LabelRun]:
        """The last given first. Rows of data files are left out."""
        served = f"{self._of_place} AND frame_id NOT NULL ORDER BY seq DESC"
        return list(islice(self._runs(served, self._place), count))

    def runs_between(self, start: float, end: float, count: int) -> list[LabelRun]:
        """The latest first."""
        within = "fingerprint BETWEEN ? AND ? AND +place = ? AND time BETWEEN ? AND ?"
        values = time_mark(start), time_mark(end + 0.001), self._place, start, end
        return list(islice(self._runs(f"{within} ORDER BY fingerprint DESC", *values), count))

    def spread_seqs(self, count: int) -> set[int]:
        """About so many, evenly over all that were given."""
        query = f"SELECT seq FROM labels WHERE {self._of_place} AND seq >= ? ORDER BY seq LIMIT 1"
        stride, found, seq = self.last_seq() // count + 1, set(), 0
        while row := self._db.execute(query, (self._place, seq)).fetchone():
            found.add(row[0])
            seq = row[0] + stride
        return found

    def first_targets(self, ids: Sequence[int]) -> list[Target | None]:
        """For each of these rising frame ids, the first label from it up to the next."""
        query = """
            SELECT frame_id, target FROM labels WHERE place = ? AND frame_id >= ?
            ORDER BY frame_id LIMIT 1"""
        targets: list[Target | None] = []
        row = (-1, None)
        for at, frame_id in enumerate(ids):
            if row and row[0] < frame_id:
                row = self._db.execute(query, (self._place, frame_id)).fetchone()
            stop = ids[at + 1] if at + 1 < len(ids) else frame_id + 1
            targets.append(self._names.from_keys.target(row[1]) if row and row[0] < stop else None)
        return targets

    def _runs(self, condition: str, *values: object) -> Iterator[LabelRun]:
        query = f"SELECT {', '.join(_Row._fields)} FROM labels WHERE {condition} LIMIT {MOST_ROWS}"
        for run in _joined(map(_Row._make, self._db.execute(query, values))):
            run.target = self._names.from_keys.target(run.target)
            yield run


def _joined(rows: Iterable[_Row]) -> Iterator[LabelRun]:
    run, later = None, None
    for row in rows:
        if run and later and _leads_to(row, later):
            run.start = row.time
            run.seqs.append(row.seq)
        else:
            if run:
                yield run
            run = LabelRun(row.target, row.time, row.time, array("q", [row.seq]), row.weight)
        later = row
    if run:
        yield run


def _leads_to(row: _Row, later: _Row) -> bool:
    if (row.target, row.weight) != (later.target, later.weight) or row.time > later.time:
        return False
    is_one_range = row.weight < 1 and later.seq == row.seq + 1  # a long one skips frames
    return is_one_range or 0 <= later.step - row.step <= 1
