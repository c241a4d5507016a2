"""A segment: one line of JSON, then fixed-size frame records, each with a checksum.

The file is named after its first frame's id; ids count up by one and times never fall. Segments of
one `run` follow each other with no restart and no jump of the wall clock between them.
"""

import bisect
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import orjson

from edge_runtime.core.layout import FrameLayout
from edge_runtime.store.packing import StoredFrame, describe_layout, packed_size, read_layout

SUFFIX = ".seg"
_HEAD = struct.Struct("<ddfIbbbx")  # time, uptime, confidence, version, served, state, last label
_CHECKSUM = struct.Struct("<I")
_NONE = -1
_READ_AHEAD = 256  # records


def segment_name(first_id: int) -> str:
    return f"{first_id:016d}{SUFFIX}"


def encode_header(layout: FrameLayout, run: int) -> bytes:
    return orjson.dumps({**describe_layout(layout), "run": run}) + b"\n"


def encode_record(frame: StoredFrame) -> bytes:
    classes = frame.layout.classes
    named = (frame.served, frame.state, frame.last_label)
    indexes = [_NONE if name is None else classes.index(name) for name in named]
    head = _HEAD.pack(frame.time, frame.uptime, frame.confidence, frame.model_version, *indexes)
    record = head + frame.packed
    return record + _CHECKSUM.pack(zlib.crc32(record))


class Segment:
    """The frames that a file held when it was opened. ValueError if it has no whole one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.first_id = int(path.stem)
        with path.open("rb") as file:
            line = file.readline()
            self.size = os.fstat(file.fileno()).st_size
        try:
            header = orjson.loads(line)
            self.layout, self.run = read_layout(header), int(header["run"])
        except (KeyError, TypeError) as error:
            raise ValueError("its header is incomplete") from error
        self._start = len(line)
        self._record_size = _HEAD.size + packed_size(self.layout) + _CHECKSUM.size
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

    def first_id_from(self, time: float) -> int:
        """The id of the first frame at or after `time`, or one past the end."""
        stop = self.last.id + 1

        def time_of(frame_id: int) -> float:
            return next(self.frames(frame_id, stop, read_ahead=1), self.last).time

        return self.first_id + bisect.bisect_left(self._ids(), time, key=time_of)

    def _ids(self) -> range:
        return range(self.first_id, self.first_id + self._count)

    def _decode(self, frame_id: int, record: bytes) -> StoredFrame | None:
        body = record[: -_CHECKSUM.size]
        if record != body + _CHECKSUM.pack(zlib.crc32(body)) or len(record) < self._record_size:
            return None
        time, uptime, confidence, version, *indexes = _HEAD.unpack_from(body)
        served, state, last = (None if at == _NONE else self.layout.classes[at] for at in indexes)
        packed = body[_HEAD.size :]
        return StoredFrame(
            frame_id, time, self.layout, packed, served, confidence, version, state, last, uptime
        )
