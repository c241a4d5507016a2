"""Reading one sensor's settings."""

from typing import Any

from edge_runtime.config.errors import suggest
from edge_runtime.config.settings import FORMATS, MAX_INPUTS, LabelDevice, SensorConfig
from edge_runtime.config.spec import LARGEST_LABEL, ModelSpec
from edge_runtime.config.table import TomlTable, given
from edge_runtime.config.topics import check_filter

DEFAULT_LIST_LENGTH = 32
_SOURCE_KEYS = (
    *("topic", "field", "format", "match", "map", "time_field"),
    *("max_age", "on_change", "availability", "column"),
)


def load_sensor(name: str, table: TomlTable) -> SensorConfig:
    table.allow(
        [*_SOURCE_KEYS, "missing_values", "range", "base", "list", "max_length", "stand_in"]
    )
    max_length = table.whole("max_length", 1, MAX_INPUTS)
    if table.flag("list"):
        max_length = max_length or DEFAULT_LIST_LENGTH
    words = _word_map(table)
    if max_length and words:
        table.fail("map", "a list holds numbers, so it cannot have a map.")
    if (stand_in := table.flag("stand_in")) and (max_length or words):
        table.fail("stand_in", "only a sensor that reads one number can have one.")
    if stand_in and not (name.isprintable() and set(name).isdisjoint("+#")):
        table.fail("stand_in", "the sensor's name goes into a topic. Rename it, without + or #.")
    return SensorConfig(
        name=name,
        map=words,
        **_source(table),
        **given(
            missing_values=table.numbers("missing_values"),
            range=load_range(table),
            base=table.flag("base"),
            max_length=max_length,
            stand_in=stand_in,
        ),
    )


def load_label_device(table: TomlTable, spec: ModelSpec) -> LabelDevice:
    if not (classes := spec.classes):
        table.allow([*(key for key in _SOURCE_KEYS if key != "map"), "hold", "missing_values"])
        limits = given(
            missing_values=table.numbers("missing_values"),
            range=spec.range or (-LARGEST_LABEL, LARGEST_LABEL),
        )
        sensor = SensorConfig(name="label_from", **limits, **_source(table))
        return LabelDevice(sensor=sensor, hold=bool(table.flag("hold")))
    table.allow([*_SOURCE_KEYS, "hold"])
    words = _word_map(table) or {name.casefold(): name for name in classes}
    for name in words.values():
        if name not in classes:
            table.fail("map", f"{name!r} is not one of the classes. {suggest(name, classes)}")
    sensor = SensorConfig(name="label_from", map=words, **_source(table))
    return LabelDevice(sensor=sensor, hold=bool(table.flag("hold")))


def load_range(table: TomlTable) -> tuple[float, ...] | None:
    bounds = table.numbers("range")
    if bounds is not None and not (len(bounds) == 2 and bounds[0] < bounds[1]):
        table.fail("range", "must be the least and then the greatest value, like [-40, 80].")
    return bounds


def load_topic(table: TomlTable, key: str) -> str | None:
    table.text(key)
    return table.parsed(key, check_filter)


def _topics(table: TomlTable, key: str) -> tuple[str, ...]:
    topics = table.texts(key) or ()
    try:
        return tuple(dict.fromkeys(map(check_filter, topics)))
    except ValueError as error:
        table.fail(key, str(error))


def _source(table: TomlTable) -> dict[str, Any]:
    table.require("topic", '"office/sensor/co2"')
    return given(
        topic=load_topic(table, "topic"),
        field=table.text("field"),
        format=table.choice("format", FORMATS),
        match=_match(table.table("match")),
        time_field=table.text("time_field"),
        max_age=table.duration("max_age"),
        on_change=table.flag("on_change"),
        availability=_topics(table, "availability"),
        column=table.text("column"),
    )


def _match(table: TomlTable) -> dict[str, object]:
    """Field paths and their wanted values. TOML nests an unquoted `a.b`; flatten it again."""
    wanted: dict[str, object] = {}
    for key, value in table.values.items():
        if isinstance(value, dict):
            wanted |= {f"{key}.{path}": inner for path, inner in _match(table.table(key)).items()}
        elif isinstance(value, str | int | float):
            wanted[key] = value
        else:
            table.fail(key, "must be text, a number, true or false.")
    return wanted


def _word_map(table: TomlTable) -> dict[str, str]:
    if isinstance(table.values.get("map"), list):
        pairs = [(word, word) for word in table.texts("map") or ()]
    else:
        words = table.table("map")
        for word, category in words.values.items():
            if not isinstance(category, str | int | float):
                words.fail(word, "must name a category. Put a word that holds a dot in quotes.")
        pairs = [(word, str(category)) for word, category in words.values.items()]
    by_word: dict[str, str] = {}
    for word, category in pairs:
        if by_word.setdefault(word.strip().casefold(), category) != category:
            table.fail("map", f"{word!r} is there twice; case does not tell words apart.")
    return by_word
