"""Payloads to readings: a value, missing, rejected with a reason, or no update.

A decoder never raises, keeps no state, and gives only finite values that fit a float32.
This is the gateway's hottest path, so each sensor's settings are turned into a closure once.
"""

from collections.abc import Callable, Sequence

from edge_runtime.config.records import Gap, Outcome, Reading, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.batches import batch_reader
from edge_runtime.sensing.documents import MAX_PAYLOAD, TOO_LARGE, parse_json, text_of
from edge_runtime.sensing.influx import parse_influx
from edge_runtime.sensing.matching import matcher
from edge_runtime.sensing.numbers import MAX_NUMBER_LENGTH
from edge_runtime.sensing.paths import ABSENT, finder
from edge_runtime.sensing.points import Batch
from edge_runtime.sensing.senml import parse_senml
from edge_runtime.sensing.stamps import stamp
from edge_runtime.sensing.texts import parts_of
from edge_runtime.sensing.values import (
    MISSING_WORDS,
    Json,
    quoted,
    value_reader,
    word_of,
)

Decoder = Callable[[bytes], Sequence[Reading]]
Reader = Callable[[Json], Reading]

AVAILABILITY_WORDS = {
    **dict.fromkeys(("online", "true", "on", "1", "connected", "ready", "available"), True),
    **dict.fromkeys(("offline", "false", "off", "0", "disconnected", "lost", "unavailable"), False),
    "connection lost": False,
}
_OPENERS = b'{["'
_DOT, _UNDERSCORE = b"._"


def decoder_for(sensors: Sequence[SensorConfig]) -> Decoder:
    """For sensors that share a topic: parses a payload once and gives one reading for each."""
    formats = dict.fromkeys(sensor.format for sensor in sensors)
    if len(formats) != 1:
        return _mixed_decoder(sensors)
    parse = PARSERS[sensors[0].format]
    readers = [_reader(sensor) for sensor in sensors]
    only = readers[0]

    def decode_one(payload: bytes) -> Sequence[Reading]:
        document = parse(payload)
        return (document if type(document) is Rejected else only(document),)

    def decode_many(payload: bytes) -> Sequence[Reading]:
        document = parse(payload)
        if type(document) is Rejected:
            return [document] * len(readers)
        return [read(document) for read in readers]

    return decode_one if len(readers) == 1 else decode_many


def read_text(text: str, sensor: SensorConfig) -> Reading:
    """One cell of a file, or one word. For many cells, keep a `text_reader`."""
    return text_reader(sensor)(text)


def text_reader(sensor: SensorConfig) -> Callable[[str], Reading]:
    """Reads cells by the rules for payloads. `field` and `match` do not apply to a cell."""
    read = value_reader(sensor)
    parse = parse_auto if sensor.max_length else parse_bare

    def read_cell(text: str) -> Reading:
        value = parse(text.encode(errors="replace"))
        return value if type(value) is Rejected else read(value)

    return read_cell


def read_availability(payload: bytes) -> bool | None:
    """Whether the device is online, or None if the payload does not say."""
    value = parse_auto(payload)
    if isinstance(value, dict):
        keys = ("state", "status", "online", "connected", "value")
        value = next((value[key] for key in keys if key in value), None)
    if value == "":
        return False  # the device has been removed
    return AVAILABILITY_WORDS.get(word_of(value)) if isinstance(value, str | int | float) else None


def parse_bare(payload: bytes) -> float | str | Rejected:
    # float() would read "1_000", and would round a long id that `map` needs exactly.
    size = len(payload)
    if (size <= 15 or (size <= 32 and _DOT in payload)) and _UNDERSCORE not in payload:
        try:
            return float(payload)
        except ValueError:
            pass
    return TOO_LARGE if size > MAX_PAYLOAD else text_of(payload)


