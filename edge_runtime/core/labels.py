"""Reading a label message, in any of its four forms."""

from typing import Any

import orjson

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label
from edge_runtime.config.times import parse_moment
from edge_runtime.tasks.task import Task

MAX_LABEL_BYTES = 65536  # room for a whole prediction, sent back with its label changed
FORMS = 'Send the label alone, {"id", "label"}, {"time", "label"} or {"from", "to", "label"}.'


def parse_label(payload: bytes, task: Task, retained: bool = False) -> Label:
    """A retained message may be an old one, so it corrects nothing."""
    if len(payload) > MAX_LABEL_BYTES:
        raise LabelRefused("malformed", f"a label has at most {MAX_LABEL_BYTES} bytes.")
    text = payload.decode("utf-8-sig", "replace").strip("\0 \t\r\n")
    if not text.startswith("{") or task.encode(text) is not None:
        return Label(task.read_target(text), corrects=not retained)
    try:
        fields = orjson.loads(text)
        name = fields.pop("label")
    except (ValueError, KeyError):
        raise LabelRefused("malformed", f"{text!r:.80} is not a label. {FORMS}") from None
    try:
        frames = _named_frames(fields)
    except ValueError as error:
        raise LabelRefused("malformed", str(error)) from None
    return Label(task.read_target(str(name)), corrects=not retained, **frames)


def _named_frames(fields: dict[str, Any]) -> dict[str, Any]:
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
