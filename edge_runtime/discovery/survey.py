"""What a broker carries: every field of every topic, summed up in bounded memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from edge_runtime.config.records import Gap, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.sensing.decoder import parse_auto
from edge_runtime.sensing.influx import parse_influx
from edge_runtime.sensing.paths import finder, leaves
from edge_runtime.sensing.points import Batch
from edge_runtime.sensing.senml import parse_senml
from edge_runtime.sensing.values import SWITCH_WORDS, Json, value_reader, word_of

MAX_TOPICS = 20_000
MAX_SIGNALS = 100_000  # about 50 MB
MAX_FIELDS = 2_000  # of one topic, so that a chatty one cannot crowd out the rest
MAX_NAME = 500  # characters in a topic or a path
MAX_WORDS = 12  # more different words than this are free text, not categories

# Keys that say which device sent a message. The vague ones may be message numbers instead.
VAGUE_KEYS = ("id", "name")
_SENDER_KEYS = ("device_id", "deviceId", "sensor_id", "sensorId", "node_id", "nodeId", "mac")
_SENDER_KEYS_IF_TEXT = ("device", "sensor", "node", "devEUI", "dev_eui", "serial", "address")
_WORD = re.compile(r"[^\W\d_]{2}[\w -]{0,28}|[^\W\d_]")
_read_number = value_reader(SensorConfig(name="any"))

Sender = tuple[tuple[str, str | int], ...]
Found = tuple[Sender, str | None, Json]


@dataclass(slots=True)
class Signal:
    """One field of one topic, from one sender or from all of them."""

    topic: str
    field: str | None
    format: str
    sender: Sender = ()
    sample: str = ""
    number: float | None = None  # the latest, unless it was a switch's word
    words: tuple[str, ...] = ()
    free_text: bool = False
    retained: bool = False
    live: int = 0  # messages that were not retained, and so say something about timing
    repeats: int = 0
    first: float = 0.0
    last: float = 0.0
    longest_gap: float = 0.0

    @property
    def cadence(self) -> float | None:
        """Mean seconds between messages."""
        return (self.last - self.first) / (self.live - 1) if self.live > 1 else None

    @property
    def is_periodic(self) -> bool:
        """Whether it reports on a timer, also when nothing has changed."""
        return self.repeats >= 3 and self.longest_gap <= 2 * (self.cadence or 0)

    def note(self, value: Json, message: RecordedMessage) -> None:
        sample = value[:40] if isinstance(value, str) else word_of(value)
        if message.retained:
            self.retained = True
        else:
            if self.live:
                self.longest_gap = max(self.longest_gap, message.time - self.last)
                self.repeats += sample == self.sample
            else:
                self.first = message.time
            self.live += 1
            self.last = message.time
        reading = _read_number(value)
        if reading is Gap.MISSING:
            self.sample = self.sample or "missing"
            return
        self.sample = sample
        word = word_of(value)
        if isinstance(reading, float) and word not in SWITCH_WORDS:
            self.number = reading
        elif word not in self.words:
            if len(self.words) < MAX_WORDS and _WORD.fullmatch(word):
                self.words += (word,)
            else:
                self.free_text = True


@dataclass(slots=True)
class Topic:
    signals: dict[tuple[Sender, str | None], Signal] = field(default_factory=dict)
    messages: int = 0
    problem: str | None = None  # why the latest unreadable message was so


class Survey:
    def __init__(self) -> None:
        self.topics: dict[str, Topic] = {}
        self.limits_met: set[str] = set()
        self._signals = 0

    def add(self, message: RecordedMessage) -> None:
        if message.topic not in self.topics:
            if len(message.topic) > MAX_NAME:
                self.limits_met.add(f"{MAX_NAME} characters in a topic")
                return
            if len(self.topics) == MAX_TOPICS:
                self.limits_met.add(f"{MAX_TOPICS:,} topics")
                return
            self.topics[message.topic] = Topic()
        topic = self.topics[message.topic]
        topic.messages += 1
        format_name, document = _recognise(message.payload)
        if isinstance(document, Rejected):
            topic.problem = document.reason
            return
        if not message.payload and topic.signals:
            return  # a device that leaves: no new bare reading beside its fields
        for sender, path, value in islice(_values(document), MAX_FIELDS + 1):
            if (sender, path) not in topic.signals:
                if not self._has_room(topic) or not _is_addressable(document, path, value):
                    continue
                topic.signals[sender, path] = Signal(message.topic, path, format_name, sender)
                self._signals += 1
            topic.signals[sender, path].note(value, message)

    def _has_room(self, topic: Topic) -> bool:
        if len(topic.signals) == MAX_FIELDS:
            self.limits_met.add(f"{MAX_FIELDS:,} fields on one topic")
        elif self._signals == MAX_SIGNALS:
            self.limits_met.add(f"{MAX_SIGNALS:,} fields")
        else:
            return True
        return False


def _recognise(payload: bytes) -> tuple[str, Json]:
    document = parse_auto(payload)
    if isinstance(document, str) and "=" in document and (batch := parse_influx(payload)).points:
        return "influx", batch
    first = document[0] if isinstance(document, list) and document else None
    named = isinstance(first, dict) and ("n" in first or "bn" in first)
    if named and (batch := parse_senml(payload)).points:
        return "senml", batch
    return "auto", document


def _values(document: Json) -> Iterator[Found]:
    if isinstance(document, Batch):
        for name, points in document.points.items():
            newest = {_tags(point.tags): point for point in sorted(points, key=lambda p: p.time)}
            yield from ((tags, name, point.value) for tags, point in newest.items())
        return
    sender = _sender(document) if isinstance(document, dict) else ()
    for path, value in leaves(document):
        # Whether the topic is shared shows only later, so both views are kept.
        yield (), path, value
        if sender:
            yield sender, path, value


def _tags(tags: Json) -> Sender:
    if "bn" in tags:
        return ()  # SenML tells its senders apart by name
    return tuple(sorted(islice(((k[:MAX_NAME], v[:MAX_NAME]) for k, v in tags.items()), 20)))


def _sender(document: dict[str, Json]) -> Sender:
    def usable(key: str) -> bool:
        value = document.get(key)
        return 0 < len(value) < 100 if isinstance(value, str) else type(value) is int

    if usable("model") and (keys := [key for key in ("id", "channel") if usable(key)]):
        return tuple((key, document[key]) for key in ("model", *keys))
    named = (key for key in _SENDER_KEYS_IF_TEXT if isinstance(document.get(key), str))
    key = next(filter(usable, (*_SENDER_KEYS, *named, *VAGUE_KEYS)), None)
    return () if key is None else ((key, document[key]),)


def _is_addressable(document: Json, path: str | None, value: Json) -> bool:
    """False where no `field` reaches the value, as for one of {"a.b": 1, "a": {"b": 2}}."""
    if path is None:
        return True
    if not path.strip() or len(path) > MAX_NAME:
        return False
    return isinstance(document, Batch) or finder(path)(document) is value
