"""Storing labelled frames from a data file, so that none is stored twice and none is dropped.

A row is a frame that is already here if it has the same time and readings, among the inputs that
were stored. Its label then repeats or corrects that frame's. A file that is read again under
another config may give frames at other moments: those replace their neighbours from before.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from edge_runtime.core.stored_frame import Labelled, StoredFrame
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.labels import LabelStore


class FileLabels:
    def __init__(self, store: LabelStore, frames: FrameLog, reach: float) -> None:
        """Frames within `reach` seconds of each other are neighbours."""
        self.counts = Counter(added=0, corrected=0, repeated=0)
        self._store, self._frames, self._reach = store, frames, reach
        self._earlier_seq = store.last_seq()
        self._layouts = store.codec.layouts()
        self._other_readings: dict[str, list[str]] = {}

    def add(self, rows: Sequence[Labelled]) -> None:
        with self._store.transaction():
            self._store.write(self._changes(rows))

    def _changes(self, rows: Sequence[Labelled]) -> Iterator[Labelled]:
        served = self._served_during(rows)
        for row in rows:
            old = self._find(row)
            if old is None:
                replaced = self._remove_neighbours(row)
                self.counts["repeated" if replaced else "added"] += 1
                frame = served.get(self._store.codec.fingerprint(row.frame)) if served else None
                is_free = (
                    frame and _same_readings(row.frame, frame) and not self._store.get(frame.id)
                )
                yield row._replace(frame=frame, source="") if frame and is_free else row
                continue
            self.counts["repeated" if old.target == row.target else "corrected"] += 1
            # The stored frame has the true history, so it stays unless the new one says more.
            is_richer = _known(row.frame) > _known(old.frame)
            if is_richer or old.source in self._earlier_readings(row.source):
                frame = row.frame._replace(id=old.frame.id, origin=old.frame.origin)
                yield row._replace(frame=frame, seq=old.seq, number=old.number)
            elif old.target != row.target:
                yield old._replace(target=row.target, weight=row.weight)

    def _find(self, row: Labelled) -> Labelled | None:
        frame = row.frame
        found = self._store.alike(frame)
        for layout in self._layouts:
            if not found and not set(frame.layout.sensors) <= set(layout.sensors):
                found = [each for each in self._store.alike(frame, layout) if _known(each.frame)]
        found = [each for each in found if _same_readings(frame, each.frame)]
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

    def _remove_neighbours(self, row: Labelled) -> int:
        start, end = row.frame.time - self._reach, row.frame.time + self._reach
        sources = self._earlier_readings(row.source)
        return sum(self._store.remove_from_source(each, start, end) for each in sources)

    def _served_during(self, rows: Sequence[Labelled]) -> dict[int, StoredFrame]:
        """By fingerprint: the frames that a row of `dump` may stand for."""
        times = [row.frame.time for row in rows]
        spans = self._frames.spans(min(times), max(times)) if times else []
        frames = (frame for segment, ids in spans for frame in segment.frames(ids.start, ids.stop))
        wanted = {round(time) for time in times}
        fingerprint = self._store.codec.fingerprint
        return {fingerprint(each): each for each in frames if round(round(each.time, 3)) in wanted}


def _known(frame: StoredFrame) -> int:
    return int(np.count_nonzero(~np.isnan(frame.inputs.readings)))


def _same_readings(new: StoredFrame, stored: StoredFrame) -> bool:
    readings = new.inputs_for(stored.layout).readings
    return np.array_equal(readings, stored.inputs.readings, equal_nan=True)
