"""Keys that say what a reading is, or whose: of a message's sender, or of one item among several.

A key that looks like an id may only number the messages. That shows in whether its values recur.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise

from edge_runtime.sensing.numbers import parse_number
from edge_runtime.sensing.stamps import device_time
from edge_runtime.sensing.texts import parts_of
from edge_runtime.sensing.values import MISSING_WORDS, SWITCH_WORDS, Json, word_of

Name = tuple[str, str | int]  # a key and its value
Names = tuple[Name, ...]
MAX_NAMES = 6
VALUE_KEYS = ("value", "val", "v", "reading", "data")  # they do not say what is measured

# These match a key's words, in lower case.
_THING = "device|dev|sensor|node|probe|station|meter|slave|machine|asset|thing|tag|room|zone"
_DEVICE_ID = re.compile(
    rf"({_THING}) ?(id|idx|name|no|number|type)|(({_THING}) ?)?"
    r"(idx|mac( address)?|serial( number| no)?|sn|addr|address|eui|rom|imei)"
)
_VAGUE_ID = re.compile(r"(.* )?(id|uid|uuid|guid)")
_NO_NAME = re.compile(
    r".*\b(msg|message|event|request|trace|session|packet|frame|correlation|transaction|gateway"
    r"|deduplication|bss|batch|job|order|state|status|quality|mode|time|timestamp|date|error)\b.*"
)
_DEVICE_NAME = re.compile(rf"{_THING}|name|friendly name|location|host|hostname|src")
_KIND = re.compile(
    r"(.* )?(type|name|key|label|kind|param|parameter|metric|measurement|quantity|variable"
    r"|property|topic|component|channel|ch|port|phase|obis|register)|n|k"
)
_HEADER = re.compile(
    rf"(end )?({_THING})( ?(info|ids))?|meta|metadata|header|tags|source|data|payload|message|body"
)
# A name that ends like this is a reading, whatever the device is called: "wifi plug power".
QUANTITY = re.compile(
    r"\b(temp|temperature|humidity|pressure|moisture|co2|lux|illuminance|(?<!tx )power|current"
    r"|voltage|motion|occupancy|presence|contact|door|flow|weight|speed|distance)$"
)
_NUMBERED = re.compile(r".*[0-9]|(.*[\W_])?[a-zA-Z]|.*[a-z][A-Z]")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=\b[a-z])(?=[A-Z][a-z])")


@lru_cache(maxsize=4096)
def words_in(name: str) -> str:
    return " ".join(word.casefold() for word in _WORD_BREAK.split(name) if word)


def sender_names(document: Json) -> Names:
    """What a message says of its sender, the surest first."""
    if type(document) is list:  # as in "hall,21.5,48"
        return _row_name(document)
    if type(document) is not dict:
        return ()
    if _is_usable(document.get("model")):  # a radio, as rtl_433 describes it
        radio = [key for key in ("model", "id", "channel") if _is_usable(document.get(key))]
        if len(radio) > 1:
            return tuple((key, document[key]) for key in radio)
    tests = [_is_device_id, _is_vague_id, _is_device_name]
    is_lone_state = "state" in document and len(document) <= 3
    if is_lone_state or any(key.casefold() in VALUE_KEYS for key in document):
        tests.append(is_kind)
    found = list(_scalars(document))
    for key, part in document.items():
        if _HEADER.fullmatch(words_in(key[:100])) and type(inner := parts_of(part, None)) is dict:
            found += _scalars(inner, f"{key}.")
    found = [name for name in found if _may_name(name[0])]
    names = dict(name for test in tests for name in found if test(name))
    # A message that says nothing else, like {"room": "hall"}, gives a state.
    return tuple(islice(names.items(), MAX_NAMES)) if document.keys() - names else ()


def possible_names(document: Json) -> Iterator[Name]:
    """A message's words and whole numbers, unless their keys call them readings or states."""
    for name in _scalars(document) if type(document) is dict else ():
        words = _words(name)
        is_reading = words in VALUE_KEYS or QUANTITY.search(words) or _NO_NAME.fullmatch(words)
        if not is_reading and (str(name[1]).isdecimal() or _is_word(name[1])):
            yield name


def item_names(item: Json) -> Names:
    """What an item of a list says that it is."""
    if type(item) is list:  # as in ["dust", 7]
        return _row_name(item)
    if type(item) is not dict or len(item) < 2:
        return ()
    own = list(_scalars(item))
    inner = [
        n for key, part in item.items() if type(part) is dict for n in _scalars(part, f"{key}.")
    ]
    for found in (own, inner):
        if names := [name for name in found if any(test(name) for test in _NAME_TESTS)]:
            return tuple(names[:MAX_NAMES])
    words = [name for name in own if _is_word(name[1]) and not _NO_NAME.fullmatch(_words(name))]
    return tuple(sorted(words, key=lambda name: "unit" in _words(name))[:1])


