"""One parsed value to a reading: words, categories, sentinels, the valid range and lists."""

import re
import struct
from collections.abc import Callable
from typing import Any

from edge_runtime.config.records import Gap, Outcome, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.numbers import parse_number

FLOAT32_MAX = 3.4028234e38
SWITCH_WORDS = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}
MISSING_WORDS = frozenset(
    {"", "nan", "-nan", "+nan", "null", "none", "nil", "undefined", "undef", "unknown"}
    | {"unavailable", "na", "n/a", "#n/a", "?", "-", "--", "---"}
)
PADDING = " \t\r\n\0\ufeff\u00a0"

# Parsed JSON: the readers below look at its exact type, which is quicker than isinstance.
Json = Any
ValueReader = Callable[[Json], Outcome]


def value_reader(sensor: SensorConfig) -> ValueReader:
    """The function that applies this sensor's settings to a parsed value."""
    read = _category_reader(sensor) if sensor.map else _number_reader(sensor)
    return _list_reader(read, sensor.max_length) if sensor.max_length else read


def unwrap(text: str) -> str:
    """The text without padding, C string terminator or enclosing quotes."""
    text = text.strip(PADDING)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1].strip(PADDING)
    return text


def word_of(value: str | float | bool) -> str:
    """How a value is spelled as a key of `map`: 1.0 is "1", and True is "true"."""
    if isinstance(value, str):
        return unwrap(value).casefold()
    return str(value).lower().removesuffix(".0")


def quoted(text: str) -> str:
    """Enough of a device's text for a message, with control characters escaped."""
    return repr(text[:40]) + ("..." if len(text) > 40 else "")


def _number_reader(sensor: SensorConfig) -> ValueReader:
    sentinels = _sentinels(sensor)
    low, high = sensor.range or (-FLOAT32_MAX, FLOAT32_MAX)
    low, high = max(low, -FLOAT32_MAX), min(high, FLOAT32_MAX)

    def read(value: Json) -> Outcome:
        kind = type(value)
        if kind is float or kind is int:
            if sentinels and value in sentinels:
                return Gap.MISSING
            if low <= value <= high:
                return float(value)
            if value != value:
                return Gap.MISSING
            if abs(value) > FLOAT32_MAX:
                return Rejected("the number is infinite or too large")
            return Rejected(f"{value:g} is outside the range {low:g} to {high:g}")
        if kind is bool:
            return read(float(value))
        if kind is not str:
            return _not_a_scalar(value)
        text = unwrap(value)
        word = text.casefold()
        if word in MISSING_WORDS:
            return Gap.MISSING
        number = SWITCH_WORDS[word] if word in SWITCH_WORDS else parse_number(text)
        if number is None:
            return Rejected(f"{quoted(text)} is not a number{_advice(text)}")
        return number if isinstance(number, Rejected) else read(number)

    return read


def _advice(text: str) -> str:
    if text[0] in "{[":
        return "; it holds JSON, so let `field` go on into it"
    if separator := re.search(r"[0-9]([;|,])\s*\S", text[:100]):
        return f'; for one of several, set split = "{separator[1]}" and end `field` with its index'
    return "; list words in the sensor's `map`" if text[0].isalpha() else ""


def _category_reader(sensor: SensorConfig) -> ValueReader:
    positions = {category: float(index) for index, category in enumerate(sensor.categories)}
    known: dict[str, Outcome] = dict.fromkeys(MISSING_WORDS, Gap.MISSING)
    known |= {word_of(number): Gap.MISSING for number in _sentinels(sensor)}
    known |= {word_of(word): positions[category] for word, category in sensor.map.items()}

    def read(value: Json) -> Outcome:
        if not isinstance(value, str | int | float):
            return _not_a_scalar(value)
        word = word_of(value)
        if word not in known and isinstance(number := parse_number(word), float):
            word = word_of(number)
        if word in known:
            return known[word]
        return Rejected(f"{quoted(word)} is not in the sensor's `map`")

    return read


def _list_reader(read_item: ValueReader, max_length: int) -> ValueReader:
    def read(value: Json) -> Outcome:
        if type(value) is not list:
            if isinstance(value, Rejected):
                return value
            missing = read_item(value) is Gap.MISSING
            return Gap.MISSING if missing else Rejected("expected a JSON list")
        items: list[float] = []
        for position, item in enumerate(value):
            outcome = read_item(item)
            if isinstance(outcome, Rejected):
                return Rejected(f"item {position}: {outcome.reason}")
            if isinstance(outcome, float):
                if len(items) == max_length:
                    return Rejected(f"the list has more values than max_length, {max_length}")
                items.append(outcome)
        return tuple(items)

    return read


def _sentinels(sensor: SensorConfig) -> frozenset[float]:
    # A device that computes in float32 sends -327.68 as -327.67999267578125.
    narrowed = (
        struct.unpack("f", struct.pack("f", number))[0]
        for number in sensor.missing_values
        if abs(number) <= FLOAT32_MAX
    )
    return frozenset((*sensor.missing_values, *narrowed))


def _not_a_scalar(value: Json) -> Gap | Rejected:
    if value is None:
        return Gap.MISSING
    if isinstance(value, Rejected):
        return value
    if isinstance(value, list):
        return Rejected(f"a list of {len(value)}, not one value; end `field` with an index")
    keys = ", ".join(quoted(key) for key, _ in zip(value, range(5), strict=False))
    return Rejected(f"an object, not one value; let `field` name one of its keys ({keys})")
