"""The sensors of one edge node, and what its births, data and deaths mean for each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from edge_runtime.config.records import Reading
from edge_runtime.config.sparkplug import Address, NodeName
from edge_runtime.sensing.batches import metric_names, point_reader
from edge_runtime.sensing.points import Point
from edge_runtime.sensing.route import Listener
from edge_runtime.sensing.sensor import Sensor
from edge_runtime.sensing.sparkplug.metrics import Metric, not_in_birth
from edge_runtime.sensing.sparkplug.node import Node

NO_BIRTH = "its data has aliases in place of names, and the birth that explains them was not heard"


@dataclass
class _Device:
    sensors: list[Sensor] = field(default_factory=list)
    readers: dict[str, list[tuple[Sensor, Callable[[Point], Reading]]]] = field(
        default_factory=dict
    )  # by metric
    listeners: dict[Listener, None] = field(default_factory=dict)


class NodeSensors:
    def __init__(self, name: NodeName, known: Node | None = None) -> None:
        self.name = name
        self.node = known or Node()
        self.asks_for_births = False
        self._devices: dict[str, _Device] = {}

    def add(self, device_name: str, sensor: Sensor, on_message: Listener | None) -> None:
        device = self._devices.setdefault(device_name, _Device())
        device.sensors.append(sensor)
        for name in metric_names(sensor.config):
            device.readers.setdefault(name, []).append((sensor, point_reader(sensor.config, name)))
        if on_message:
            device.listeners[on_message] = None
        self.asks_for_births |= sensor.config.rebirth
        self.node.needs_birth |= not (sensor.received or sensor.rejected or sensor.offline)

    def lose_messages(self) -> None:
        """Whatever was dead may have been born since, and nothing retained would tell."""
        self.node.lose_messages()
        for name, device in self._devices.items():
            for sensor in device.sensors:
                sensor.set_online(self.name.topic("DEATH"), True)
                sensor.set_online(self.name.topic("DEATH", name), True)

    def deliver(
        self, address: Address, payload: bytes, now: float, wall: float, retained: bool
    ) -> None:
        _, kind, name = address
        device = self._devices.get(name)
        news = self.node.take(kind, name, payload, retained, is_wanted=device is not None)
        for doubted in news.doubted:
            for sensor in self._sensors_of(doubted):
                sensor.doubt()
        if news.has_died or (kind == "BIRTH" and news.metrics is not None):
            death = self.name.topic("DEATH", name)
            for sensor in self._sensors_of(name):
                sensor.set_online(death, not news.has_died)
        if device and news.damage:
            for sensor in device.sensors:
                sensor.note_rejection(news.damage.reason)
        elif device and news.metrics is not None:
            self._take(device, news.metrics, now, wall)
            if kind == "BIRTH":
                self._note_absent(device, news.metrics, now, wall)
            elif any(metric.name is None for metric in news.metrics):
                self._note_unknown_alias(device, now)
            if device.listeners and not all(each.message.is_historical for each in news.metrics):
                for call in device.listeners:
                    call()

    def _take(self, device: _Device, metrics: list[Metric], now: float, wall: float) -> None:
        wanted = [metric for metric in metrics if metric.name in device.readers]
        for metric in sorted(wanted, key=attrgetter("time")):
            if point := metric.point():
                for sensor, read in device.readers[metric.name or ""]:
                    sensor.take(read(point), now, wall)

    def _note_absent(self, device: _Device, birth: list[Metric], now: float, wall: float) -> None:
        names = {metric.name for metric in birth}
        for sensor in device.sensors:
            if names.isdisjoint(metric_names(sensor.config)):
                sensor.take(not_in_birth(sensor.config.field or ""), now, wall)

    def _note_unknown_alias(self, device: _Device, now: float) -> None:
        remedy = "set `rebirth = true` to ask for one, or restart the node"
        reason = (
            f"{NO_BIRTH}; {'the node is being asked for one' if self.asks_for_births else remedy}"
        )
        for sensor in device.sensors:
            if sensor.fresh(now) is None:
                sensor.note_rejection(reason)

    def _sensors_of(self, device: str) -> Iterable[Sensor]:
        if device:
            return self._devices[device].sensors if device in self._devices else ()
        return (sensor for each in self._devices.values() for sensor in each.sensors)
