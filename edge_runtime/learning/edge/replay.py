"""A bounded memory of labelled frames, in the order in which their labels arrived."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Examples, Floats
from edge_runtime.sensing.history import CHANNELS, WILD

Rows = NDArray[np.int64]

MOST_ROWS = 32_768
MOST_BYTES = 48 << 20
RECENT_SHARE = 0.35  # of each batch, so that slow change is followed without any alarm
RECENT_LABELS = 150
LEAST_WEIGHT = 0.25  # lighter frames are thinned out, so that a long range cannot fill the memory
FADED_LABELS = 8  # what each class's past is worth after drift


class Replay:
    def __init__(self, inputs: int, classes: int) -> None:
        self.capacity = min(MOST_ROWS, max(256, MOST_BYTES // (4 * inputs * (1 + len(CHANNELS)))))
        self.size = 0
        self._classes = classes
        self.readings = np.zeros((self.capacity, inputs), np.float32)
        self.history = np.zeros((self.capacity, inputs, len(CHANNELS)), np.float32)
        self.targets = np.zeros(self.capacity, np.int64)
        self._numbers = np.zeros(self.capacity, np.int64)
        self._weights = np.zeros(self.capacity)
        self.heard = np.zeros(inputs, bool)  # the inputs that have had a reading
        self._rows: dict[int, int] = {}

    def add(self, examples: Examples) -> None:
        readings, history = (
            np.where(np.abs(values) < WILD, values, np.nan) for values in examples.inputs
        )
        self.heard |= ~np.isnan(examples.inputs.readings).all(0)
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
            self.targets[row], self._numbers[row] = examples.targets[at], number
            self._weights[row] = weight * stride
            self.size += 1

    def class_weights(self) -> NDArray[np.float64]:
        counts = np.bincount(self.targets[: self.size], self._weights[: self.size], self._classes)
        return counts.astype(np.float64)

    def draw(self, count: int, random: np.random.Generator) -> Rows:
        """Random rows, by weight, with a bias toward the newest."""
        ends = self._weights[: self.size].cumsum()
        ages = random.uniform(0, ends[-1], count)
        recent = random.random(count) < RECENT_SHARE
        ages[recent] = random.exponential(RECENT_LABELS, np.count_nonzero(recent)) % ends[-1]
        return np.asarray(ends.searchsorted(ends[-1] - ages))

    def survey(self, count: int) -> tuple[Rows, Floats]:
        """About `count` rows that stand for all, and the weight that each stands for."""
        weights = self._weights[: self.size]
        step = weights.sum() / count
        shares = np.diff(np.floor(weights.cumsum() / step), prepend=0) * step
        shares[-64:] = weights[-64:]  # an input that has only just spoken must not be passed over
        rows = np.flatnonzero(shares)
        return rows, shares[rows].astype(np.float32)

    def fade(self, before: int) -> None:
        """Let what arrived before this label count for little. No class is lost altogether."""
        later = self._numbers[: self.size] >= before  # for when it has left the memory
        old = np.arange(self._rows.get(before, later.argmax() if later.any() else 0))
        totals = np.bincount(self.targets[old], self._weights[old], self._classes)
        self._weights[old] *= FADED_LABELS / np.maximum(totals, FADED_LABELS)[self.targets[old]]

    def lighten(self, labels: float) -> None:
        """Scale all weights down, so that together they count as at most this many labels."""
        self._weights *= labels / max(labels, self._weights[: self.size].sum())

    def _make_room(self) -> None:
        """Drop the oldest quarter, except the examples of classes that have few."""
        kept = np.arange(self.size) >= self.size // 4
        for target in range(self._classes):
            rows = np.flatnonzero(self.targets == target)
            kept[rows[-max(1, self.capacity // (8 * self._classes)) :]] = True
        rows = np.flatnonzero(kept & (self._weights > 0))
        for array in (self.readings, self.history, self.targets, self._numbers, self._weights):
            for start in range(0, len(rows), 256):  # in pieces, or the copy doubles the memory
                piece = rows[start : start + 256]
                array[start : start + len(piece)] = array[piece]
        self.size = len(rows)
        self._rows = {number: row for row, number in enumerate(self._numbers[: self.size].tolist())}
