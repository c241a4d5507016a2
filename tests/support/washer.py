"""A washing machine seen through one power plug: a stream that only time makes sense of.

The levels and rhythms follow a recorded cycle. Idle and finished draw the same power, and so, very
nearly, does each of the drum's many pauses.
"""

from collections.abc import Iterator

import numpy as np

from edge_runtime.config.records import Sample, Snapshot

CLASSES = ("idle", "running", "finished")
REPORT_SECONDS = 5
STANDBY_WATTS = 0.3
PAUSE_WATTS = 4.7
DRUM_WATTS = 52.0
HEATER_WATTS = 2500.0
SPIN_WATTS = 350.0
UNLOADED_AFTER = 1800  # seconds for which a cycle counts as finished

Phase = tuple[str, float, float]  # class, watts, seconds


def cycles(count: int, seed: int, every: int = 30) -> Iterator[Sample]:
    """A labelled frame `every` so many seconds, over `count` cycles and the rests around them."""
    random = np.random.default_rng(seed)
    phases = [phase for _ in range(count) for phase in _cycle(random)]
    names, levels, seconds = zip(*phases, ("idle", STANDBY_WATTS, 3600), strict=True)
    reports = np.ceil(np.array(seconds) / REPORT_SECONDS).astype(int)
    watts = np.repeat(levels, reports) * random.normal(1, 0.1, reports.sum())
    truths = np.repeat(names, reports)
    step = max(1, every // REPORT_SECONDS)
    for end in range(step, len(watts), step):
        seen = watts[end - step : end, None].astype(np.float32)
        snapshot = Snapshot(end * REPORT_SECONDS, seen[-1], seen.min(0), seen.max(0), every)
        truth = str(truths[end - 1])
        yield Sample(snapshot, truth, truth)


def _cycle(random: np.random.Generator) -> Iterator[Phase]:
    yield "idle", STANDBY_WATTS, random.uniform(3600, 4 * 3600)
    yield from _tumble(random, random.integers(10, 30))
    yield "running", HEATER_WATTS, random.uniform(60, 600)
    for _ in range(random.integers(2, 4)):  # the wash, then the rinses
        yield from _tumble(random, random.integers(20, 50))
        yield "running", PAUSE_WATTS, random.uniform(60, 300)
    yield "running", SPIN_WATTS, random.uniform(180, 480)
    yield from _tumble(random, random.integers(2, 8))
    yield "finished", STANDBY_WATTS, UNLOADED_AFTER


def _tumble(random: np.random.Generator, turns: int | np.integer) -> Iterator[Phase]:
    for _ in range(turns):
        yield "running", PAUSE_WATTS, random.uniform(5, 20)
        yield "running", DRUM_WATTS, random.uniform(15, 45)
