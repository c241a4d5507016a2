"""Sparkplug nodes for a config's sensors: born with aliases, reborn when asked, dead at the end."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from paho.mqtt.client import Client, MQTTMessage

from edge_runtime.config.records import Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.config.sparkplug import NodeName, sparkplug_address
from edge_runtime.harness.live.encoder import Publication, Values
from edge_runtime.sensing.sparkplug import schema
from edge_runtime.sensing.sparkplug.payload import parse_payload
from edge_runtime.sensing.sparkplug.rebirth import REBIRTH

DEATH_WAIT = 5.0
_BD_SEQ = {"name": b"bdSeq", "datatype": schema.INT64, "long_value": 0}


class SimulatedNodes:
    def __init__(self, sensors: Sequence[SensorConfig]) -> None:
        self._addresses = {s.name: found for s in sensors if (found := sparkplug_address(s.topic))}
        # By node, device and metric. Sensors that read the same metric share its alias.
        self._metrics: dict[NodeName, dict[str, dict[str | None, SensorConfig]]] = {}
        self._aliases: dict[tuple[str, str | None], int] = {}
        for sensor in sensors:
            node, _, device = self._addresses[sensor.name]
            self._metrics.setdefault(node, defaultdict(dict, {"": {}}))[device][sensor.field] = (
                sensor
            )
            self._aliases.setdefault((sensor.topic, sensor.field), len(self._aliases))
        self._values: dict[int, Any] = {}  # the latest, by alias
        self._seq: Counter[NodeName] = Counter()
        self._unborn = set(self._metrics)

    @contextmanager
    def alive_on(self, client: Client) -> Iterator[None]:
        for node in self._metrics:
            client.message_callback_add(node.topic("CMD"), partial(self._on_command, node))
            client.subscribe(node.topic("CMD"))
        try:
            yield
        finally:  # or a gateway would hold the last values for ever
            death = schema.Payload(metrics=[_BD_SEQ]).SerializeToString()
            with suppress(RuntimeError):  # the broker is gone
                for sent in [client.publish(node.topic("DEATH"), death) for node in self._metrics]:
                    sent.wait_for_publish(DEATH_WAIT)

    def births_due(self, coming: Sequence[Values]) -> list[Publication]:
        """They hold the values that are about to be sent, and else the last ones."""
        for sensor, value in (pair for values in coming for pair in values):
            if sensor.name in self._addresses:
                self._values[self._aliases[sensor.topic, sensor.field]] = value
        births = []
        while self._unborn:  # the client's thread may add to it
            node = self._unborn.pop()
            self._seq[node] = 0
            for device, sensors in self._metrics[node].items():
                rebirth = {"name": REBIRTH, "datatype": schema.BOOLEAN, "boolean_value": False}
                metrics = [] if device else [_BD_SEQ, rebirth]
                metrics += map(self._defined, sensors.values())
                births.append((node.topic("BIRTH", device), self._payload(node, metrics)))
        return births

    def data(self, values: Values) -> Publication:
        """Of one device."""
        first = values[0][0]
        metrics = [_metric(self._aliases[s.topic, s.field], value) for s, value in values]
        return first.topic, self._payload(self._addresses[first.name].node, metrics)

    def _defined(self, sensor: SensorConfig) -> dict[str, Any]:
        alias = self._aliases[sensor.topic, sensor.field]
        number = schema.DOUBLE_ARRAY if sensor.max_length else schema.DOUBLE
        datatype = schema.STRING if sensor.map else number
        name = (sensor.field or "").encode()
        return {"name": name, "datatype": datatype, **_metric(alias, self._values.get(alias))}

    def _payload(self, node: NodeName, metrics: list[dict[str, Any]]) -> bytes:
        seq, now = self._seq[node] % 256, int(time.time() * 1000)
        self._seq[node] += 1
        dated = [{**metric, "timestamp": now} for metric in metrics]
        return bytes(schema.Payload(timestamp=now, metrics=dated, seq=seq).SerializeToString())

    def _on_command(self, node: NodeName, _client: Client, _data: Any, sent: MQTTMessage) -> None:
        command = parse_payload(bytes(sent.payload))
        metrics = () if isinstance(command, Rejected) else command.metrics
        if any(metric.name == REBIRTH and metric.boolean_value for metric in metrics):
            self._unborn.add(node)


def _metric(alias: int, value: Any) -> dict[str, Any]:
    if value is None:
        return {"alias": alias, "is_null": True}
    if isinstance(value, str):
        return {"alias": alias, "string_value": value.encode()}
    if isinstance(value, list):
        return {"alias": alias, "bytes_value": np.array(value, "<f8").tobytes()}
    return {"alias": alias, "double_value": value}
