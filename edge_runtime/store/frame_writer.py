"""Appending served frames to segments, and keeping the folder within its age and size."""

import math
import os
from collections import deque
from pathlib import Path

from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.store.files import set_aside, sync
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.names import Names
from edge_runtime.store.segment import (
    Segment,
    encode_header,
    encode_record,
    has_records,
    segment_name,
)

SEGMENT_SECONDS = 3600.0
SEGMENTS_PER_CAP = 16  # pruning then gives up a sixteenth of the frames at a time
CLOCK_JUMP = 2.0  # seconds that the wall clock may slip between frames within one run
MAX_UNWRITTEN = 2_000_000  # bytes held in memory while the disk refuses them
BLOCK = 4096


class FrameWriter:
    """`append` belongs to one thread; `sync_and_prune` may run in another."""

    def __init__(self, log: FrameLog, max_bytes: int) -> None:
        self._log, self.max_bytes = log, max_bytes
        self.needs_pruning = True
        self.lost = 0  # frames that were served and could not be kept
        self._unwritten: deque[tuple[Path, bytes]] = deque()
        self._unwritten_bytes = 0
        self._unsynced: set[Path] = set()
        self._open: tuple[Path, int] | None = None
        self._previous: StoredFrame | None = None
        self._is_broken_off = False  # the next frame cannot follow the last one in its file
        self._path, self._run, self._began, self._size = log.folder, 0, 0.0, 0

    @property
    def behind(self) -> bool:
        return bool(self._unwritten)

    def append(self, frame: StoredFrame) -> None:
        """On OSError the frame is held in memory, within a bound, and written with the next."""
        if self._unwritten_bytes > MAX_UNWRITTEN:
            self.lost += 1
            self._is_broken_off = True
            return self.flush()
        previous, self._previous = self._previous, frame
        if previous is None or self._is_broken_off or _clock_jumped(previous, frame):
            self._start_segment(frame, run=frame.id)
        elif (
            self._size > self.max_bytes / SEGMENTS_PER_CAP
            or frame.uptime - self._began > SEGMENT_SECONDS
        ):
            self._start_segment(frame, run=self._run)
        self._queue(encode_record(frame))
        self.flush()

    def flush(self) -> None:
        while self._unwritten:
            path, content = self._unwritten[0]
            if self._open is None or self._open[0] is not path:
                self.close()
                path.parent.mkdir(parents=True, exist_ok=True)
                self._open = path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                self._unsynced.add(path.parent)
            written = os.write(self._open[1], content)
            self._unsynced.add(path)
            self._unwritten_bytes -= written
            if written < len(content):
                self._unwritten[0] = path, content[written:]
            else:
                self._unwritten.popleft()

    def close(self) -> None:
        if self._open is not None:
            (_, descriptor), self._open = self._open, None
            os.close(descriptor)

    def sync_and_prune(self, oldest_uptime: float = -math.inf) -> None:
        while self._unsynced:
            path = self._unsynced.pop()
            if path.exists():
                sync(path)
            elif path is self._path:  # deleted under us
                self._is_broken_off = True
        self.needs_pruning = False
        closed = self._log.files()[:-1]
        readable = {segment.path.name: segment for segment in self._log.segments()}
        room = self.max_bytes * (1 - 1 / SEGMENTS_PER_CAP)
        for name in reversed(closed):
            path = self._log.folder / name
            if name not in readable:
                _clear_away(path, self._log.names)
                continue
            room -= max(readable[name].size, BLOCK)
            # The last frames of the previous run stay until this run has frames to resume from.
            too_old = readable[name].last.uptime < oldest_uptime and self._previous is not None
            if room < 0 or too_old:
                path.unlink()

    def _start_segment(self, first: StoredFrame, run: int) -> None:
        self._path = self._log.folder / segment_name(first.id)
        self._run, self._began, self._size, self._is_broken_off = run, first.uptime, 0, False
        self.needs_pruning = True
        self._queue(encode_header(first, run, self._log.names))

    def _queue(self, content: bytes) -> None:
        self._unwritten.append((self._path, content))
        self._unwritten_bytes += len(content)
        self._size += len(content)


def _clock_jumped(previous: StoredFrame, frame: StoredFrame) -> bool:
    passed = frame.time - previous.time
    return passed < 0 or abs(passed - (frame.uptime - previous.uptime)) > CLOCK_JUMP


def _clear_away(path: Path, names: Names) -> None:
    """Remove a segment whose run ended before its first frame. Keep any other unreadable one."""
    try:
        Segment(path, names)
    except ValueError as error:
        if has_records(path):
            set_aside(path, error)
        else:
            path.unlink()
