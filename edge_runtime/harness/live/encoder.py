"""The decoder's inverse: topics and payloads from which a config's sensors read given values."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Gap, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.harness.faults.steps import Message
from edge_runtime.sensing.decoder import decoder_for
from edge_runtime.sensing.paths import CHOICE, conditions_of
from edge_runtime.sensing.values import FLOAT32_MAX

if TYPE_CHECKING:
    from edge_runtime.harness.live.sparkplug import SimulatedNodes

Publication = tuple[str, bytes]
Values = list[tuple[SensorConfig, Any]]


class PayloadEncoder:
    """Sensors of one device share a payload, as they do in life."""

    def __init__(self, sensors: Sequence[SensorConfig], last: Sequence[str] = ()) -> None:
        """The payloads of the sensors named in `last` come last: they trigger the frame."""
        self._sensors = {sensor.name: sensor for sensor in sensors}
        self._topics = {sensor.name: re.sub("[+#]", "sim", sensor.topic) for sensor in sensors}
        self._devices = {sensor.name: _device(sensor) for sensor in sensors}
        self._last = {self._devices[name] for name in last if name in self._devices}
        self.nodes: SimulatedNodes | None = None
        if metrics := [sensor for sensor in sensors if sensor.format == "sparkplug"]:
            from edge_runtime.harness.live import sparkplug

            self.nodes = sparkplug.SimulatedNodes(metrics)
        for sensor in sensors:
            if sensor.format != "sparkplug":
                self._check(sensor)

    def encode(self, messages: Iterable[Message]) -> list[Publication]:
        """A message with neither value nor payload says that its sensor has no reading."""
        damaged: list[Publication] = []
        shared: dict[tuple[str, int], Values] = {}
        repeats: Counter[str] = Counter()
        for name, value, payload in messages:
            if name not in self._sensors:
                continue  # this place does not have it
            if payload is None:
                sensor = self._sensors[name]
                slot = self._devices[name], repeats[name]
                shared.setdefault(slot, []).append((sensor, _plain(sensor, value)))
                repeats[name] += 1
            else:
                damaged.append((self._topics[name], payload))
        parts = [shared[slot] for slot in sorted(shared, key=lambda slot: slot[0] in self._last)]
        births = self.nodes.births_due(parts) if self.nodes else []
        return damaged + births + [self._publication(part) for part in parts]

    def _publication(self, values: Values) -> Publication:
        first = values[0][0]
        if self.nodes and first.format == "sparkplug":
            return self.nodes.data(values)
        return self._topics[first.name], _payload(values)

    def _check(self, sensor: SensorConfig) -> None:
        number = sum(sensor.range) / 2 if sensor.range else 1.0
        value = sensor.categories[0] if sensor.map else (number,) if sensor.max_length else number
        payload = _payload([(sensor, _plain(sensor, value))])
        reading = decoder_for([sensor])(payload)[0]
        is_unread = reading is Gap.NO_UPDATE or (isinstance(reading, Rejected) and not sensor.range)
        if is_unread:
            raise InputError(
                f"cannot make a payload that the sensor {sensor.name!r} reads; tried {payload!r}. "
                "Check its `field` and `match`, or replay a recording with --raw."
            )


def _device(sensor: SensorConfig) -> str:
    """Equal for sensors whose values fit in one payload."""
    if sensor.field is None:
        return sensor.name
    family = "json" if sensor.format == "auto" else sensor.format
    return repr((sensor.topic, family, sorted(sensor.match.items())))


def _plain(sensor: SensorConfig, value: Any) -> Any:
    if isinstance(value, str):
        return next(word for word, category in sensor.map.items() if category == value)
    if isinstance(value, tuple):
        return [_plain(sensor, item) for item in value]
    if value is None or not abs(value) <= FLOAT32_MAX:
        return value
    return float(str(np.float32(value)))  # 23.7, and not 23.700000762939453


def _payload(values: Values) -> bytes:
    first, value = values[0]
    if first.format == "senml":
        return orjson.dumps([_senml_record(*pair) for pair in values])
    if first.format == "influx":
        return "\n".join(_influx_line(*pair) for pair in values).encode()
    if first.field is None:
        is_word = isinstance(value, str) and first.format != "json"
        return str(value).encode() if is_word else orjson.dumps(value)
    fields: dict[str, Any] = dict(first.match)
    fields |= {sensor.time_field: time.time() for sensor, _ in values if sensor.time_field}
    fields |= {sensor.field: value for sensor, value in values if sensor.field}
    return orjson.dumps(_with_items(fields))


def _with_items(fields: dict[str, Any]) -> Any:
    """A path that chooses an item by its name gets such an item."""
    plain: dict[str, Any] = {}
    lists: dict[str, dict[str, dict[str, Any]]] = {}
    for path, value in fields.items():
        if choice := CHOICE.search(path):
            items = lists.setdefault(path[: choice.start()], {})
            item = items.setdefault(choice[1], {**conditions_of(choice)})
            item[path[choice.end() :].removeprefix(".")] = value
        else:
            plain[path] = value
    for path, items in lists.items():
        made = [_with_items(item) for item in items.values()]
        plain |= {path: made} if path else {f"item{at}": item for at, item in enumerate(made, 1)}
    return _nested(plain)


def _nested(fields: dict[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for path in sorted(fields, key=len):
        *parents, leaf = path.split(".")
        node = document
        for key in parents:
            node = node.setdefault(key, {})
            if not isinstance(node, dict):  # as with "PM2" beside "PM2.5"
                node, leaf = document, path
                break
        node[leaf] = fields[path]
    return document


def _senml_record(sensor: SensorConfig, value: Any) -> dict[str, Any]:
    name = (sensor.field or sensor.name).removeprefix(str(sensor.match.get("bn", "")))
    key = "vs" if isinstance(value, str) else "v"
    return {**sensor.match, "n": name, key: value, "t": time.time()}


def _influx_line(sensor: SensorConfig, value: Any) -> str:
    def escaped(text: object) -> str:
        return re.sub(r"([,= \\])", r"\\\1", str(text))

    measurement, _, key = (sensor.field or "sim.value").partition(".")
    tags = "".join(f",{escaped(tag)}={escaped(wanted)}" for tag, wanted in sensor.match.items())
    return f"{escaped(measurement)}{tags} {escaped(key)}={orjson.dumps(value).decode()}"
