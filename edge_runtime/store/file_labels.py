"""Storing labelled frames from a data file, so that none is stored twice and none is dropped.

A row is a frame that is already here if it has that frame's id, or its time and readings. Its
label then repeats or corrects that frame's. A file that is read again under another config may give
frames at other moments: those replace their neighbours from before.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Inputs
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import LabelStore

# What a spreadsheet may round away in a dump: seconds where there is an id, else their fractions,
# and all but two decimals.
SLACK_WITH_ID, SLACK_WITHOUT = 60.0, 1.0
ROUNDING = 0.0051


class FileRow(NamedTuple):
    labelled: Labelled
    frame_id: int | None  # see `Sample`
    spacing: float = 0.0  # seconds between the file's frames


class FileLabels:
    def __init__(self, store: LabelStore, folder: ModelFolder) -> None:
        self.counts = Counter(added=0, corrected=0, repeated=0)
        self._store, self._folder = store, folder
        self._earlier_seq = store.last_seq()
        self._inputs_before = {layout.sensors for layout in store.codec.layouts()}
        self._other_readings: dict[str, list[str]] = {}

    def add(self, rows: Sequence[FileRow]) -> None:
        with self._store.transaction():
            self._store.write(self._changes(rows))

    def _changes(self, rows: Sequence[FileRow]) -> Iterator[Labelled]:
        by_place = defaultdict(list)
        for each in rows:
            by_place[each.labelled.frame.place].append(each)
        served_at = {place: self._served_during(own, place) for place, own in by_place.items()}
        fingerprint = self._store.codec.fingerprint
        for row, frame_id, spacing in rows:
            by_id, by_content = served_at[row.frame.place]
            served = by_id.get(frame_id or 0)
            if served is None or abs(served.time - row.frame.time) > SLACK_WITH_ID:
                served = by_content.get(fingerprint(row.frame)) if by_content else None
            old = self._store.get(served.id, served.place) if served else self._find(row, frame_id)
            if old is None:
                self.counts["repeated" if self._remove_neighbours(row, spacing) else "added"] += 1
                yield row._replace(frame=served, source="") if served else row
                continue
            self.counts["repeated" if old.target == row.target else "corrected"] += 1
            # The stored frame has the true history, so it gains only the inputs that it lacks.
            frame = old.frame if frame_id is not None else _with_inputs_of(row.frame, old.frame)
            source = row.source if old.source in self._earlier_readings(row.source) else old.source
            weight = old.weight if old.target == row.target else row.weight
            new = old._replace(frame=frame, target=row.target, weight=weight, source=source)
            if new != old:
                yield new

    def _find(self, row: Labelled, frame_id: int | None) -> Labelled | None:
        frame, store = row.frame, self._store
        named = store.get(frame_id, frame.place) if frame_id else None
        if named and abs(named.frame.time - frame.time) <= SLACK_WITH_ID:
            return named
        found = [each for each in store.alike(frame) if _agree(frame, each.frame)]
        if not found and frame_id == 0:
            near = store.around(frame.time, SLACK_WITHOUT, frame.place)
            found = [each for each in near if _agree_once_rounded(frame, each.frame)]
            found = sorted(found, key=lambda each: abs(each.frame.time - frame.time))[:1]
        elif not found and self._inputs_before - {frame.layout.sensors}:
            near = store.around(frame.time, 0, frame.place)
            found = [each for each in near if _agree(frame, each.frame)]
        # Two rows of one run that differ in their label are two frames, as from two rooms.
        earlier = (each for each in found if each.seq <= self._earlier_seq)
        return next((each for each in found if each.target == row.target), next(earlier, None))

    def _earlier_readings(self, source: str) -> list[str]:
        """The sources that are the same file under another config."""
        if source not in self._other_readings:
            file = source.partition(":")[0]
            found = self._store.sources(f"{file}:") if file else []
            self._other_readings[source] = [each for each in found if each != source]
        return self._other_readings[source]

    def _remove_neighbours(self, row: Labelled, spacing: float) -> int:
        start, end = row.frame.time - spacing / 2, row.frame.time + spacing / 2 * 0.999
        sources = self._earlier_readings(row.source)
        return sum(
            self._store.remove_from_source(each, row.frame.place, start, end) for each in sources
        )

    def _served_during(
        self, rows: Sequence[FileRow], place: str
    ) -> tuple[dict[int, StoredFrame], dict[int, StoredFrame]]:
        """The gateway's frames that these rows may stand for, by id and by fingerprint."""
        times = [row.frame.time for row, frame_id, _ in rows if frame_id is not None]
        ids, seconds = {each.frame_id for each in rows}, set(map(round, times))
        by_id, by_content = {}, {}
        start, end = min(times, default=0) - SLACK_WITH_ID, max(times, default=0) + SLACK_WITH_ID
        for segment, some in self._folder.at(place).frames().spans(start, end) if times else ():
            for frame in segment.frames(some.start, some.stop):
                if frame.id in ids:
                    by_id[frame.id] = frame
                elif round(round(frame.time, 3)) in seconds:
                    by_content[self._store.codec.fingerprint(frame)] = frame
        return by_id, by_content


def _agree(new: StoredFrame, stored: StoredFrame) -> bool:
    """Whether the inputs that both configs have read the same."""
    if new.layout.sensors == stored.layout.sensors and new.packed == stored.packed:
        return True
    shared = np.isin(stored.layout.sensors, new.layout.sensors)
    mine, theirs = new.inputs_for(stored.layout).readings[shared], stored.inputs.readings[shared]
    return np.array_equal(mine, theirs, equal_nan=True) and (
        not np.isnan(theirs).all() or np.isnan(stored.inputs.readings).all().item()
    )


def _agree_once_rounded(new: StoredFrame, stored: StoredFrame) -> bool:
    mine = new.inputs_for(stored.layout).readings
    known = ~np.isnan(mine)  # a column may have been deleted
    return bool(
        known.any() and np.allclose(mine[known], stored.inputs.readings[known], atol=ROUNDING)
    )


def _with_inputs_of(new: StoredFrame, stored: StoredFrame) -> StoredFrame:
    added = tuple(name for name in new.layout.sensors if name not in stored.layout.sensors)
    if not added:
        return stored
    more = new.inputs_for(FrameLayout(added, ()))
    inputs = Inputs(*map(np.concatenate, zip(stored.inputs, more, strict=True)))
    layout = FrameLayout(stored.layout.sensors + added, new.layout.classes)
    return stored._replace(layout=layout, packed=pack(inputs))
