"""Reading one model's settings."""

import re
from collections import Counter

from edge_runtime.config.durations import parse_duration, parse_size
from edge_runtime.config.errors import suggest
from edge_runtime.config.load_sensor import load_label_device, load_range, load_sensor, load_topic
from edge_runtime.config.settings import (
    FEWEST_WARM_UP_FRAMES,
    MAX_CLASSES,
    MAX_INPUTS,
    SENSITIVITIES,
    WATCH_WARM_UP,
    ModelConfig,
    SensorConfig,
    WarmUpLength,
)
from edge_runtime.config.spec import (
    MODELS,
    PRESETS,
    RECURRENT_CELLS,
    TASKS,
    WATCH_STATES,
    ModelSpec,
)
from edge_runtime.config.table import TomlTable, given
from edge_runtime.config.topics import has_wildcard

DEFAULT_EVERY = 10.0
SHORTEST_EVERY = 0.01
LABEL_WINDOWS = {"estimate": 8 * 86_400.0}  # a lab takes days, and a meter is read weekly
SMALLEST_DISK = 1_000_000
_PAPER_KEYS = ("blocks", "dropout", "learning_rate", "copies", "recurrent")
_NETWORK_KEYS = ("seed", "mask_suspects", "label_from")
_TASK_KEYS = {
    "classify": (
        "classes",
        "model",
        "preset",
        "favour_rare",
        "hold_time",
        *_PAPER_KEYS,
        *_NETWORK_KEYS,
    ),
    "estimate": ("unit", "range", *_NETWORK_KEYS),
    "watch": (),
}
_KEYS = (
    *("task", "sensors", "every", "trigger", "label_topic", "label_window", "debounce"),
    *("max_disk", "renamed", "dropped", "warm_up", "sensitivity", "places", "place", "share"),
)


def load_model(name: str, table: TomlTable) -> ModelConfig:
    table.allow([*_KEYS, *_TASK_KEYS["classify"], *_TASK_KEYS["estimate"]])
    task = table.choice("task", TASKS) or "classify"
    for key in (key for key in table.values if key not in (*_KEYS, *_TASK_KEYS[task])):
        other = next(name for name, keys in _TASK_KEYS.items() if key in keys)
        table.fail(
            key, f'is for task = "{other}", and this model\'s is "{task}". Change one of them.'
        )
    sensors = _sensors(table)
    spec = _spec(table, sensors)
    trigger = table.texts("trigger") or ()
    every = table.duration("every", SHORTEST_EVERY)
    if trigger and every:
        table.fail("trigger", "a model has `every` or `trigger`. Remove one of them.")
    names = [sensor.name for sensor in sensors]
    for sensor in trigger:
        if sensor not in names:
            table.fail("trigger", f"{sensor!r} is not one of the sensors. {suggest(sensor, names)}")
    label_topic = load_topic(table, "label_topic") or f"edge/{name}/label"
    if has_wildcard(label_topic):
        table.fail("label_topic", "must be one topic, without + or #.")
    max_disk = table.parsed("max_disk", parse_size)
    if max_disk is not None and max_disk < SMALLEST_DISK:
        table.fail("max_disk", "must be at least 1MB.")
    has_device = "label_from" in table.values
    return ModelConfig(
        name=name,
        spec=spec,
        sensors=sensors,
        every=None if trigger else every or DEFAULT_EVERY,
        trigger=trigger,
        label_topic=label_topic,
        label_from=load_label_device(table.table("label_from"), spec) if has_device else None,
        hold_time=_hold_times(table.table("hold_time"), spec.classes),
        renamed=_renamed(table.table("renamed"), sensors, spec),
        **given(
            dropped=table.texts("dropped"),
            label_window=table.duration("label_window") or LABEL_WINDOWS.get(task),
            debounce=table.whole("debounce", 1, 100_000),
            max_disk=max_disk,
            warm_up=table.parsed("warm_up", parse_warm_up)
            or (WATCH_WARM_UP if task == "watch" else None),
            sensitivity=table.number("sensitivity", *SENSITIVITIES),
        ),
    )


def parse_warm_up(text: str) -> WarmUpLength:
    if found := re.fullmatch(r"\s*(\d{1,9}) *(frames|rows)\s*", text):
        if int(found[1]) < FEWEST_WARM_UP_FRAMES:
            raise ValueError(f"must be at least {FEWEST_WARM_UP_FRAMES} frames.")
        return WarmUpLength(int(found[1]))
    try:
        return WarmUpLength(FEWEST_WARM_UP_FRAMES, parse_duration(text))
    except ValueError:
        raise ValueError(f'{text!r} is no length. Write it like "1d" or "500 frames".') from None


