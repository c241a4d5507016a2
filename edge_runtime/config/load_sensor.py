"""Reading one sensor's settings."""

from typing import Any

from edge_runtime.config.errors import suggest
from edge_runtime.config.settings import FORMATS, MAX_INPUTS, LabelDevice, SensorConfig
from edge_runtime.config.sparkplug import sparkplug_address
from edge_runtime.config.spec import LARGEST_LABEL, ModelSpec
from edge_runtime.config.table import TomlTable, given
from edge_runtime.config.topics import check_filter, has_wildcard

DEFAULT_LIST_LENGTH = 32
_SOURCE_KEYS = (
    *("topic", "field", "format", "split", "match", "map", "time_field"),
    *("max_age", "on_change", "availability", "rebirth", "column"),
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
    source = given(
        topic=load_topic(table, "topic"),
        field=table.text("field"),
        format=table.choice("format", FORMATS),
        split=table.text("split"),
        match=_match(table.table("match")),
        time_field=table.text("time_field"),
        max_age=table.duration("max_age"),
        on_change=table.flag("on_change"),
        availability=_topics(table, "availability"),
        rebirth=table.flag("rebirth"),
        column=table.text("column"),
    )
    if "split" in source and source.get("format") in ("senml", "influx", "sparkplug"):
        table.fail("split", f"does not go with format = {source['format']!r}.")
    if "split" in source and not {"field", "list", "max_length"} & table.values.keys():
        table.fail("split", 'needs `field` to say which part is meant: "0" is the first.')
    if source.get("format") == "sparkplug":
        _check_sparkplug(table, source["topic"])
        return {"on_change": True, **source}  # silence means unchanged
    if "rebirth" in source:
        table.fail("rebirth", 'is only for format = "sparkplug".')
    return source


def _check_sparkplug(table: TomlTable, topic: str) -> None:
    address = sparkplug_address(topic)
    if address is None or has_wildcard(topic):
        table.fail(
            "topic",
            "must be one node's or one device's data topic, without + or #: "
            "spBv1.0/GROUP/NDATA/NODE or spBv1.0/GROUP/DDATA/NODE/DEVICE.",
        )
    if address.kind != "DATA":
        data = address.node.topic("DATA", address.device)
        table.fail(
            "topic", f"must be the data topic, {data!r}. Births and deaths are followed too."
        )
    table.require("field", '"Pump/Flow"')
    if "match" in table.values:
        table.fail("match", "is not for Sparkplug, where `topic` and `field` name the metric.")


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
