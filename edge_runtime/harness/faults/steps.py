"""What faults act on: a stream of steps, each with the messages that sensors sent during it."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

from edge_runtime.config.records import Sample, Target

Length = int | timedelta  # so many frames, or so much of the stream's own time
Content = float | tuple[float, ...] | str | None  # a number, a list, a category, or none of these
T = TypeVar("T")


class Message(NamedTuple):
    sensor: str
    value: Content
    payload: bytes | None = None  # when set, sent as it is, in place of an encoding of `value`


@dataclass(slots=True)
class Step:
    frame: int  # counts from 0
    elapsed: float  # seconds since the first step; never decreases
    messages: list[Message]
    label: Target | None = None  # what the model will be taught about this frame
    label_wait: Length = 0
    origin: Sample | None = None  # the row before any fault, with its truth
    faults: dict[str, str] = field(default_factory=dict)  # sensor: the last fault that struck it

    def clock(self, unit: Length) -> float:
        """This step's place in the stream, in the same unit as `unit`."""
        return self.elapsed if isinstance(unit, timedelta) else self.frame


def amount(length: Length) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


class Waiting(Generic[T]):
    """Holds things back until the stream has moved on by each one's own wait."""

    def __init__(self) -> None:
        self._by_frame: list[tuple[float, int, T]] = []
        self._by_time: list[tuple[float, int, T]] = []
        self._order = itertools.count()

    def put(self, item: T, step: Step, wait: Length) -> None:
        heap = self._by_time if isinstance(wait, timedelta) else self._by_frame
        heapq.heappush(heap, (step.clock(wait) + amount(wait), next(self._order), item))

    def due(self, step: Step) -> Iterator[T]:
        for heap, now in ((self._by_frame, step.frame), (self._by_time, step.elapsed)):
            while heap and heap[0][0] <= now:
                yield heapq.heappop(heap)[2]

    def remaining(self) -> list[T]:
        return [item for _, _, item in sorted(self._by_frame) + sorted(self._by_time)]
