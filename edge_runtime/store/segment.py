"""A segment: one line of JSON, then fixed-size frame records, each with a checksum.

The file is named after its first frame's id; ids count up by one and times never fall. Segments of
one `run` follow each other with no restart and no jump of the wall clock between them.
"""

import bisect
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Target, as_reading
from edge_runtime.core.stored_frame import FOR_LABEL, SCHEDULED, StoredFrame, packed_size
from edge_runtime.store import format1
from edge_runtime.store.checked_json import decode_checked, encode_checked
from edge_runtime.store.names import Names

SUFFIX = ".seg"
# Time, uptime, confidence, version; answer, the sensors' own, state and last label; step; whether
# it was made for a label.
_HEAD = struct.Struct("<ddfIffffI?")
_CHECKSUM = struct.Struct("<I")
_READ_AHEAD = 256  # records


def segment_name(first_id: int) -> str:
    return f"{first_id:016d}{SUFFIX}"


def encode_header(first: StoredFrame, run: int, names: Names) -> bytes:
    layout = names.to_keys.layout(first.layout)
    return encode_checked({**layout._asdict(), "place": first.place, "run": run}) + b"\n"


def encode_record(frame: StoredFrame) -> bytes:
    classes = frame.layout.classes
    head = _HEAD.pack(
        frame.time,
        frame.uptime,
        frame.confidence,
        frame.model_version,
        _as_number(frame.answer, classes),
        _as_number(frame.sensors_answer, classes),
        _as_number(frame.state, classes),
        _as_number(frame.last_label, classes),
        frame.step % 2**32,
        frame.origin == FOR_LABEL,
    )
    record = head + frame.packed
    return record + _CHECKSUM.pack(zlib.crc32(record))


def has_records(path: Path) -> bool:
    """A run may end before its first frame, and that is no damage."""
    return bool(path.read_bytes().partition(b"\n")[2])


def _as_number(target: Target | None, classes: tuple[str, ...]) -> float:
    if isinstance(target, str):
        return classes.index(target)
    return math.nan if target is None else target


def _as_target(number: float, classes: tuple[str, ...]) -> Target | None:
    if math.isnan(number):
        return None
    return classes[int(number)] if classes else as_reading(number)


class Segment:
    """The frames that a file held when it was opened. ValueError if it has no whole one."""

    def __init__(self, path: Path, names: Names) -> None:
        self.path = path
        self.first_id = int(path.stem)
        with path.open("rb") as file:
            line = file.readline()
            self.size = os.fstat(file.fileno()).st_size
        try:
            header = decode_checked(line)
            layout = FrameLayout(tuple(header["sensors"]), tuple(header["classes"]))
            self.layout, self.run = names.from_keys.layout(layout), int(header["run"])
        except (KeyError, TypeError) as error:
            raise ValueError("its header is incomplete") from error
        self._place = header.get("place", "")
        self._head = _HEAD if "place" in header else format1.RECORD_HEAD
        self._start = len(line)
        self._record_size = self._head.size + packed_size(self.layout) + _CHECKSUM.size
        self._count = (self.size - self._start) // self._record_size
        # A power cut can leave a tail of zeros.
        last = next(filter(None, map(self.get, reversed(self._ids()))), None)
        if last is None:
            raise ValueError("it holds no whole frame")
        self.last = last
        self._count = last.id - self.first_id + 1
        self.first = next(self.frames(self.first_id, last.id + 1, read_ahead=1))

    def get(self, frame_id: int) -> StoredFrame | None:
        return next(self.frames(frame_id, frame_id + 1), None)

    def frames(self, start: int, stop: int, read_ahead: int = _READ_AHEAD) -> Iterator[StoredFrame]:
        """The undamaged frames with ids from `start` up to `stop`."""
        ids = self._ids()
        wanted = range(max(start, ids.start), min(stop, ids.stop))
        size = self._record_size
        with self.path.open("rb", buffering=size * min(read_ahead, max(len(wanted), 1))) as file:
            file.seek(self._start + (wanted.start - self.first_id) * size if wanted else 0)
            for frame_id in wanted:
                if frame := self._decode(frame_id, file.read(size)):
                    yield frame

    def is_whole(self) -> bool:
        return sum(1 for _ in self.frames(self.first_id, self.last.id + 1)) == self._count

    def first_id_from(self, time: float) -> int:
        """The id of the first frame at or after `time`, or one past the end."""
        return self._search(attrgetter("time"), time)

    def first_id_since(self, uptime: float) -> int:
        return self._search(attrgetter("uptime"), uptime)

    def _search(self, clock: Callable[[StoredFrame], float], moment: float) -> int:
        stop = self.last.id + 1
        if not clock(self.first) < moment <= clock(self.last):
            return self.first_id if moment <= clock(self.first) else stop

        def moment_of(frame_id: int) -> float:
            return clock(next(self.frames(frame_id, stop, read_ahead=1), self.last))

        return self.first_id + bisect.bisect_left(self._ids(), moment, key=moment_of)

    def _ids(self) -> range:
        return range(self.first_id, self.first_id + self._count)

    def _decode(self, frame_id: int, record: bytes) -> StoredFrame | None:
        body = record[: -_CHECKSUM.size]
        if record != body + _CHECKSUM.pack(zlib.crc32(body)) or len(record) < self._record_size:
            return None
        head = self._head.unpack_from(body)
        if self._head is not _HEAD:
            head = format1.upgrade_record(frame_id, head)
        time, uptime, confidence, version, *targets, step, for_label = head
        classes = self.layout.classes
        answer, sensors_answer, state, last_label = (_as_target(each, classes) for each in targets)
        return StoredFrame(
            frame_id,
            time,
            self.layout,
            body[self._head.size :],
            answer,
            confidence,
            version,
            state,
            last_label,
            uptime,
            step,
            FOR_LABEL if for_label else SCHEDULED,
            self._place,
            sensors_answer,
        )
