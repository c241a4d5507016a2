"""Sparkplug B payloads, and the value of one metric."""

import zlib
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.documents import MAX_SPARKPLUG_PAYLOAD, SPARKPLUG_TOO_LARGE
from edge_runtime.sensing.paths import ABSENT
from edge_runtime.sensing.sparkplug.schema import Payload
from edge_runtime.sensing.values import Json

Message = Any  # protobuf's, of a class that is built at import

MALFORMED = Rejected("not a Sparkplug B payload")
NO_TYPE = Rejected("the integer's sign depends on its type, which is in a birth that was not heard")
GOOD_QUALITY = 192
_COMPRESSED = b"SPBV1.0_COMPRESSED"
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_UNSIGNED_BITS = {5: 8, 6: 16, 7: 32}
_ARRAYS = dict(enumerate(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"), start=22))
_BOOLEAN_ARRAY = 32


def parse_payload(data: bytes) -> Message | Rejected:
    if len(data) > MAX_SPARKPLUG_PAYLOAD:
        return SPARKPLUG_TOO_LARGE
    try:
        payload = Payload.FromString(data)
        if payload.uuid == _COMPRESSED:
            gzip_or_deflate = zlib.decompressobj(zlib.MAX_WBITS | 32)
            data = gzip_or_deflate.decompress(payload.body, MAX_SPARKPLUG_PAYLOAD + 1)
            if len(data) > MAX_SPARKPLUG_PAYLOAD:
                return SPARKPLUG_TOO_LARGE
            payload = Payload.FromString(data)
    except (DecodeError, zlib.error):
        return MALFORMED
    return payload


def is_empty(payload: Message) -> bool:
    """Many strings of bytes are valid protobuf with nothing in it."""
    return not payload.metrics and not payload.HasField("seq")


def value_of(metric: Message, datatype: int) -> Json:
    """As JSON would give it. None is no reading, and ABSENT no word on the present one."""
    if metric.is_historical:
        return ABSENT
    if metric.is_null or (metric.HasField("properties") and _is_bad(metric.properties)):
        return None
    if (kind := metric.WhichOneof("value")) is None:
        return ABSENT
    value = getattr(metric, kind)
    if kind == "float_value":
        return float(str(np.float32(value)))  # 23.7, and not 23.700000762939453
    if kind in ("int_value", "long_value"):
        return _integer(value, datatype, 32 if kind == "int_value" else 64)
    if kind == "string_value":
        return value.decode(errors="replace")
    if kind in ("double_value", "boolean_value"):
        return value
    return _array(value, datatype if kind == "bytes_value" else 0)


def _is_bad(properties: Message) -> bool:
    for key, value in zip(properties.keys, properties.values, strict=False):
        if key.lower() == b"quality" and value.WhichOneof("value"):
            return GOOD_QUALITY not in (value.int_value, value.long_value)
    return False


def _integer(value: int, datatype: int, field_bits: int) -> int | Rejected:
    """All arrive unsigned, and producers differ in how far they extend the sign."""
    if datatype in _SIGNED_BITS:
        half = 1 << (min(_SIGNED_BITS[datatype], field_bits) - 1)
        return (value + half) % (2 * half) - half
    if datatype in _UNSIGNED_BITS:
        return value % (1 << _UNSIGNED_BITS[datatype])
    return value if datatype or value < 128 else NO_TYPE


def _array(packed: bytes, datatype: int) -> Json:
    if datatype == _BOOLEAN_ARRAY:
        count = int.from_bytes(packed[:4], "little")
        return np.unpackbits(np.frombuffer(packed[4:], np.uint8))[:count].tolist()
    if datatype not in _ARRAYS:
        return Rejected("the metric is a data set, a file or other bytes, and not a reading")
    item = np.dtype("<" + _ARRAYS[datatype])
    return MALFORMED if len(packed) % item.itemsize else np.frombuffer(packed, item).tolist()