def member_names(members: dict[str, Json]) -> dict[str, Names]:
    """The ids of those members of an object whose keys are mere slots: sensor1, sensor2."""
    ids = {
        key: tuple(name for name in _scalars(member) if _is_device_id(name) or _is_vague_id(name))
        or tuple(name for name in _scalars(member) if is_kind(name) and _NUMBERED.fullmatch(key))
        for key, member in members.items()
        if type(member) is dict and len(key) < 100
    }
    shapes = [frozenset(members[key]) for key in ids if ids[key]]
    has_twins = len(set(shapes)) < len(shapes)
    return {
        key: names[:MAX_NAMES]
        for key, names in ids.items()
        if names and (has_twins or _NUMBERED.fullmatch(key)) and not _repeats_key(key, names)
    }


@dataclass(slots=True)
class _Values:
    heard: int = 0
    distinct: dict[str | int, None] = field(default_factory=dict)

    @property
    def recur(self) -> bool:
        return self.heard >= 1.5 * len(self.distinct)


class NameHistory:
    """The values that the naming keys of one topic have had."""

    def __init__(self) -> None:
        self._by_key: dict[str, _Values] = {}

    def note(self, names: Iterable[Name]) -> None:
        for key, value in dict.fromkeys(names):
            values = self._by_key.setdefault(key, _Values())
            values.heard += 1
            values.distinct[value] = None

    @property
    def all_recur(self) -> bool:
        return all(values.recur for values in self._by_key.values())

    def message_numbers(self, messages: int) -> frozenset[str]:
        """The keys that name nothing that lasts."""
        return frozenset(
            key
            for key, values in self._by_key.items()
            if messages > 2 and not values.recur and _numbers_messages(key, list(values.distinct))
        )


def _numbers_messages(key: str, values: list[str | int]) -> bool:
    """Or else many devices have each spoken once."""
    numbers = [int(value) for value in values if str(value).isdecimal()]
    steps = {b - a for a, b in pairwise(numbers)} if len(numbers) == len(values) else set()
    if _is_device_id((key, "")):
        return len(values) >= 6 and steps == {1}
    counts_up = bool(steps) and min(steps) > 0
    are_tokens = all(len(str(value)) >= 20 for value in values)
    return len(values) >= (3 if counts_up or are_tokens else 10)


def _scalars(node: dict[str, Json], prefix: str = "") -> Iterator[Name]:
    for key, value in node.items():
        if _is_usable(value) and 0 < len(key) < 100:
            yield prefix + key, value


def _row_name(row: list[Json]) -> Names:
    is_named = len(row) > 1 and _is_word(row[0]) and not any(map(_is_word, row[1:2]))
    return (("0", row[0]),) if is_named else ()


def _repeats_key(key: str, names: Names) -> bool:
    """As Shelly's "switch:0" holds the id 0."""
    return any(
        re.search(rf"(?<![0-9]){re.escape(str(value).casefold())}$", key.casefold())
        and (":" in key or not str(value).isdecimal())
        for _, value in names
    )


def _is_usable(value: Json) -> bool:
    return 0 < len(value) < 100 if type(value) is str else type(value) is int


def _is_word(value: Json) -> bool:
    return (
        type(value) is str
        and _is_usable(value)
        and not (word_of(value) in MISSING_WORDS or word_of(value) in SWITCH_WORDS)
        and (parse_number(value) is None and device_time(value) is None)
        and re.search(r"[^\W\d_]", value.replace("T", "", value[0].isdigit())) is not None
    )


@lru_cache(maxsize=4096)
def _may_name(key: str) -> bool:
    """Most keys cannot, whatever their value."""
    return any(test((key, "word")) for test in _NAME_TESTS)


def _words(name: Name) -> str:
    return words_in(name[0].rpartition(".")[2])


def _is_device_id(name: Name) -> bool:
    return _DEVICE_ID.fullmatch(_words(name)) is not None


def _is_vague_id(name: Name) -> bool:
    return bool(_VAGUE_ID.fullmatch(_words(name))) and not _NO_NAME.fullmatch(_words(name))


def _is_device_name(name: Name) -> bool:
    """Under `sensor`, a number may well be the reading."""
    is_numbered = _words(name) in ("device", "node", "station", "slave", "room", "zone")
    return bool(_DEVICE_NAME.fullmatch(_words(name))) and (is_numbered or _is_word(name[1]))


def is_kind(name: Name) -> bool:
    return bool(_KIND.fullmatch(_words(name))) and not _NO_NAME.fullmatch(_words(name))


_NAME_TESTS = (is_kind, _is_device_id, _is_vague_id, _is_device_name)
