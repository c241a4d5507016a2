"""InfluxDB line protocol. A value's field is `measurement.key`."""

import math
import re

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.documents import MAX_PAYLOAD, TOO_LARGE, text_of
from edge_runtime.sensing.points import Batch, Point
from edge_runtime.sensing.values import Json, quoted

MAX_MEASUREMENT = 1000  # it is copied into every field's name, so its length multiplies
_NAME = r"(?:[^\\,= \n]|\\.)++"
_TAG_VALUE = r"(?:[^\\, \n]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\[\s\S])*+"|[^", \r\n]++'
_TAG = re.compile(rf",({_NAME})=({_TAG_VALUE})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})")
# A point, or else the rest of the line. Only a quoted value may hold a line break.
_LINE = re.compile(
    rf"[ \t]*+(?!#)(?P<measurement>{_TAG_VALUE})(?P<tags>(?:,{_NAME}={_TAG_VALUE})*+) ++"
    rf"(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)"
    r"(?: ++(?P<time>-?[0-9]{1,19}))?[ \t\r]*+$|.+",
    re.MULTILINE,
)
_INTEGER = re.compile(r"[+-]?[0-9]+[iu]")
_ESCAPE = re.compile(r'\\([,= "\\])')
_SHORT_BOOLEANS = {"t": True, "T": True, "f": False, "F": False}


def parse_influx(payload: bytes) -> Batch:
    if len(payload) > MAX_PAYLOAD:
        return Batch({}, TOO_LARGE)
    points: dict[str, list[Point]] = {}
    damage = None
    for line in _LINE.finditer(text_of(payload)):
        if not line["fields"] or len(line["measurement"]) > MAX_MEASUREMENT:
            text = line[0].strip()
            if text and not text.startswith("#"):
                damage = Rejected(f"{quoted(text)} is not InfluxDB line protocol")
            continue
        measurement = _unescape(line["measurement"])
        tags = {_unescape(key): _unescape(value) for key, value in _TAG.findall(line["tags"])}
        time = int(line["time"]) if line["time"] else math.inf  # no timestamp means now
        for key, text in _FIELD.findall(line["fields"]):
            point = Point(_value(text), time, tags)
            points.setdefault(f"{measurement}.{_unescape(key)}", []).append(point)
    return Batch(points, damage)


def _value(text: str) -> Json:
    if text[0] == '"':
        return _unescape(text[1:-1])
    if _INTEGER.fullmatch(text):
        return float(text[:-1])
    return _SHORT_BOOLEANS.get(text, text)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
