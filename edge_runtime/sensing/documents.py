"""Payload bytes to text or parsed JSON, within the stated limits."""

import math
import re

import orjson

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.values import PADDING, Json

MAX_PAYLOAD = 256 * 1024  # bytes; a LoRaWAN uplink heard by ten gateways is about 6,000
MAX_DEPTH = 64
TOO_LARGE = Rejected(f"the payload is larger than {MAX_PAYLOAD // 1024} KiB")
MAX_SPARKPLUG_PAYLOAD = 1024 * 1024  # a birth lists every metric of a plant, with its properties
SPARKPLUG_TOO_LARGE = Rejected("the payload is larger than Sparkplug's limit here, 1 MiB")
TOO_DEEP = Rejected(f"the JSON is nested deeper than {MAX_DEPTH} levels")

# A string, which is left alone, or a number as C's printf may write it.
_STRING_OR_NUMBER = re.compile(
    r'"(?:[^"\\]|\\.)*+"?|([+-]?(?:nan|inf(?:inity)?|[0-9]++(?:\.[0-9]++)?(?:e[+-]?[0-9]++)?))',
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


def text_of(payload: bytes) -> str:
    return payload.decode(errors="replace").strip(PADDING)


def parse_json(payload: bytes) -> Json | Rejected:
    """Parse JSON. A bare `nan` or `inf` spoils its own field and no other."""
    if len(payload) > MAX_PAYLOAD:
        return TOO_LARGE
    try:
        document = orjson.loads(payload)
    except orjson.JSONDecodeError:
        try:
            document = orjson.loads(_STRING_OR_NUMBER.sub(_quote_non_finite, text_of(payload)))
        except orjson.JSONDecodeError as error:
            too_deep = "depth" in error.msg or "recursion" in error.msg
            return TOO_DEEP if too_deep else Rejected(f"not valid JSON: {error.msg}")
    # Counting brackets is far cheaper than a walk, and settles it for real payloads.
    if len(payload) > 2 * MAX_DEPTH and payload.count(b"{") + payload.count(b"[") > MAX_DEPTH:
        return TOO_DEEP if _is_too_deep(document) else document
    return document


def _quote_non_finite(token: re.Match[str]) -> str:
    return f'"{token[0]}"' if token[1] and not math.isfinite(float(token[1])) else token[0]


def _is_too_deep(document: Json) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)
