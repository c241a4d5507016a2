"""Decides when frames are made, as the events of timed files are played in order."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from edge_runtime.config.records import Sample
from edge_runtime.datafiles.feeds import Event, Feed, Scene

# A month of history at a frame a second would take hours to learn, and teach little more.
MAX_TIMER_FRAMES = 100_000
LONGEST_SILENCE = 86_400.0  # after a day with no event at all, nothing was being recorded


def timer_step(feeds: Sequence[Feed], every: float) -> float:
    """The least multiple of `every` that covers the feeds in about MAX_TIMER_FRAMES frames."""
    times = heapq.merge(*(feed.times() for feed in feeds))
    length = sum(min(later - earlier, LONGEST_SILENCE) for earlier, later in pairwise(times))
    return every * max(1, math.ceil(length / every / MAX_TIMER_FRAMES))


def play(feeds: Sequence[Feed], scene: Scene, step: float | None) -> Iterator[Sample]:
    """A frame every `step` seconds or, without one, whenever a trigger sensor speaks."""
    events = heapq.merge(*(feed.events(scene) for feed in feeds), key=attrgetter("time"))
    if step and any(feed.is_continuous for feed in feeds):
        yield from _on_timer(events, scene, step)
    else:
        yield from _at_events(events, scene, step)
    if scene.newest:
        yield scene.newest


def _on_timer(events: Iterator[Event], scene: Scene, step: float) -> Iterator[Sample]:
    start, count, latest = math.nan, 0, -math.inf
    for event in events:
        while (due := start + count * step) < min(event.time, latest + LONGEST_SILENCE + step):
            yield from scene.frame(due)
            count += 1
        if not due >= event.time:  # the first event, or the first after a silence
            start, count = event.time, 0
        event.apply(event.time, event.content)
        latest = event.time
    if not math.isnan(start):
        yield from scene.frame(start + count * step)


def _at_events(events: Iterator[Event], scene: Scene, step: float | None) -> Iterator[Sample]:
    """Samples say nothing of the time between them, so the frames there are skipped."""
    due = -math.inf
    for time, is_repeat in _moments(events):
        if step is None:
            if scene.is_triggered:
                yield from scene.frame(time)
        # Half a step's grace keeps every row of a file whose own cadence jitters. Rows that share
        # a time cannot be spaced out at all, so each keeps its frame.
        elif time >= due - step / 2 or is_repeat:
            yield from scene.frame(time)
            due = time + step if is_repeat else max(due, time) + step


def _moments(events: Iterator[Event]) -> Iterator[tuple[float, bool]]:
    """Applies the events, pausing after those of one time, or before a series speaks twice."""
    time, is_repeat = 0.0, False
    spoken: set[object] = set()
    for event in events:
        if spoken and (event.time != time or event.series in spoken):
            yield time, is_repeat or event.time == time
            is_repeat = event.time == time
            spoken.clear()
        time = event.time
        spoken.add(event.series)
        event.apply(time, event.content)
    if spoken:
        yield time, is_repeat
