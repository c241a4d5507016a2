"""Topics to sensors: each message is parsed once, however many sensors read it."""

from collections.abc import Callable, Sequence

from edge_runtime.config.records import Gap, Reading
from edge_runtime.config.topics import covers, has_wildcard, is_own_output
from edge_runtime.sensing.decoder import decoder_for, read_availability
from edge_runtime.sensing.sensor import Sensor

# Called once a live message has been applied to all its sensors.
Listener = Callable[[], object]
MAX_CACHED_TOPICS = 5000  # wildcard matches; junk topics must not grow memory
MAX_CACHED_TOPIC_LENGTH = 300
MAX_OVERHEARD_BYTES = 8192


class _Route:
    def __init__(
        self, sensors: list[tuple[Sensor, Listener | None]], watchers: list[tuple[Sensor, str]]
    ):
        self.sensors = [sensor for sensor, _ in sensors]
        self.listeners = [(at, call) for at, (_, call) in enumerate(sensors) if call is not None]
        self.watchers = watchers
        configs = [sensor.config for sensor in self.sensors]
        self.decode: Callable[[bytes], Sequence[Reading]] = (
            decoder_for(configs) if configs else lambda payload: ()
        )


class Router:
    def __init__(self, not_inputs: Sequence[str] = ()) -> None:
        """Wildcards pass over `not_inputs`, as they do over every gateway's own topics."""
        self._not_inputs = set(not_inputs)
        self._sensors: dict[str, list[tuple[Sensor, Listener | None]]] = {}
        self._watchers: dict[str, list[Sensor]] = {}
        self._wildcards: list[str] = []
        self._by_topic: dict[str, _Route] = {}
        self._by_filters: dict[tuple[str, ...], _Route] = {}

    def add(self, sensor: Sensor, on_message: Listener | None = None) -> None:
        topic, availability = sensor.config.topic, sensor.config.availability
        self._sensors.setdefault(topic, []).append((sensor, on_message))
        for watched in availability:
            self._watchers.setdefault(watched, []).append(sensor)
        for added in (topic, *availability):
            if has_wildcard(added) and added not in self._wildcards:
                self._wildcards.append(added)
        self._by_topic.clear()
        self._by_filters.clear()

    @property
    def filters(self) -> list[str]:
        """What to subscribe to. None covers another, or the broker might deliver twice."""
        return [
            topic
            for topic in {**self._sensors, **self._watchers}
            if not any(wide != topic and covers(wide, topic) for wide in self._wildcards)
        ]

    def names(self, topic: str) -> bool:
        """Whether a sensor has just this topic or filter."""
        return topic in self._sensors or topic in self._watchers

    def reads(self, topic: str) -> bool:
        route = self._by_topic.get(topic) or self._find(topic)
        return bool(route.sensors or route.watchers)

    def deliver(
        self, topic: str, payload: bytes, now: float, wall: float, retained: bool = False
    ) -> bool:
        """Apply one message. False when no sensor reads its topic."""
        route = self._by_topic.get(topic) or self._find(topic)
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
        return bool(route.sensors or route.watchers)

    def _find(self, topic: str) -> _Route:
        matches = [topic] if self.names(topic) else []
        if topic not in self._not_inputs and not is_own_output(topic):
            matches += [wide for wide in self._wildcards if covers(wide, topic)]
        filters = tuple(matches)
        if filters not in self._by_filters:
            watchers = [
                (each, match) for match in filters for each in self._watchers.get(match, ())
            ]
            sensors = [pair for match in filters for pair in self._sensors.get(match, ())]
            if topic not in self._sensors:  # a wildcard passes over its own availability topic
                watching = {sensor for sensor, _ in watchers}
                sensors = [pair for pair in sensors if pair[0] not in watching]
            self._by_filters[filters] = _Route(sensors, watchers)
        if len(self._by_topic) >= MAX_CACHED_TOPICS + len(self._sensors):
            self._by_topic.clear()
        if len(topic) <= MAX_CACHED_TOPIC_LENGTH:
            self._by_topic[topic] = self._by_filters[filters]
        return self._by_filters[filters]
