"""The sensors that read one topic, and the decoder that they share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from edge_runtime.config.records import Reading
from edge_runtime.sensing.decoder import decoder_for, sender_reader
from edge_runtime.sensing.matching import spellings
from edge_runtime.sensing.sensor import Sensor

# Called once a live message has been applied to all its sensors.
Listener = Callable[[], object]
Readers = list[tuple[Sensor, Listener | None]]
MANY_SENDERS = 20  # from here on, parsing twice costs less than trying every `match`


class Route:
    def __init__(self, readers: Readers, watchers: list[tuple[Sensor, str]]) -> None:
        self.sensors = [sensor for sensor, _ in readers]
        self.listeners = [(at, call) for at, (_, call) in enumerate(readers) if call is not None]
        self.watchers = watchers
        configs = [sensor.config for sensor in self.sensors]
        self.decode: Callable[[bytes], Sequence[Reading]] = (
            decoder_for(configs) if configs else lambda payload: ()
        )
        self.narrow: Callable[[bytes], Route] | None = None  # to the message's sender
        self.to_node: Callable[[bytes, float, float, bool], None] | None = None


def route_for(readers: Readers, watchers: list[tuple[Sensor, str]]) -> Route:
    """Where many devices share the topic, a message visits only its own sender's sensors."""
    whole = Route(readers, watchers)
    configs = [sensor.config for sensor in whole.sensors]
    wanted = {(c.format, c.split, key, value) for c in configs for key, value in c.match.items()}
    choices = Counter(each[:3] for each in wanted).most_common(1)
    if not choices or choices[0][1] < MANY_SENDERS:
        return whole
    format_name, split, key = choices[0][0]
    by_sender: defaultdict[object, Readers] = defaultdict(list)
    others: Readers = []
    for reader, config in zip(readers, configs, strict=True):
        if (config.format, config.split) == (format_name, split) and key in config.match:
            for spelling in spellings(config.match[key]):
                by_sender[spelling].append(reader)
        else:
            others.append(reader)
    read_sender, stranger = sender_reader(format_name, key, split), Route(others, watchers)
    routes: dict[object, Route] = {}

    def narrow(payload: bytes) -> Route:
        if (sender := read_sender(payload)) is None:
            return whole
        if sender in by_sender and sender not in routes:
            routes[sender] = Route(by_sender[sender] + others, watchers)
        return routes.get(sender, stranger)

    whole.narrow = narrow
    return whole
