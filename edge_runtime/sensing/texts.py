"""Text that holds several values: JSON inside a string, or parts with a separator between them."""

import re
from functools import lru_cache

from edge_runtime.sensing.documents import parse_json
from edge_runtime.sensing.values import MISSING_WORDS, PADDING, Json, word_of

_NAMED_PART = re.compile(r"\s*([^\W\d][\w .-]*+)[=:](.*)", re.DOTALL)


def parts_of(value: Json, split: str | None) -> Json:
    """What a path finds inside a value: a list, an object, null, or else the value itself."""
    if type(value) is str:
        return _open_text(value, split)
    return [value] if split and type(value) in (int, float) else value


@lru_cache(maxsize=4)  # all the sensors of a message open the same text
def _open_text(text: str, split: str | None) -> Json:
    text = text.strip(PADDING)
    if word_of(text) in MISSING_WORDS:
        return None
    if text[0] in "{[":
        return parse_json(text.encode())
    if split is None:
        return text
    parts = text.split(None if split == " " else split)
    named = [_NAMED_PART.fullmatch(part) for part in parts]
    if not any(named):
        return [part.strip() for part in parts]
    return {
        (pair[1].strip() if pair else str(at)): (pair[2] if pair else part).strip()
        for at, (part, pair) in enumerate(zip(parts, named, strict=True))
    }
