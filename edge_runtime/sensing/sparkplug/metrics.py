"""The metrics of one node or device: its birth says what each alias means, and each one's type."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.paths import ABSENT
from edge_runtime.sensing.points import Batch, Point
from edge_runtime.sensing.sparkplug.payload import (
    MALFORMED,
    Message,
    is_empty,
    parse_payload,
    value_of,
)
from edge_runtime.sensing.values import quoted

MAX_NAME = 1000  # a template's name is copied into each member's, so its length multiplies


class Metric(NamedTuple):
    name: str | None  # a template's member is INSTANCE/MEMBER. None if its alias is not known
    datatype: int
    time: int  # Unix milliseconds, or 0
    message: Message

    def point(self) -> Point | None:
        """None if it says nothing about the present."""
        value = value_of(self.message, self.datatype)
        return None if value is ABSENT else Point(value, self.time or float("inf"), {})


class MetricTable:
    def __init__(self) -> None:
        self.is_born = False  # whether the aliases are known
        self._names: dict[tuple[str, int], str | None] = {}  # by template and alias
        self._datatypes: dict[str, int] = {}

    def learn(self, birth: Message) -> list[Metric]:
        self.is_born, self._names, self._datatypes = True, {}, {}
        return list(self._walk(birth.metrics, "", birth.timestamp, is_birth=True))

    def read(self, data: Message) -> list[Metric]:
        return list(self._walk(data.metrics, "", data.timestamp, is_birth=False))

    def forget_aliases(self) -> None:
        """The next birth may deal them out anew. A name, on the other hand, keeps its type."""
        self.is_born, self._names = False, {}

    def _walk(
        self, metrics: Sequence[Message], folder: str, time: int, is_birth: bool
    ) -> Iterator[Metric]:
        for metric in metrics:
            alias = (folder, metric.alias) if metric.HasField("alias") else None
            if metric.name:
                name: str | None = (folder + metric.name.decode(errors="replace"))[:MAX_NAME]
            else:
                name = self._names.get(alias) if alias else None
            if name is None:
                yield Metric(None, 0, 0, metric)
                continue
            if is_birth:
                self._datatypes[name] = metric.datatype
                if alias and self._names.setdefault(alias, name) != name:
                    self._names[alias] = None  # it was given twice, so it names neither
            own_time = metric.timestamp or time
            if not metric.HasField("template_value"):
                yield Metric(name, self._datatypes.get(name) or metric.datatype, own_time, metric)
            elif not metric.template_value.is_definition:
                for member in metric.template_value.metrics:
                    _inherit(member, metric)
                yield from self._walk(metric.template_value.metrics, f"{name}/", own_time, is_birth)


def parse_sparkplug(data: bytes, birth: bytes = b"") -> Batch:
    """One payload by itself, or with the birth that explains its aliases."""
    table, payload = MetricTable(), parse_payload(data)
    if isinstance(born := parse_payload(birth), Rejected):
        return Batch({}, Rejected(f"the birth: {born.reason}"))
    table.learn(born)
    if isinstance(payload, Rejected):
        return Batch({}, payload)
    return Batch({}, MALFORMED) if is_empty(payload) else batch_of(table.read(payload))


def not_in_birth(name: str) -> Rejected:
    return Rejected(f"its birth lists no metric {quoted(name)}")


def batch_of(metrics: list[Metric]) -> Batch:
    points: dict[str, list[Point]] = {}
    damage = None
    for metric in metrics:
        if metric.name is None:
            damage = Rejected(f"only a birth can say which metric has alias {metric.message.alias}")
        elif point := metric.point():
            points.setdefault(metric.name, []).append(point)
    return Batch(points, damage)


def _inherit(member: Message, template: Message) -> None:
    """What is historical, null or of bad quality as a whole is so in each member."""
    member.is_historical |= template.is_historical
    member.is_null |= value_of(template, 0) is None
