"""Finding served frames by id or by time. Any process may read while the gateway appends."""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.store.files import names_in
from edge_runtime.store.names import Names
from edge_runtime.store.segment import SUFFIX, Segment

# A power cut may lose the newest frames, whose ids were published: a new run skips past them.
ID_GAP = 100_000_000
PLACE_GAP = 1000  # ids stay within the 15 digits that a spreadsheet keeps
ROUNDING = 0.001  # a time copied from a prediction may have been cut to milliseconds


class FrameLog:
    def __init__(self, folder: Path, names: Names) -> None:
        self.folder, self.names = folder, names
        self._opened: dict[str, Segment] = {}

    def files(self) -> list[str]:
        names = names_in(self.folder)
        return [name for name in names if name.endswith(SUFFIX) and name[: -len(SUFFIX)].isdigit()]

    def segments(self, newest_first: bool = False, up_to_id: float = math.inf) -> Iterator[Segment]:
        names = self.files()
        self._opened = {name: self._opened[name] for name in names if name in self._opened}
        for name in reversed(names) if newest_first else names:
            if int(name[: -len(SUFFIX)]) <= up_to_id and (segment := self._open(name)):
                yield segment

    def newest(self) -> StoredFrame | None:
        return next((segment.last for segment in self.segments(newest_first=True)), None)

    def oldest(self) -> StoredFrame | None:
        return next((segment.first for segment in self.segments()), None)

    def next_free_id(self, wall: float, place: str = "") -> int:
        """The clock keeps ids apart even when the state folder is new or cannot be written."""
        newest, files = self.newest(), self.files()
        used = max(newest.id if newest else 0, int(Path(files[-1]).stem) if files else 0)
        apart = zlib.crc32(place.encode()) * PLACE_GAP  # so that another place's id finds no frame
        return max(used + ID_GAP, int(wall * 1000) + apart)

    def get(self, frame_id: int) -> StoredFrame | None:
        segment = next(self.segments(newest_first=True, up_to_id=frame_id), None)
        return segment.get(frame_id) if segment else None

    def since(self, frame_id: int = 0) -> Iterator[StoredFrame]:
        """The frames from `frame_id` on, oldest first."""
        needed = []
        for segment in self.segments(newest_first=True):
            needed.append(segment)
            if segment.first_id <= frame_id:
                break
        for segment in reversed(needed):
            yield from segment.frames(frame_id, segment.last.id + 1)

    def sample(self, count: int) -> list[StoredFrame]:
        """About so many frames, spread evenly over all."""
        segments = list(self.segments())
        stride = sum(each.last.id - each.first_id + 1 for each in segments) // count + 1
        frames: list[StoredFrame | None] = []
        for segment in segments:
            with suppress(FileNotFoundError):  # just pruned
                frames += map(segment.get, range(segment.first_id, segment.last.id + 1, stride))
        return list(filter(None, frames))

    def nearest(self, time: float, reach: float) -> StoredFrame | None:
        """The frame nearest `time` in the newest run that covers it, else one within `reach`."""
        runs = self._runs()
        for slack in (ROUNDING, reach):
            near = [run for run in runs if run[0].first.time - slack <= time <= _end(run) + slack]
            # The newest run is still going: its frames so far need not reach `time` exactly.
            if runs and runs[0][0].first.time <= time <= _end(runs[0]) + reach:
                near = runs[:1]
            if near:
                frames = [frame for segment in near[0] for frame in _around(segment, time)]
                return min(frames, key=lambda frame: (abs(frame.time - time), -frame.id))
        return None

    def spans(self, start: float, end: float) -> list[tuple[Segment, range]]:
        """The ids of the frames from `start` to `end`. A time passed twice means the newer run."""
        wanted = [(start - ROUNDING, end + ROUNDING)]
        spans = []
        for run in self._runs():
            for segment in run:
                for low, high in wanted:
                    if low <= segment.last.time and segment.first.time < high:
                        ids = range(segment.first_id_from(low), segment.first_id_from(high))
                        spans.append((segment, ids))
            first, last = run[0].first.time, _end(run)
            pieces = [((low, min(high, first)), (max(low, last), high)) for low, high in wanted]
            wanted = [(low, high) for pair in pieces for low, high in pair if low < high]
        return sorted(spans, key=lambda span: span[1].start)

    def _runs(self) -> list[list[Segment]]:
        """The newest run first, each with its oldest segment first."""
        return [list(run) for _, run in groupby(self.segments(), lambda each: each.run)][::-1]

    def _open(self, name: str) -> Segment | None:
        segment = self._opened.get(name)
        try:
            if segment is None or segment.path.stat().st_size != segment.size:
                segment = self._opened[name] = Segment(self.folder / name, self.names)
        except (FileNotFoundError, ValueError):  # just pruned, still empty, or damaged
            return None
        return segment


def _end(run: list[Segment]) -> float:
    return run[-1].last.time


def _around(segment: Segment, time: float) -> list[StoredFrame]:
    if not segment.first.time < time < segment.last.time:
        return [segment.first, segment.last]
    after = segment.first_id_from(time)
    return [*segment.frames(after - 1, after + 1), segment.last]
