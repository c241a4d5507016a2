"""Topics to sensors: each message is parsed once, however many sensors read it."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from edge_runtime.config.filter_tree import FilterTree
from edge_runtime.config.records import Gap
from edge_runtime.config.sparkplug import NodeName, sparkplug_address
from edge_runtime.config.topics import has_wildcard, is_own_output
from edge_runtime.sensing.decoder import read_availability
from edge_runtime.sensing.route import Listener, Readers, Route, route_for
from edge_runtime.sensing.sensor import Sensor

if TYPE_CHECKING:
    from edge_runtime.sensing.sparkplug.node_sensors import NodeSensors

MAX_CACHED_TOPICS = 5000  # wildcard matches; junk topics must not grow memory
MAX_CACHED_TOPIC_LENGTH = 300
MAX_OVERHEARD_BYTES = 8192
REBIRTHS_AT_ONCE = 50


class Router:
    def __init__(self, not_inputs: Sequence[str] = (), before: "Router | None" = None) -> None:
        """Wildcards pass over `not_inputs`, as they do over every gateway's own topics.

        What the router `before` a change of config knew of Sparkplug nodes still holds.
        """
        self._nodes: dict[NodeName, NodeSensors] = {}
        self._nodes_before = {name: n.node for name, n in before._nodes.items()} if before else {}
        self._not_inputs = set(not_inputs)
        self._sensors: dict[str, Readers] = {}
        self._watchers: dict[str, list[Sensor]] = {}
        self._wildcards = FilterTree()
        self._by_topic: dict[str, Route] = {}
        self._by_filters: dict[tuple[str, ...], Route] = {}

    def add(self, sensor: Sensor, on_message: Listener | None = None) -> None:
        topic, availability = sensor.config.topic, sensor.config.availability
        if sensor.config.format == "sparkplug" and (address := sparkplug_address(topic)):
            self._node(address.node).add(address.device, sensor, on_message)
            topic = address.node.filter
        else:
            self._sensors.setdefault(topic, []).append((sensor, on_message))
        for watched in availability:
            self._watchers.setdefault(watched, []).append(sensor)
        for added in (topic, *availability):
            if has_wildcard(added):
                self._wildcards.add(added)
        self._by_topic.clear()
        self._by_filters.clear()

    @property
    def filters(self) -> list[str]:
        """What to subscribe to. None covers another, or the broker might deliver twice."""
        wanted = dict.fromkeys([*self._sensors, *self._watchers, *(n.filter for n in self._nodes)])
        return [topic for topic in wanted if set(self._wildcards.covering(topic)) <= {topic}]

    def names(self, topic: str) -> bool:
        """Whether a sensor has just this topic or filter."""
        return topic in self._sensors or topic in self._watchers

    def reads(self, topic: str) -> bool:
        route = self._by_topic.get(topic) or self._find(topic)
        return bool(route.sensors or route.watchers or route.to_node)

    def asks_for_births(self, topic: str) -> bool:
        address = sparkplug_address(topic)
        node = self._nodes.get(address.node) if address else None
        return node is not None and node.asks_for_births

    def lose_messages(self) -> None:
        """A birth may have been among them."""
        for each in self._nodes.values():
            each.lose_messages()

    def rebirth_requests(self, now: float, wall: float) -> list[tuple[str, bytes]]:
        """Topics and payloads to publish now. Call it every few seconds, once subscribed."""
        due = (
            (name.topic("CMD"), request)
            for name, each in self._nodes.items()
            if each.asks_for_births and (request := each.node.rebirth_request(now, wall))
        )
        return list(islice(due, REBIRTHS_AT_ONCE))

    def deliver(
        self, topic: str, payload: bytes, now: float, wall: float, retained: bool = False
    ) -> bool:
        """Apply one message. False when no sensor reads its topic."""
        whole = self._by_topic.get(topic) or self._find(topic)
        route = whole if whole.narrow is None else whole.narrow(payload)
        readings = route.decode(payload)
        for at, sensor in enumerate(route.sensors):
            sensor.take(readings[at], now, wall, retained)
            if not sensor.received and len(payload) <= MAX_OVERHEARD_BYTES:
                sensor.overheard = (*sensor.overheard[-3:], payload)
        if route.watchers and (online := read_availability(payload)) is not None:
            for sensor, watched in route.watchers:
                sensor.set_online(watched, online)
        if route.listeners and not retained:
            # With `match`, a message that gives no update is another device's.
            calls = [
                call
                for at, call in route.listeners
                if readings[at] is not Gap.NO_UPDATE or not route.sensors[at].config.match
            ]
            for call in dict.fromkeys(calls):
                call()
        if whole.to_node is None:
            return bool(whole.sensors or whole.watchers)
        whole.to_node(payload, now, wall, retained)
        return True

    def _node(self, name: NodeName) -> "NodeSensors":
        from edge_runtime.sensing.sparkplug.node_sensors import NodeSensors

        if name not in self._nodes:
            self._nodes[name] = NodeSensors(name, self._nodes_before.get(name))
        return self._nodes[name]

    def _find(self, topic: str) -> Route:
        matches = [topic] if self.names(topic) else []
        if topic not in self._not_inputs and not is_own_output(topic):
            matches += self._wildcards.covering(topic)
        filters = tuple(matches)
        if filters not in self._by_filters:
            watchers = [
                (each, match) for match in filters for each in self._watchers.get(match, ())
            ]
            sensors = [pair for match in filters for pair in self._sensors.get(match, ())]
            if topic not in self._sensors:  # a wildcard passes over its own availability topic
                watching = {sensor for sensor, _ in watchers}
                sensors = [pair for pair in sensors if pair[0] not in watching]
            self._by_filters[filters] = route_for(sensors, watchers)
        route = self._by_filters[filters]
        if self._nodes and (address := sparkplug_address(topic)) and address.node in self._nodes:
            route = copy(route)
            route.to_node = partial(self._nodes[address.node].deliver, address)
        if len(self._by_topic) >= MAX_CACHED_TOPICS + len(self._sensors):
            self._by_topic.clear()
        if len(topic) <= MAX_CACHED_TOPIC_LENGTH:
            self._by_topic[topic] = route
        return route
