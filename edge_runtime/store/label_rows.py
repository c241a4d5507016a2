"""A labelled frame as a row of the label file, and back."""

import hashlib
import math
import sqlite3
import zlib
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from edge_runtime.config.layout import FrameLayout
from edge_runtime.core.stored_frame import Labelled, StoredFrame, packed_size
from edge_runtime.store.names import Names

COLUMNS = (
    "seq, number, frame_id, place, origin, source, step, time, target, weight, answer, "
    "sensors_answer, last_label, layout, inputs, checksum"
)
_READING_BITS = 21


class RowCodec:
    def __init__(self, db: sqlite3.Connection, names: Names) -> None:
        self._db, self._names = db, names
        self._by_id: dict[int, tuple[FrameLayout, int]] = {}
        self._salts: dict[FrameLayout, NDArray[np.uint64]] = {}

    def encode(self, row: Labelled, layout_id: int) -> tuple[Any, ...]:
        """The values of COLUMNS, and then the fingerprint."""
        frame, key = row.frame, self._names.to_keys.target
        fields = (
            *(row.seq, row.number, frame.id or None, frame.place, frame.origin, row.source),
            *(frame.step, float(frame.time), key(row.target), float(row.weight)),
            *(key(frame.answer), key(frame.sensors_answer), key(frame.last_label), layout_id),
        )
        checksum = _checksum(fields, frame.packed, self._layout(layout_id)[1])
        return *fields, frame.packed, checksum, self.fingerprint(frame)

    def decode(self, values: tuple[Any, ...]) -> Labelled:
        """DatabaseError if the row is not as it was written."""
        *fields, packed, checksum = values
        seq, number, frame_id, place, origin, source, step, time, target, weight = fields[:10]
        try:
            layout, start = self._layout(fields[13])
            is_whole = checksum in (None, _checksum(tuple(fields), packed, start))  # format 1: None
            is_whole &= len(packed) == packed_size(layout) and math.isfinite(time) and weight > 0
        except (TypeError, ValueError, KeyError):
            is_whole = False
        if not is_whole:
            raise sqlite3.DatabaseError(f"label {seq} is damaged")
        name = self._names.from_keys.target
        frame = StoredFrame(
            *(frame_id or 0, time, layout, packed, name(fields[10])),
            sensors_answer=name(fields[11]),
            last_label=name(fields[12]),
            step=step,
            origin=origin,
            place=place,
        )
        return Labelled(frame, name(target), weight, source, seq, number)

    def fingerprint(self, frame: StoredFrame) -> int:
        """Equal for frames with the same time and readings, and seldom for others."""
        layout = frame.layout
        readings = np.frombuffer(frame.packed, "<f4", len(layout.sensors))
        if layout not in self._salts:
            self._salts[layout] = _salts(self._names.to_keys.layout(layout).sensors)
        numbers = (readings.view("<u4") + np.uint64(1)) * (readings == readings)
        return time_mark(frame.time) | int(numbers @ self._salts[layout]) >> 64 - _READING_BITS

    def layout_id(self, layout: FrameLayout) -> int:
        described = (orjson.dumps(self._names.to_keys.layout(layout)._asdict()),)
        self._db.execute("INSERT OR IGNORE INTO layouts (names) VALUES (?)", described)
        query = "SELECT id FROM layouts WHERE names = ?"
        layout_id: int = self._db.execute(query, described).fetchone()[0]
        self._by_id.pop(layout_id, None)  # a transaction that failed may have given it to another
        return layout_id

    def layouts(self) -> list[FrameLayout]:
        return [self._layout(each)[0] for (each,) in self._db.execute("SELECT id FROM layouts")]

    def _layout(self, layout_id: int) -> tuple[FrameLayout, int]:
        """The layout in today's names, and a checksum of it as stored."""
        if layout_id not in self._by_id:
            query = "SELECT names FROM layouts WHERE id = ?"
            (text,) = self._db.execute(query, (layout_id,)).fetchone()
            described = orjson.loads(text)
            layout = FrameLayout(tuple(described["sensors"]), tuple(described["classes"]))
            self._by_id[layout_id] = self._names.from_keys.layout(layout), zlib.crc32(text)
        return self._by_id[layout_id]


def time_mark(time: float) -> int:
    """A fingerprint's leading bits: the time as `dump` writes it. So the index grows at its end."""
    return (round(round(time, 3) * 1000) << _READING_BITS) % 2**63


def _checksum(fields: tuple[Any, ...], packed: bytes, start: int) -> int:
    return zlib.crc32(packed, zlib.crc32(orjson.dumps(fields), start))


def _salts(keys: tuple[str, ...]) -> NDArray[np.uint64]:
    digests = b"".join(hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.asarray(np.frombuffer(digests, "<u8") | np.uint64(1))
