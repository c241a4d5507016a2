"""A bounded memory of labelled frames, in the order in which their labels arrived."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Examples, Floats, Inputs
from edge_runtime.sensing.history import CHANNELS, WILD

Rows = NDArray[np.int64]

MOST_ROWS, MOST_BYTES = 32_768, 48 << 20  # what a Pi can spare for each of four models
RECENT_SHARE = 0.35  # of each batch, so that slow change is followed without any alarm...
RECENT_LABELS = 150  # ...comes from about this many of the newest labels
LEAST_WEIGHT = 0.25  # lighter frames are thinned out, so that a long range cannot fill the memory
FADED_LABELS = 8  # what each class's past is worth after drift
DROPPED_SHARE = 0.25  # of a full memory; moving its rows is slow, so it is done seldom


def without_wild(inputs: Inputs) -> Inputs:
    return Inputs(*(np.where(np.abs(part) < WILD, part, np.nan) for part in inputs))


class Replay:
    """Without classes the targets are numbers, in `values`, and all count as one class."""

    def __init__(self, inputs: int, classes: int) -> None:
        self.capacity = min(MOST_ROWS, MOST_BYTES // (4 * inputs * (1 + len(CHANNELS))))
        self.size = 0
        self.classes, self._has_classes = max(classes, 1), bool(classes)
        self.readings = np.zeros((self.capacity, inputs), np.float32)
        self.history = np.zeros((self.capacity, inputs, len(CHANNELS)), np.float32)
        self.targets = np.zeros(self.capacity, np.int64)
        self.values = np.zeros(self.capacity)
        self.is_wild = np.zeros(self.capacity, bool)  # such a row is kept, and never drawn
        self._numbers = np.zeros(self.capacity, np.int64)
        self._places = np.zeros(self.capacity, np.int64)
        self._weights = np.zeros(self.capacity)
        self._rows: dict[int, int] = {}

    def add(self, examples: Examples) -> None:
        readings, history = without_wild(examples.inputs)
        classes = self.class_of(examples.targets)
        labels = zip(examples.numbers.tolist(), examples.weights.tolist(), strict=True)
        for at, (number, weight) in enumerate(labels):
            if number in self._rows:  # a correction
                self._weights[self._rows.pop(number)] = 0
            stride = max(1, int(LEAST_WEIGHT / weight))
            if number % stride and self._rows:
                continue
            if self.size == self.capacity:
                self._make_room()
            row = self._rows[number] = self.size
            self.readings[row], self.history[row] = readings[at], history[at]
            self.targets[row], self._numbers[row] = classes[at], number
            self.values[row], self._places[row] = examples.targets[at], examples.places[at]
            self._weights[row] = weight * stride
            self.size += 1

    def class_of(self, targets: NDArray[Any]) -> NDArray[np.int64]:
        return targets if self._has_classes else np.zeros(len(targets), np.int64)

    def mark_wild(self, centre: float, reach: float) -> NDArray[np.int64]:
        """Returns their labels' numbers."""
        self.is_wild[:] = np.abs(self.values - centre) > reach
        return self._numbers[: self.size][self.is_wild[: self.size]]

    def labels_since(self, rows: Rows) -> NDArray[np.float64]:
        weights = self._weights[: self.size]
        return np.asarray(weights.sum() - weights.cumsum()[rows])

    def inputs(self, rows: Rows) -> Inputs:
        return Inputs(self.readings[rows], self.history[rows])

    def class_weights(self) -> NDArray[np.float64]:
        counts = np.bincount(self.targets[: self.size], self._weights[: self.size], self.classes)
        return counts.astype(np.float64)

    def draw(self, count: int, random: np.random.Generator) -> Rows:
        """Random rows, by weight, with a bias toward the newest."""
        ends = (self._weights[: self.size] * ~self.is_wild[: self.size]).cumsum()
        ages = random.uniform(0, ends[-1], count)
        recent = random.random(count) < RECENT_SHARE
        ages[recent] = random.exponential(RECENT_LABELS, np.count_nonzero(recent)) % ends[-1]
        return np.asarray(ends.searchsorted(ends[-1] - ages))

    def survey(self, count: int) -> tuple[Rows, Floats]:
        """About `count` rows that stand for all, and the weight that each stands for."""
        weights = self._weights[: self.size]
        step = weights.sum() / count
        shares = np.diff(np.floor(weights.cumsum() / step), prepend=0) * step
        newest = slice(-count // 8, None)  # what has only just been taught must not be passed over
        shares[newest] = weights[newest]
        rows = np.flatnonzero(shares)
        return rows, shares[rows].astype(np.float32)

    def fade(self, before: int) -> None:
        """Let what arrived before this label count for little. No class is lost altogether."""
        later = self._numbers[: self.size] >= before  # for when it has left the memory
        old = np.arange(self._rows.get(before, later.argmax() if later.any() else 0))
        # A place that has had no label since has not been seen to change.
        old = old[np.isin(self._places[old], self._places[len(old) : self.size])]
        totals = np.bincount(self.targets[old], self._weights[old], self.classes)
        self._weights[old] *= FADED_LABELS / np.maximum(totals, FADED_LABELS)[self.targets[old]]

    def _make_room(self) -> None:
        """Drop the oldest rows, except the examples of classes that have few."""
        kept = np.arange(self.size) >= self.size * DROPPED_SHARE
        for target in range(self.classes):
            rows = np.flatnonzero(self.targets == target)
            kept[rows[-1 - int(self.size * DROPPED_SHARE / 2 / self.classes) :]] = True
        rows = np.flatnonzero(kept & (self._weights > 0))
        for array in (
            self.readings,
            self.history,
            self.targets,
            self.values,
            self._numbers,
            self._places,
            self._weights,
        ):
            for place, row in enumerate(rows.tolist()):  # one by one, or a copy doubles the memory
                array[place] = array[row]
        self.size = len(rows)
        self._rows = {number: row for row, number in enumerate(self._numbers[: self.size].tolist())}
