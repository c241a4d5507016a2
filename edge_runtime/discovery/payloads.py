"""A payload that no config describes: its format, and each value in it with its sender."""

import re
from collections.abc import Iterator
from itertools import islice

from edge_runtime.discovery.fields import Location, fields_of, opened
from edge_runtime.discovery.naming_keys import Names, possible_names, sender_names
from edge_runtime.sensing.decoder import parse_auto
from edge_runtime.sensing.influx import parse_influx
from edge_runtime.sensing.paths import finder
from edge_runtime.sensing.points import Batch
from edge_runtime.sensing.senml import parse_senml
from edge_runtime.sensing.values import Json

MAX_FIELDS = 2_000  # of one topic, so that a chatty one cannot crowd out the rest
MAX_NAME = 500  # characters in a topic or a path
_PAIR = re.compile(r"[^\s,=\\]+=")

Found = tuple[Names, Location, Json]


def recognise(payload: bytes) -> tuple[str, Json]:
    document = parse_auto(payload)
    # "t=21.5 h=48" would pass for line protocol, but a measurement's name comes first.
    is_line = isinstance(document, str) and "=" in document and not _PAIR.match(document)
    if is_line and (batch := parse_influx(payload)).points:
        return "influx", batch
    first = document[0] if isinstance(document, list) and document else None
    named = isinstance(first, dict) and ("n" in first or "bn" in first)
    if named and (batch := parse_senml(payload)).points:
        return "senml", batch
    return "auto", document


def values_in(
    document: Json, format_name: str, not_names: frozenset[str], turn_keys: tuple[str, ...] = ()
) -> list[Found]:
    is_batch = format_name != "auto"
    found = _in_batch(document) if is_batch else _in_document(document, not_names, turn_keys)
    return list(islice(found, MAX_FIELDS + 1))


def whole(document: Json) -> Json:
    """With the parts of a text like "id=1 t=21.5" in place of the text."""
    return opened(document)[0] if type(document) is str else document


def _in_document(
    document: Json, not_names: frozenset[str], turn_keys: tuple[str, ...]
) -> Iterator[Found]:
    parts = whole(document)
    sender = tuple(name for name in sender_names(parts) if name[0] not in not_names)
    if turn_keys:
        sender += tuple(name for name in possible_names(parts) if name[0] in turn_keys)
    for location, value in fields_of(document, not_names):
        # Whether the topic is shared shows only later, so both views are kept.
        yield (), location, value
        if sender:
            yield sender, location, value


def _in_batch(batch: Batch) -> Iterator[Found]:
    for name, points in batch.points.items():
        newest = {_tags(point.tags): point for point in sorted(points, key=lambda p: p.time)}
        for tags, (value, *_) in newest.items():
            items = enumerate(value) if type(value) is list and not points[0].tags else ()
            values = {f"{name}[{at}]": item for at, item in items} or {name: value}
            for path, each in values.items():
                if each is None or isinstance(each, str | int | float):
                    yield tags, Location(path, path), each


def _tags(tags: Json) -> Names:
    if "bn" in tags:
        return ()  # SenML tells its senders apart by name
    return tuple(sorted(islice(((k[:MAX_NAME], v[:MAX_NAME]) for k, v in tags.items()), 20)))


def is_addressable(document: Json, location: Location, value: Json) -> bool:
    """False where no `field` reaches the value, as for one of {"a.b": 1, "a": {"b": 2}}."""
    if location.field is None:
        return True
    if not location.field.strip() or len(location.field) > MAX_NAME:
        return False
    return isinstance(document, Batch) or finder(location.field, location.split)(document) == value
