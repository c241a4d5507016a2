"""What a broker carries: every field of every topic, summed up in bounded memory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from edge_runtime.config.records import Gap, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.config.sparkplug import sparkplug_address
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.discovery.naming_keys import NameHistory, Names, possible_names
from edge_runtime.discovery.payloads import (
    MAX_FIELDS,
    MAX_NAME,
    Found,
    is_addressable,
    recognise,
    values_in,
    whole,
)
from edge_runtime.discovery.sparkplug_nodes import HeardNodes
from edge_runtime.discovery.turn_keys import turn_keys
from edge_runtime.sensing.decoder import parse_auto
from edge_runtime.sensing.values import SWITCH_WORDS, Json, value_reader, word_of

MAX_TOPICS = 20_000
MAX_SIGNALS = 100_000  # about 50 MB
MAX_WORDS = 12  # more different words than this are free text, not categories
# A topic's first messages wait until it is plain which of its ids recur.
FEWEST_HELD, MOST_HELD, MAX_HELD_BYTES = 6, 300, 16_000_000
HELD_FOR_TURNS = 40  # while half the room is free: enough to see senders take turns

_WORD = re.compile(r"[^\W\d_]{2}[\w -]{0,28}|[^\W\d_]")
_read_number = value_reader(SensorConfig(name="any"))


@dataclass(slots=True)
class Signal:
    """One field of one topic, from one sender or from all of them."""

    topic: str
    field: str | None
    format: str
    sender: Names = ()
    position: str | None = None  # `field` by keys and indices alone, as last heard
    split: str | None = None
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
    signals: dict[tuple[Names, str | None], Signal] = field(default_factory=dict)
    messages: int = 0
    problem: str | None = None  # why the latest unreadable message was so
    message_numbers: frozenset[str] | None = None  # keys that only seem to name something
    turn_keys: tuple[str, ...] = ()  # keys that name the sender, and do not seem to


class Survey:
    """Call `finish` before reading the topics' signals."""

    def __init__(self, filters: Iterable[str] = ()) -> None:
        self.topics: dict[str, Topic] = {}
        self.limits_met: set[str] = set()
        self.nodes = HeardNodes(filters)
        self._signals = 0
        self._held: dict[str, tuple[NameHistory, list[RecordedMessage]]] = {}
        self._held_bytes = 0

    def add(self, message: RecordedMessage) -> None:
        address = sparkplug_address(message.topic)
        if address and not message.payload.startswith(b"{"):  # some send JSON there
            if (metrics := self.nodes.read(address, message)) is None:
                return
            message = message._replace(topic=address.node.topic("DATA", address.device))
            format_name, document = "sparkplug", metrics
        else:
            format_name, document = recognise(message.payload)
        if (topic := self._topic(message.topic)) is None:
            return
        topic.messages += 1
        if isinstance(document, Rejected):
            topic.problem = document.reason
            return
        if address and address.kind == "BIRTH":
            topic.problem = None
        not_names = topic.message_numbers or frozenset()
        found = values_in(document, format_name, not_names, topic.turn_keys)
        is_open = topic.message_numbers is None and format_name == "auto"
        if not (is_open and self._hold(message, document, found)):
            self._note(message, format_name, document, found)

    def finish(self) -> None:
        for name in list(self._held):
            self._release(name)

    def _topic(self, name: str) -> Topic | None:
        if name not in self.topics:
            if len(name) > MAX_NAME:
                self.limits_met.add(f"{MAX_NAME} characters in a topic")
            elif len(self.topics) == MAX_TOPICS:
                self.limits_met.add(f"{MAX_TOPICS:,} topics")
            else:
                self.topics[name] = Topic()
        return self.topics.get(name)

    def _hold(self, message: RecordedMessage, document: Json, found: list[Found]) -> bool:
        names = [name for sender, location, _ in found for name in (*sender, *location.names)]
        has_room = self._held_bytes < MAX_HELD_BYTES / 2
        may_take_turns = has_room and len(found) > 1 and any(possible_names(whole(document)))
        if not (names or may_take_turns or message.topic in self._held):
            return False
        history, held = self._held.setdefault(message.topic, (NameHistory(), []))
        history.note(names)
        held.append(message)
        self._held_bytes += _size(message)
        is_full = len(held) == MOST_HELD or self._held_bytes > MAX_HELD_BYTES
        enough = HELD_FOR_TURNS if may_take_turns else FEWEST_HELD
        if is_full or (len(held) >= enough and history.all_recur):
            self._release(message.topic)
        return True

    def _release(self, name: str) -> None:
        history, held = self._held.pop(name)
        topic, documents = self.topics[name], [parse_auto(each.payload) for each in held]
        topic.message_numbers = numbers = history.message_numbers(len(held))
        topic.turn_keys = turn_keys([whole(each) for each in documents], numbers)
        for message, document in zip(held, documents, strict=True):
            self._held_bytes -= _size(message)
            found = values_in(document, "auto", numbers, topic.turn_keys)
            self._note(message, "auto", document, found)

    def _note(
        self, message: RecordedMessage, format_name: str, document: Json, found: list[Found]
    ) -> None:
        topic = self.topics[message.topic]
        if not message.payload and topic.signals:
            return  # a device that leaves: no new bare reading beside its fields
        for sender, location, value in found:
            if (signal := topic.signals.get((sender, location.field))) is None:
                if not self._has_room(topic) or not is_addressable(document, location, value):
                    continue
                signal = Signal(message.topic, location.field, format_name, sender)
                topic.signals[sender, location.field] = signal
                self._signals += 1
            signal.position, signal.split = location.position, location.split or signal.split
            signal.note(value, message)

    def _has_room(self, topic: Topic) -> bool:
        if len(topic.signals) == MAX_FIELDS:
            self.limits_met.add(f"{MAX_FIELDS:,} fields on one topic")
        elif self._signals == MAX_SIGNALS:
            self.limits_met.add(f"{MAX_SIGNALS:,} fields")
        else:
            return True
        return False


def _size(message: RecordedMessage) -> int:
    return len(message.payload) + 300  # with what Python adds