def parse_auto(payload: bytes) -> Json | Rejected:
    if payload and payload[0] in _OPENERS:
        return parse_json(payload)
    value = parse_bare(payload)
    return parse_json(payload) if type(value) is str and value[:1] in ("{", "[") else value


def _parse_strict_json(payload: bytes) -> Json | Rejected:
    document = parse_json(payload)
    return None if type(document) is Rejected and _says_missing(payload) else document


def _batch_parser(parse: Callable[[bytes], Batch]) -> Callable[[bytes], Batch | None]:
    return lambda payload: None if _says_missing(payload) else parse(payload)


def _says_missing(payload: bytes) -> bool:
    return len(payload) < MAX_NUMBER_LENGTH and word_of(text_of(payload)) in MISSING_WORDS


def _parse_sparkplug(payload: bytes) -> Batch:
    from edge_runtime.sensing.sparkplug.metrics import parse_sparkplug

    return parse_sparkplug(payload)


PARSERS: dict[str, Callable[[bytes], Json]] = {
    "auto": parse_auto,
    "bare": parse_bare,
    "json": _parse_strict_json,
    "senml": _batch_parser(parse_senml),
    "influx": _batch_parser(parse_influx),
    "sparkplug": _parse_sparkplug,  # one payload alone: the router follows births and deaths
}


def _mixed_decoder(sensors: Sequence[SensorConfig]) -> Decoder:
    readers = [(sensor.format, _reader(sensor)) for sensor in sensors]
    formats = {sensor.format for sensor in sensors}

    def decode(payload: bytes) -> Sequence[Reading]:
        parsed = {name: PARSERS[name](payload) for name in formats}
        return [
            parsed[name] if type(parsed[name]) is Rejected else read(parsed[name])
            for name, read in readers
        ]

    return decode


def _reader(sensor: SensorConfig) -> Reader:
    if sensor.format in ("senml", "influx", "sparkplug"):
        return batch_reader(sensor)
    read = _field_reader(sensor)
    if not sensor.match and not sensor.time_field:
        return read
    matches = matcher(sensor)
    find_time = finder(sensor.time_field, sensor.split) if sensor.time_field else None

    def read_selected(document: Json) -> Reading:
        if not matches(document):
            return Gap.NO_UPDATE
        return stamp(read(document), find_time(document)) if find_time else read(document)

    return read_selected


def _field_reader(sensor: SensorConfig) -> Callable[[Json], Outcome]:
    read = _parts_reader(sensor) if sensor.max_length else value_reader(sensor)
    if sensor.field is None:
        return read
    find = finder(sensor.field, sensor.split)
    advice = "; for a text of several values, set `split`" * sensor.field.isdecimal()
    no_fields = Rejected(
        f"the payload is not a JSON object, so has no {quoted(sensor.field)}{advice}"
    )

    def read_field(document: Json) -> Outcome:
        value = find(document)
        if value is not ABSENT:
            return read(value)
        if type(document) is str:
            document = parts_of(document, sensor.split)
        if type(document) is dict or type(document) is list:
            return Gap.NO_UPDATE
        if document != document:  # a bare nan
            return Gap.MISSING
        return Gap.NO_UPDATE if sensor.split else no_fields

    return read_field


def _parts_reader(sensor: SensorConfig) -> Callable[[Json], Outcome]:
    read = value_reader(sensor)
    return lambda value: read(parts_of(value, sensor.split))


def sender_reader(format_name: str, key: str, split: str | None) -> Callable[[bytes], object]:
    """What a payload gives for one key of `match`. None unless that is one plain value."""
    parse, find = PARSERS[format_name], finder(key, split)

    def read_sender(payload: bytes) -> object:
        document = parse(payload)
        if isinstance(document, Batch):
            found = [find(point.tags) for points in document.points.values() for point in points]
            sender = found[0] if found and found.count(found[0]) == len(found) else None
        else:
            sender = find(document)
        return sender if isinstance(sender, str | int | float) else None

    return read_sender
