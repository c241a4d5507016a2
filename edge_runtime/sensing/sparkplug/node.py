"""What is known of one edge node and its devices, from the messages that were heard.

An alias is believed only while no birth can have been missed: under another birth it may be
another metric's.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.sparkplug.metrics import Metric, MetricTable
from edge_runtime.sensing.sparkplug.payload import (
    MALFORMED,
    Message,
    is_empty,
    parse_payload,
    value_of,
)
from edge_runtime.sensing.sparkplug.rebirth import RebirthPace, rebirth_payload

SHORT_GAP = 16  # messages; a longer gap that passes 0 is more likely a new birth's count


class News(NamedTuple):
    """What one message changes. The empty device is the node, which takes its devices along."""

    metrics: list[Metric] | None = None  # None if the message gives no values
    doubted: tuple[str, ...] = ()  # devices whose changes may have been missed
    has_died: bool = False
    damage: Rejected | None = None


class Node:
    def __init__(self) -> None:
        self.needs_birth = True  # whether one would tell us something that we lack
        self.tables: defaultdict[str, MetricTable] = defaultdict(MetricTable)
        self._pace = RebirthPace()
        self._bd_seq: int | None = None
        self._next_seq: int | None = None
        self._skipped: set[int] = set()
        self._recent: deque[int] = deque(maxlen=SHORT_GAP)  # hashes of the last messages
        self._unreadable: list[tuple[str, str]] = []  # kinds and devices, since the last `seq`

    def lose_messages(self) -> None:
        self._start_over()
        self._bd_seq, self.needs_birth = None, True

    def rebirth_request(self, now: float, wall: float) -> bytes | None:
        """A payload for its NCMD topic, if one is due. The caller must publish it."""
        return rebirth_payload(wall) if self.needs_birth and self._pace.may_ask(now) else None

    def take(
        self, kind: str, device: str, data: bytes, retained: bool = False, is_wanted: bool = True
    ) -> News:
        """Of a device that is not wanted, only the `seq` is read."""
        if kind == "CMD":
            return News()
        payload = parse_payload(data)
        if not isinstance(payload, Rejected) and kind != "DEATH" and is_empty(payload):
            payload = MALFORMED
        if retained:  # its values may have changed since, but the last birth's aliases stand
            if kind == "BIRTH" and is_wanted and not isinstance(payload, Rejected):
                self._learn_if_unknown(device, payload)
            return News()
        if isinstance(payload, Rejected):
            if len(self._unreadable) < SHORT_GAP and (device or kind != "DEATH"):
                self._unreadable.append((kind, device))
            return News(damage=payload)
        if not device and kind != "DATA":
            return self._born(payload) if kind == "BIRTH" else self._died(payload)
        doubted: tuple[str, ...] = ()
        if payload.HasField("seq"):
            seq, this = payload.seq % 256, hash((kind, device, data))
            if this in self._recent or (seq in self._skipped and kind == "DATA"):
                return News()  # it came twice, or after newer ones
            self._recent.append(this)
            doubted = self._count(seq)
        if not is_wanted:
            self.tables.pop(device, None)  # from an earlier config, and now going out of date
            return News(None, doubted)
        table = self.tables[device]
        if kind == "DEATH":
            table.forget_aliases()
            return News(None, doubted, has_died=True)
        if kind == "BIRTH":
            return News(table.learn(payload), (*doubted, device))
        metrics = table.read(payload)
        self.needs_birth |= not table.is_born or any(each.name is None for each in metrics)
        return News(metrics, doubted)

    def _learn_if_unknown(self, device: str, birth: Message) -> None:
        if not self.tables[device].is_born:
            self.tables[device].learn(birth)

    def _born(self, birth: Message) -> News:
        self._start_over()
        metrics = self.tables[""].learn(birth)
        self._bd_seq, self.needs_birth = _bd_seq(metrics), False
        self._next_seq = (birth.seq + 1) % 256 if birth.HasField("seq") else None
        return News(metrics, ("",))

    def _died(self, death: Message) -> News:
        if self._bd_seq is not None and _bd_seq(self.tables[""].read(death)) != self._bd_seq:
            return News()  # the will of an earlier connection
        self._start_over()
        self._bd_seq, self.needs_birth = None, False  # it sends one by itself when it is back
        return News(has_died=True)

    def _count(self, seq: int) -> tuple[str, ...]:
        """The devices that a gap before this message puts in doubt."""
        expected, self._next_seq = self._next_seq, (seq + 1) % 256
        unreadable, self._unreadable = self._unreadable, []
        if self._skipped:
            self._skipped = {each for each in self._skipped if (seq - each) % 256 <= SHORT_GAP}
        if expected is None or seq == expected:  # and whatever was unreadable was not the node's
            return ()
        self.needs_birth = True
        lost = (seq - expected) % 256
        changed = {device for kind, device in unreadable if kind != "DATA"}
        if "" in changed or (seq < expected and lost > SHORT_GAP):
            changed = {"", *self.tables}
        elif lost <= SHORT_GAP:
            self._skipped.update((expected + step) % 256 for step in range(lost))
        for device in changed & self.tables.keys():
            self.tables[device].forget_aliases()
        if "" in changed:
            self._bd_seq = None
        return ("",) if "" in changed or lost > len(unreadable) else tuple(changed)

    def _start_over(self) -> None:
        for table in self.tables.values():
            table.forget_aliases()
        self._next_seq, self._skipped, self._unreadable = None, set(), []
        self._recent.clear()


def _bd_seq(metrics: list[Metric]) -> int | None:
    for metric in metrics:
        if metric.name and metric.name.casefold() == "bdseq":
            number = value_of(metric.message, datatype=8)  # unsigned, whatever it is called
            return number if isinstance(number, int) else None
    return None
