"""Reading a label message, in any of its four forms."""

from collections.abc import Sequence
from typing import Any

import orjson

from edge_runtime.config.errors import suggest
from edge_runtime.config.records import Label
from edge_runtime.config.times import parse_moment

MAX_LABEL_BYTES = 65536  # room for a whole prediction, sent back with its label changed
FORMS = 'Send a class name, {"id", "label"}, {"time", "label"} or {"from", "to", "label"}.'


class Unusable(Exception):
    """A label that cannot be used. `kind` is what it is counted under."""

    def __init__(self, kind: str, explanation: str) -> None:
        super().__init__(explanation)
        self.kind = kind


def parse_label(payload: bytes, classes: Sequence[str], retained: bool = False) -> Label:
    """A label with no id, time or span is for the newest frame."""
    if len(payload) > MAX_LABEL_BYTES:
        raise Unusable("malformed", f"a label has at most {MAX_LABEL_BYTES} bytes.")
    text = payload.decode("utf-8-sig", "replace").strip("\0 \t\r\n")
    if not text.startswith("{") or text in classes:
        return Label(_class_named(text, classes), retained=retained)
    try:
        fields = orjson.loads(text)
        name = fields.pop("label")
    except (ValueError, KeyError):
        raise Unusable("malformed", f"{text!r:.80} is not a label. {FORMS}") from None
    try:
        place = _place(fields)
    except ValueError as error:
        raise Unusable("malformed", str(error)) from None
    return Label(_class_named(str(name), classes), retained=retained, **place)


def _place(fields: dict[str, Any]) -> dict[str, Any]:
    if "id" in fields:
        digits = str(fields["id"]).removesuffix(".0")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
            raise ValueError(f"{fields['id']!r:.60} is not an id. Copy it from the prediction.")
        return {"id": int(digits)}
    if "from" in fields and "to" in fields:
        start, end = parse_moment(fields["from"]), parse_moment(fields["to"])
        if end < start:
            raise ValueError('"from" is later than "to".')
        return {"span": (start, end)}
    if "time" in fields and not fields.keys() & {"from", "to"}:
        return {"time": parse_moment(fields["time"])}
    if fields:  # probably a misspelt id or time, and the newest frame would be the wrong one
        raise ValueError(f"the keys {sorted(fields)!r:.80} name no frame. {FORMS}")
    return {}


def _class_named(word: str, classes: Sequence[str]) -> str:
    folded = word.strip().casefold()
    spellings = (folded, folded.strip('"'), folded.removesuffix(".0"))
    for spelling in spellings:
        for name in classes:
            if name.casefold() == spelling:
                return name
    raise Unusable("unknown_class", f"{word!r:.60} is not a class. {suggest(word[:100], classes)}")
