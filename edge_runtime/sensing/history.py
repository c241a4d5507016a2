"""What happened between and before frames, summed up per input so that the model needs no state.

Averages run over frames, because the frame period is the user's own idea of "recent". The time
since activity runs in seconds. This is the hot path: every line works on all inputs at once.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Floats, Snapshot

CHANNELS = {
    "held": "the last reading, however old",
    "freshness": "1 for a fresh reading, fading to 0 as the last one ages",
    "trend": "the last reading minus the recent mean",
    "peak": "the recent maximum, pulses between frames included, minus the last reading",
    "dip": "the last reading minus the recent minimum",
    "quiet": "log(1 + seconds since the input last moved)",
}

WILD = 1e15  # no instrument reads this much, and its square still fits a float32
MEAN_FRAMES = 32
EXTREME_FRAMES = 8
FRESH_FRAMES = 150
REACH_FRAMES = 20_000  # an appliance's range must outlast the days between its runs
LEAP = 4  # one reading counts as at most this many times the input's known reach
ACTIVITY = 0.01  # the share of its reach by which an input must move to be active
LONGEST_QUIET = 86_400.0


class History:
    """All state is in `channels` and `memory`, one row an input, with NaN for unknown."""

    def __init__(self, inputs: int) -> None:
        self.channels = np.full((len(CHANNELS), inputs), np.nan, np.float32).T
        self.memory = np.full((5, inputs), np.nan, np.float32).T
        self._rows = (*self.channels.T, *self.memory.T)

    def save(self) -> list[list[float]]:
        rows: list[list[float]] = np.hstack([self.channels, self.memory]).tolist()
        return rows

    def restore(self, at: int, saved: Sequence[float | None]) -> None:
        """One input's row from `save`."""
        self.channels[at], self.memory[at] = np.split(np.array(saved, float), [len(CHANNELS)])

    def forget(self, at: int) -> None:
        self.channels[at] = self.memory[at] = np.nan

    def copy(self) -> "History":
        other = History(len(self.channels))
        other.channels[:], other.memory[:] = self.channels, self.memory
        return other

    def advance(self, snapshot: Snapshot) -> Floats:
        held, freshness, trend, peak, dip, quiet, mean, top, bottom, reach, still = self._rows
        ticks = snapshot.ticks
        fresh = np.abs(snapshot.readings) < WILD
        before = held.copy()
        np.copyto(held, snapshot.readings, where=fresh)
        freshness *= math.exp(-ticks / FRESH_FRAMES)
        freshness[fresh] = 1
        np.copyto(mean, held, where=np.isnan(mean))

        # A glitch is cut down to size, while a true leap is believed within a few frames.
        limit = np.where(reach > 0, LEAP * reach, np.abs(mean) + 1)
        floor, ceiling = mean - limit, mean + limit
        value = np.minimum(np.maximum(held, floor), ceiling)
        high = np.minimum(np.fmax(snapshot.high, value), ceiling)
        low = np.maximum(np.fmin(snapshot.low, value), floor)
        reach *= math.exp(-ticks / REACH_FRAMES)
        np.fmax(reach, np.maximum(high - mean, mean - low), out=reach, where=fresh)

        np.fmin(still + snapshot.seconds, LONGEST_QUIET, out=still)
        still[np.fmax(high, before) - np.fmin(low, before) > ACTIVITY * reach] = 0
        np.log1p(still, out=quiet, where=held == held)

        np.add(mean, (value - mean) * -math.expm1(-ticks / MEAN_FRAMES), out=mean, where=fresh)
        kept = math.exp(-ticks / EXTREME_FRAMES)
        np.fmax(value + (top - value) * kept, high, out=top)
        np.fmin(value + (bottom - value) * kept, low, out=bottom)
        np.subtract(value, mean, out=trend)
        np.subtract(top, value, out=peak)
        np.subtract(value, bottom, out=dip)
        return self.channels.copy()

    def advance_with_estimates(self, snapshot: Snapshot, estimates: Any, known: Any) -> Floats:
        """They take the place of readings, where not NaN. Their freshness is the share `known`."""
        is_filled = ~np.isnan(estimates)
        readings, low, high = (
            np.where(is_filled, estimates, each).astype(np.float32) for each in snapshot[1:4]
        )
        self.advance(snapshot._replace(readings=readings, low=low, high=high))
        np.copyto(self._rows[1], known, where=is_filled)
        return self.channels.copy()


class NoHistory(History):
    """For an engine that runs no network."""

    def advance(self, snapshot: Snapshot) -> Floats:
        return self.channels
