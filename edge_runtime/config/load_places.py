"""Reading a model's places. Each is read as a model of its own, with its name filled in."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from edge_runtime.config.errors import suggest
from edge_runtime.config.load_model import load_model
from edge_runtime.config.names import ALLOWED_IN_NAMES, composed, is_place_name
from edge_runtime.config.settings import DEFAULT_DISK, MAX_PLACE_INPUTS, MAX_PLACES, ModelConfig
from edge_runtime.config.table import TomlTable
from edge_runtime.config.topics import PLACE_LEVELS, SHARED

PLACEHOLDER = "{place}"
PLACES_ON_DEFAULT_DISK = 200  # a day of frames from a dozen sensors each
_FILLED_IN = ("sensors", "label_from", "label_topic")


def load_with_places(name: str, table: TomlTable) -> ModelConfig:
    model = load_model(name, table)
    if "places" not in table.values:
        for key in ("place", *(each for each in _FILLED_IN if _has_placeholder(table, each))):
            if key in table.values:
                table.fail(key, 'is about places, and none is listed. Add places = ["a", "b"].')
        return model
    names, exceptions = _names(table, len(model.spec.sensors)), table.table("place")
    for place in exceptions.values.keys() - names:
        exceptions.fail(place, f"is not one of the places. {suggest(place, names)}")
    if "max_disk" not in table.values:
        disks = math.ceil(max(len(names), 1) / PLACES_ON_DEFAULT_DISK)
        model = replace(model, max_disk=disks * DEFAULT_DISK)
    places = tuple(
        replace(_place(model, table, exceptions.table(each), each), disk_share=1 / len(names))
        for each in names
    )
    _check_apart(table, "sensors", places, lambda each: [s.sources for s in each.present_sensors])
    _check_apart(table, "label_topic", places, lambda each: each.label_topic)
    labelled = tuple(each for each in places if each.label_from)
    _check_apart(table, "label_from", labelled, lambda each: each.label_from)
    return replace(model, listed_places=places, label_topic=model.topic("label"))


def _names(table: TomlTable, inputs: int) -> tuple[str, ...]:
    if isinstance(table.values["places"], dict):
        how = f"A place's own settings go in [{table.place}.place.NAME], without the s."
        table.fail("places", f'must be a list of names, like ["kitchen", "office"]. {how}')
    names = table.texts("places") or ()
    check_size(table, "places", len(names), len(names) * inputs)
    for name in names:
        if name.partition("/")[0] == SHARED:
            table.fail("places", f"{SHARED!r} is taken, for sharing between gateways. Rename it.")
        if not is_place_name(name):
            allowed = f"{ALLOWED_IN_NAMES}, or {PLACE_LEVELS} such names with / between"
            table.fail(
                "places", f"{name!r:.80} becomes part of a topic and a folder: use {allowed}."
            )
    for name, count in Counter(composed(name).casefold() for name in names).most_common(1):
        if count > 1:
            table.fail("places", f"{name!r} is there twice; case does not tell places apart.")
    return names


def check_size(table: TomlTable, key: str, places: int, inputs: int) -> None:
    for count, what, most in [(places, "places", MAX_PLACES), (inputs, "inputs", MAX_PLACE_INPUTS)]:
        if count > most:
            advice = "Spread the places over several gateways, which can share the model."
            table.fail(
                key, f"{count:,} {what} in all, over a gateway's limit of {most:,}. {advice}"
            )


def _place(model: ModelConfig, shared: TomlTable, own: TomlTable, name: str) -> ModelConfig:
    own.allow(["without", *_FILLED_IN])
    sensors, without = [sensor.name for sensor in model.sensors], own.texts("without") or ()
    own.table("sensors").allow(sensors)
    for each in without:
        if each not in (choices := [*sensors, "label_from"]):
            own.fail("without", f"{each!r} is not one of the sensors. {suggest(each, choices)}")
    if set(without) >= set(model.trigger or sensors):
        own.fail("without", f"leaves it no {'trigger' if model.trigger else 'sensor'}.")
    values = shared.values | {
        key: _filled_in(_merged(shared.values.get(key), own.values.get(key), key), name)
        for key in _FILLED_IN
        if key in shared.values or key in own.values
    }
    if "label_from" in without:
        values.pop("label_from", None)
    values.setdefault("label_topic", f"edge/{model.name}/{name}/label")
    place = load_model(model.name, TomlTable(values, own.file, own.place))
    pairs = list(zip(place.sensors, model.sensors, strict=True))
    for ours, usual in pairs:
        if misspelt := re.search(r"\{\w+\}", ours.topic):
            fault = f"holds {misspelt[0]}. Only {PLACEHOLDER}, spelt just so, is filled in."
            shared.fail(f"sensors.{ours.name}.topic", fault)
        if ours.inputs != usual.inputs:
            inputs = ", ".join(usual.inputs)
            own.fail(f"sensors.{ours.name}", f"must give the model's inputs, in order: {inputs}.")
    return replace(
        model,
        place=name,
        sensors=place.sensors,
        label_topic=place.label_topic,
        label_from=place.label_from,
        without=frozenset(without) & set(sensors),
        common=frozenset(ours.name for ours, usual in pairs if ours.sources == usual.sources),
    )


def _merged(usual: Any, own: Any, key: str) -> Any:
    """A place's setting replaces the model's, one key of a sensor or a device at a time."""
    if not (isinstance(usual, dict) and isinstance(own, dict)):
        return usual if own is None else own
    if key == "sensors":
        return {name: _merged(usual[name], own.get(name), "sensor") for name in usual}
    return usual | own


def _filled_in(value: Any, place: str) -> Any:
    if isinstance(value, dict):
        return {key: _filled_in(each, place) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled_in(each, place) for each in value]
    return value.replace(PLACEHOLDER, place) if isinstance(value, str) else value


def _has_placeholder(table: TomlTable, key: str) -> bool:
    return bool(_filled_in(table.values.get(key), "") != table.values.get(key))


def _check_apart(
    table: TomlTable,
    key: str,
    places: tuple[ModelConfig, ...],
    setting: Callable[[ModelConfig], object],
) -> None:
    first: dict[str, str] = {}
    for each in places:
        if (other := first.setdefault(repr(setting(each)), each.place)) != each.place:
            advice = f"Write {PLACEHOLDER} where a place's name stands in a topic."
            table.fail(key, f"{other!r} and {each.place!r} have the very same. {advice}")
