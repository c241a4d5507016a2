"""Every value in a payload, with the settings that reach it however its neighbours come and go."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from edge_runtime.discovery.naming_keys import Names, item_names, member_names
from edge_runtime.sensing.numbers import parse_number
from edge_runtime.sensing.paths import choice_text
from edge_runtime.sensing.texts import parts_of
from edge_runtime.sensing.values import Json, unwrap

MAX_PATH = 500
MAX_PARTS = 200
ITEM = "[]."  # before a key that names items, to tell it from the same key of a sender
_SEPARATORS = (";", "|", "\t", ",", " ", "/", ":")  # the later ones have other uses too
_DATE_OR_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}|[0-9]{4}")


class Location(NamedTuple):
    """Where a value is."""

    field: str | None = None
    position: str | None = None  # the same location by keys and indices alone
    split: str | None = None
    names: Names = ()  # by which `field` chooses items

    def below(self, key: str, names: Names) -> "Location":
        position = key if self.position is None else f"{self.position}.{key}"
        if not names:
            field = key if self.field is None else f"{self.field}.{key}"
            return Location(field, position, self.split, self.names)
        field = (self.field or "") + choice_text(names)
        marked = ((ITEM + name, value) for name, value in names)
        return Location(field, position, self.split, (*self.names, *marked))


ROOT = Location()


def fields_of(
    node: Json, not_names: frozenset[str] = frozenset(), location: Location = ROOT
) -> Iterator[tuple[Location, Json]]:
    if type(node) is str:
        node, split = opened(node, location.split)
        location = location._replace(split=split)
    if len(location.field or "") > MAX_PATH:
        return
    if type(node) is list:
        children = {str(at): item for at, item in enumerate(node)}
        found = {key: item_names(item) for key, item in children.items()}
    elif type(node) is dict:
        children, found = node, member_names(node)
    else:
        yield location, node
        return
    named = {key: tuple(n for n in found[key] if ITEM + n[0] not in not_names) for key in found}
    counts = Counter(named.values())
    for key, child in children.items():
        names = named[key] if key in named and counts[named[key]] == 1 else ()
        below = location.below(key, names)
        inside = fields_of(child, not_names, below)
        own = {f"{below.field}.{name}" for name, _ in names} if names else None
        yield from (pair for pair in inside if pair[0].field not in own) if own else inside


def opened(text: str, split: str | None = None) -> tuple[Json, str | None]:
    """The values that a text holds, and their `split`. Other text stays as it is."""
    inner = parts_of(text, None)
    if type(inner) in (list, dict):
        return inner, split
    separator = next((mark for mark in _SEPARATORS if mark in text.strip()), None)
    if split or separator is None or parse_number(unwrap(text)) is not None:
        return text, split
    parts = parts_of(text, separator)
    if type(parts) not in (list, dict) or len(parts) > MAX_PARTS:
        return text, None
    values = list(parts.values()) if type(parts) is dict else parts
    numbers = sum(isinstance(parse_number(value), float) for value in values)
    if separator in "/:":
        is_readings = numbers == len(values) and any("." in value for value in values[:-1])
    elif separator in ", ":  # sentences and dates have these too
        words = sum(any(char.isalpha() for char in value) for value in values)
        fewest = 2 if " " in text.strip() else 1
        is_readings = numbers >= max(fewest, words) and not _is_date(values, words)
    else:
        is_readings = numbers >= 1
    return (parts, separator) if is_readings else (text, None)


def _is_date(values: list[str], words: int) -> bool:
    """As in "4 March 2025"."""
    return words > 0 and not any("." in v for v in values) and any(map(_DATE_OR_TIME.match, values))