def _hold_times(table: TomlTable, classes: tuple[str, ...]) -> dict[str, float]:
    for name in table.values:
        if name not in classes:
            table.fail(name, f"is not one of the classes. {suggest(name, classes)}")
    return {name: table.duration(name) or 0.0 for name in table.values}


def _renamed(
    table: TomlTable, sensors: tuple[SensorConfig, ...], spec: ModelSpec
) -> dict[str, str]:
    """Former names of classes and inputs, with today's. A sensor stands for all its inputs."""
    inputs = {sensor.name: sensor.inputs for sensor in sensors}
    names = [*spec.classes, *inputs, *spec.sensors]
    renamed = {}
    for old in table.values:
        new = table.text(old) or ""
        if new not in names:
            table.fail(old, f"{new!r} is no class or sensor of this model. {suggest(new, names)}")
        if old in (spec.classes if new in spec.classes else (*inputs, *spec.sensors)):
            table.fail(old, 'is still in use. Write renamed = { former = "present" }.')
        renamed[old] = new
        renamed |= {old + name.removeprefix(new): name for name in inputs.get(new, ())}
    return renamed


def _sensors(model: TomlTable) -> tuple[SensorConfig, ...]:
    table = model.table("sensors")
    if not table.values:
        model.fail("sensors", 'none is listed. Add, for example: co2 = { topic = "office/co2" }')
    sensors = tuple(load_sensor(name, table.table(name)) for name in table.values)
    inputs = Counter(name for sensor in sensors for name in sensor.inputs)
    if inputs.total() > MAX_INPUTS:
        counted = "each category and list slot counts as one"
        model.fail(
            "sensors", f"{inputs.total()} inputs, over the limit of {MAX_INPUTS} ({counted})."
        )
    name, count = inputs.most_common(1)[0]
    if count > 1:
        model.fail("sensors", f"two inputs are both called {name!r}. Rename a sensor.")
    return sensors


def _spec(table: TomlTable, sensors: tuple[SensorConfig, ...]) -> ModelSpec:
    spec = ModelSpec(
        sensors=tuple(name for sensor in sensors for name in sensor.inputs),
        base=tuple(name for sensor in sensors if sensor.base for name in sensor.inputs),
        classes=_classes(table),
        **given(
            task=table.choice("task", TASKS),
            model=table.choice("model", MODELS),
            preset=table.choice("preset", PRESETS),
            seed=table.whole("seed", 0, 2**31),
            favour_rare=table.flag("favour_rare"),
            unit=table.text("unit"),
            range=load_range(table),
            mask_suspects=table.flag("mask_suspects"),
            blocks=table.whole("blocks", 1, 64),
            dropout=table.number("dropout", 0, 0.95),
            learning_rate=table.number("learning_rate", 1e-9, 1),
            copies=table.whole("copies", 1, 1024),
            recurrent=table.choice("recurrent", RECURRENT_CELLS),
        ),
    )
    for key in _PAPER_KEYS:
        if key in table.values and spec.preset != "paper":
            table.fail(key, 'belongs to the paper\'s model. Remove it, or set preset = "paper".')
    if spec.favour_rare and spec.preset != "edge":
        table.fail("favour_rare", 'needs preset = "edge".')
    has_list = any(sensor.max_length for sensor in sensors)
    if has_list and spec.task != "classify":
        table.fail("sensors", "only a classifier can take a list.")
    if has_list and (not spec.adapter.takes_lists or len(sensors) > 1):
        table.fail("sensors", 'a list must be the only sensor, and needs model = "hapnet-pu".')
    return spec


def _classes(table: TomlTable) -> tuple[str, ...]:
    if (task := table.values.get("task", "classify")) != "classify":
        return WATCH_STATES if task == "watch" else ()
    table.require("classes", '["empty", "occupied"]')
    classes = table.texts("classes") or ()
    if not 2 <= len(classes) <= MAX_CLASSES:
        example = '["empty", "occupied"]'
        table.fail("classes", f"name 2 to {MAX_CLASSES} classes to tell apart, like {example}.")
    for name in classes:
        if not name or name != name.strip() or not name.isprintable() or len(name) > 100:
            table.fail("classes", f"{name!r} must be 1 to 100 visible characters, without padding.")
    name, count = Counter(name.casefold() for name in classes).most_common(1)[0]
    if count > 1:
        table.fail("classes", f"{name!r} is there twice; case does not tell classes apart.")
    return classes
