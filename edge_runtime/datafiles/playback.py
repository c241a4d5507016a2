"""Playing the events of timed files into the engine, in order, and deciding when frames are due."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from edge_runtime.config.records import Sample, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.engine import Engine
from edge_runtime.core.events import Event, Served
from edge_runtime.core.model_engine import ModelEngine

# A month of history at a frame a second would take hours to learn, and teach little more.
MAX_TIMER_FRAMES = 100_000
LONGEST_SILENCE = 86_400.0  # after a day with no event at all, nothing was being recorded
LATE_TICK = 2.0  # seconds by which a recorded gateway's timer may be late before ours steps in


class FileEvent(NamedTuple):
    time: float
    apply: Callable[[float, Any], None]  # one for each series, which speaks once in a frame
    content: Any
    is_tick: bool = False  # a recorded gateway made a timer frame here


class Feed(Protocol):
    is_continuous: bool  # whether it tells the sensors' state between its events too

    def times(self) -> Iterator[float]: ...

    def has_ticks(self, step: float) -> bool: ...

    def events(self, playback: "Playback") -> Iterator[FileEvent]: ...


class Playback:
    """One pass over the feeds. `observe` is given every event of the engine."""

    def __init__(
        self,
        config: ModelConfig,
        step: float | None,
        observe: Callable[[Event], object] = lambda event: None,
        snapshots_only: bool = True,
    ) -> None:
        """A frame every `step` seconds or, without one, whenever a trigger sensor speaks."""
        self.model = ModelEngine(config, snapshots_only=snapshots_only)
        self.engine = Engine([self.model])
        self.step, self.observe = step, observe
        # What tables say, which have no messages for the engine to take.
        self.is_triggered = False
        self.next_label: Target | None = None
        self.held_label: Target | None = None
        self._made: list[tuple[int, Sample]] = []

    def play(self, feeds: Sequence[Feed]) -> Iterator[tuple[int, Sample]]:
        """Each frame's id and sample."""
        events = heapq.merge(*(feed.events(self) for feed in feeds), key=attrgetter("time"))
        if self.step and any(feed.is_continuous for feed in feeds):
            is_driven = any(feed.has_ticks(self.step) for feed in feeds)
            moments = _on_timer(events, self.step, is_driven)
        else:
            moments = self._at_events(events)
        for time in moments:
            if time is not None:
                self.handle([*self.model.tick(time, time), *self.model.confirm(time)])
            yield from self._made
            self._made.clear()

    def handle(self, events: Sequence[Event]) -> None:
        for event in events:
            self.observe(event)
            if isinstance(event, Served):
                label = self.held_label if self.next_label is None else self.next_label
                self._made.append((event.stored.id, Sample(event.snapshot, label, label)))
                self.is_triggered, self.next_label = False, None

    def _at_events(self, events: Iterator[FileEvent]) -> Iterator[float | None]:
        """Samples say nothing of the time between them, so the frames there are skipped."""
        due, step = -math.inf, self.step
        for time, is_repeat in _moments(events):
            if step is None:
                yield time if self.is_triggered else None
            # Half a step's grace keeps every row of a file whose own cadence jitters. Rows that
            # share a time cannot be spaced out at all, so each keeps its frame.
            elif time >= due - step / 2 or is_repeat:
                yield time
                due = time + step if is_repeat else max(due, time) + step


def timer_step(feeds: Sequence[Feed], every: float) -> float:
    """The least multiple of `every` that covers the feeds in about MAX_TIMER_FRAMES frames."""
    times = heapq.merge(*(feed.times() for feed in feeds))
    length = sum(min(later - earlier, LONGEST_SILENCE) for earlier, later in pairwise(times))
    return every * max(1, math.ceil(length / every / MAX_TIMER_FRAMES))


def _on_timer(events: Iterator[FileEvent], step: float, is_driven: bool) -> Iterator[float | None]:
    """Applies the events, pausing at each frame's time. Ticks, while they come, set the pace."""
    grace = step + max(step / 2, LATE_TICK) if is_driven else 0.0
    start, count, latest = math.nan, 0, -math.inf
    for event in events:
        while (due := start + count * step) < min(event.time, latest + LONGEST_SILENCE + step):
            yield due
            count += 1
        is_tick = event.is_tick and is_driven
        if is_tick or not due >= event.time:  # or the first event, or the first after a silence
            start, count = event.time + grace, 0
        if is_tick:
            yield event.time
        event.apply(event.time, event.content)
        latest = event.time
    yield None if math.isnan(start) or is_driven else start + count * step


def _moments(events: Iterator[FileEvent]) -> Iterator[tuple[float, bool]]:
    """Applies the events, pausing after those of one time, or before a series speaks twice."""
    time, is_repeat = 0.0, False
    spoken: set[object] = set()
    for event in events:
        if spoken and (event.time != time or event.apply in spoken):
            yield time, is_repeat or event.time == time
            is_repeat = event.time == time
            spoken.clear()
        time = event.time
        spoken.add(event.apply)
        event.apply(time, event.content)
    if spoken:
        yield time, is_repeat
