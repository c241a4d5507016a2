"""What a model's gateways say to each other.

A message is a signature, a line of JSON, and then bytes. The signature covers the topic too.
"""

import hmac
import math
from collections.abc import Mapping
from typing import Any

import orjson

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.topics import SHARED
from edge_runtime.core.stored_frame import Labelled, StoredFrame, packed_size
from edge_runtime.store.folder import FORMAT
from edge_runtime.store.forwarding import Changes
from edge_runtime.store.names import Translation

SIGNATURE_BYTES = 32
FORGED = "its signature is wrong: the key_file differs, or the message was changed on its way"
# Of a frame, beside its layout and its inputs.
_FIELDS = ("id", "time", "answer", "last_label", "step", "origin", "place", "sensors_answer")
_TARGETS = ("answer", "last_label", "sensors_answer")


def shared_topic(config: ModelConfig, leaf: str) -> str:
    return config.topic(f"{SHARED}/{leaf}")


def sign(key: bytes, topic: str, fields: Mapping[str, Any], body: bytes = b"") -> bytes:
    content = orjson.dumps({"format": FORMAT, **fields}) + b"\n" + body
    return _signature(key, topic, content) + content


def verify(key: bytes, topic: str, payload: bytes) -> tuple[dict[str, Any], bytes]:
    """ValueError unless it was signed with this key. Nothing is parsed before that is known."""
    signature, content = payload[:SIGNATURE_BYTES], payload[SIGNATURE_BYTES:]
    if not hmac.compare_digest(signature, _signature(key, topic, content)):
        raise ValueError(FORGED)
    line, _, body = content.partition(b"\n")
    return orjson.loads(line), body


def encode_changes(changes: Changes) -> tuple[dict[str, Any], bytes]:
    layouts = list(dict.fromkeys(row.frame.layout for row in changes.rows))
    rows = [
        [layouts.index(row.frame.layout), *row[1:5], *(getattr(row.frame, n) for n in _FIELDS)]
        for row in changes.rows
    ]
    fields = changes._asdict() | {"rows": rows, "layouts": list(map(tuple, layouts))}
    return fields, b"".join(row.frame.packed for row in changes.rows)


def decode_changes(fields: Mapping[str, Any], body: bytes, names: Translation) -> Changes:
    layouts = [names.layout(FrameLayout(*map(tuple, each))) for each in fields["layouts"]]
    rows, start = [], 0
    for at, target, weight, source, seq, *values in fields["rows"]:
        about = dict(zip(_FIELDS, values, strict=True))
        about |= {name: names.target(about[name]) for name in _TARGETS}
        packed = body[start : (start := start + packed_size(layouts[at]))]
        if not (math.isfinite(about["time"]) and weight > 0):
            raise ValueError(f"label {seq} is damaged")
        frame = StoredFrame(layout=layouts[at], packed=packed, **about)
        rows.append(Labelled(frame, names.target(target), weight, source, seq))
    if start != len(body):
        raise ValueError("its frames are not of the size that it states")
    return Changes(**{name: fields[name] for name in Changes._fields})._replace(rows=rows)


def _signature(key: bytes, topic: str, content: bytes) -> bytes:
    return hmac.digest(key, topic.encode() + b"\0" + content, "sha256")
