"""What an input's equal readings say: how finely it reads, and whether it is stuck."""

import numpy as np

from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

STUCK_AFTER = 40  # frames with one reading, at the least...
STUCK_RATIO = 4  # ...and this many times the input's longest such run before
NOISE_FLOOR = 0.02  # of its range: a microphone in silence reads a little above its least
LIVELY_CHANGES = 50  # only an input that has been seen to move this often can be stuck


class Repeats:
    """Zero, and the ends of an input's range, are places of rest: dark, off, or full scale."""

    LEARNED = ("resolution", "changes", "falls", "longest", "least", "greatest")
    PRESENT = ("value", "run", "is_resting")

    def __init__(self, inputs: int) -> None:
        self.resolution, self.changes, self.falls, self.longest, self.run = np.zeros((5, inputs))
        self.value, self.least, self.greatest = np.full((3, inputs), np.nan)
        self.is_resting = np.zeros(inputs, bool)
        self.period = 1.0  # the gateway's frames that each of these stands for

    def note(self, readings: Doubles, believed: Doubles, usual_range: Doubles) -> None:
        """From b frames. `believed` is NaN where an input leapt or lied."""
        table = np.vstack([self.value, readings])
        frames, columns = np.arange(len(table))[:, None], np.arange(table.shape[1])
        present = ~np.isnan(table)
        held = table[np.maximum.accumulate(frames * present), columns]
        has_changed = present[1:] & (held[1:] != held[:-1])
        changes = has_changed.sum(0)

        # A run is counted in frames that had a reading.
        count = self.run + present[1:].cumsum(0) * self.period
        runs = count - np.maximum.accumulate((count - self.period) * has_changed)
        self.least = np.fmin(self.least, np.fmin.reduce(believed))
        self.greatest = np.fmax(self.greatest, np.fmax.reduce(believed))
        floor = self.least + NOISE_FLOOR * (self.greatest - self.least)
        is_rest = (held == 0) | ((held >= self.least) & (held <= floor)) | (held == self.greatest)
        is_rest[0] = self.is_resting
        is_rest = is_rest[np.maximum.accumulate(frames[1:] * has_changed), columns]
        # A run counts once it has ended, and not if it was a lie.
        was_believed = np.vstack([self.run < self.patience(), ~np.isnan(believed[:-1])])
        ended = np.vstack([self.run * ~self.is_resting, (runs * ~is_rest)[:-1]]) * has_changed
        ended *= was_believed & (ended < self.patience())
        self.longest = np.maximum(self.longest, ended.max(0))
        self.value, self.run, self.is_resting = held[-1], runs[-1], is_rest[-1]
        self.changes += changes
        self.falls += (held[1:] < held[:-1]).sum(0)

        gaps = np.diff(np.sort(np.vstack([table[0], believed]), axis=0), axis=0)
        finest = np.where(gaps > 0, gaps, np.inf).min(0)
        # It may grow, as when a device starts to round, but a fault is no step of it.
        may_grow = (self.resolution == 0) | ((changes > 1) & (finest <= usual_range))
        is_taken = (finest < np.inf) & (may_grow | (finest < self.resolution))
        self.resolution = np.where(is_taken, finest, self.resolution)

    def patience(self) -> Doubles:
        frames = np.maximum(STUCK_AFTER * self.period, STUCK_RATIO * self.longest)
        return np.where(self.changes >= LIVELY_CHANGES, frames, np.inf)

    def stuck(self) -> Flags:
        return (self.run >= self.patience()) & ~self.is_resting

    def accept(self, at: int) -> None:
        """The input may stay as it is, and rest this long again."""
        self.longest[at], self.is_resting[at] = max(self.longest[at], self.run[at]), True

    def forget(self, at: int) -> None:
        self.resolution[at] = self.changes[at] = self.falls[at] = self.longest[at] = 0
        self.least[at] = self.greatest[at] = np.nan
