"""The benchmark protocols: a complete table in, a seeded stream with missing values out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.adapters import close_up
from edge_runtime.config.records import Floats, Sample
from edge_runtime.sensing.frames import row_snapshot

Targets = NDArray[np.int64]
TRAPEZOID_CHUNKS = 10


@dataclass(frozen=True)
class Stream:
    readings: Floats  # [rows, n], NaN where missing
    targets: Targets  # [rows] class indices
    labelled: NDArray[np.bool_]  # [rows] whether the learner is ever told the target
    base: int = 0  # this many leading features are always present
    label_delay: int = 0  # row i's label may be used once row i + delay has been predicted

    def samples(self, classes: Sequence[str]) -> Iterator[Sample]:
        for row, readings in enumerate(self.readings):
            truth = classes[self.targets[row]]
            label = truth if self.labelled[row] else None
            yield Sample(row_snapshot(readings, float(row)), truth, label)


def haphazard(
    values: Floats, targets: Targets, p: float, seed: int, base: int = 2, shuffle: bool = True
) -> Stream:
    """Each feature after the first `base` is present with probability `p`."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(values)) if shuffle else np.arange(len(values))
    present = random.random(values.shape) < p
    present[:, :base] = True
    return Stream(_hide(values[order], present), targets[order], np.ones(len(values), bool), base)


def trapezoid(values: Floats, targets: Targets, seed: int, base: int = 2) -> Stream:
    """Shuffled rows in ten chunks, of which the k-th has the first k tenths of the features."""
    rows, features = values.shape
    order = np.random.default_rng(seed).permutation(rows)
    chunk = np.arange(rows) * TRAPEZOID_CHUNKS // rows + 1
    widths = np.maximum(np.round(chunk * features / TRAPEZOID_CHUNKS), base)
    present = np.arange(features) < widths[:, None]
    return Stream(_hide(values[order], present), targets[order], np.ones(rows, bool), base)


def dropped_positions(
    values: Floats, targets: Targets, p: float, seed: int, base: int = 2, shuffle: bool = True
) -> Stream:
    """A haphazard stream with its gaps closed, so that no row says which features it holds."""
    stream = haphazard(values, targets, p, seed, base, shuffle)
    return replace(stream, readings=close_up(stream.readings))


def field(
    values: Floats,
    targets: Targets,
    seed: int,
    uptime: float = 0.7,
    mean_outage: float = 50.0,
    label_rate: float = 0.1,
    label_delay: int = 60,
) -> Stream:
    """Rows in time order, with long outages on every sensor and few, late labels."""
    random = np.random.default_rng(seed)
    recovers = 1 / mean_outage
    fails = recovers * (1 - uptime) / uptime
    up = random.random(values.shape[1]) < uptime
    present = np.empty(values.shape, bool)
    for row, draws in enumerate(random.random(values.shape)):
        present[row] = up
        up = np.where(up, draws >= fails, draws < recovers)
    labelled = random.random(len(values)) < label_rate
    return Stream(_hide(values, present), targets, labelled, label_delay=label_delay)


def _hide(values: Floats, present: NDArray[np.bool_]) -> Floats:
    return np.where(present, values, np.nan).astype(np.float32)
