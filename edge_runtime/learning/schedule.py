"""Feeding labels to a trainer in the groups that it asks for, offline and live alike."""

import zlib
from typing import NamedTuple

import numpy as np

from edge_runtime.config.records import Examples, Inputs, Target, stack
from edge_runtime.learning.frame_sample import SampleFrames
from edge_runtime.learning.trainer import Trainer
from edge_runtime.tasks import task_for


class Example(NamedTuple):
    number: int
    inputs: Inputs
    target: float  # as the task encodes it
    weight: float
    step: int
    place: str = ""


def to_examples(rows: list[Example]) -> Examples:
    numbers, inputs, targets, weights, steps, places = zip(*rows, strict=True)
    return Examples(
        np.array(numbers, np.int64),
        stack(inputs),
        np.array(targets),
        np.array(weights, np.float32),
        np.array(steps, np.int64),
        np.array([zlib.crc32(place.encode()) for place in places], np.int64),
    )


class Schedule:
    def __init__(self, trainer: Trainer, recent: SampleFrames) -> None:
        self.trainer, self._recent = trainer, recent
        self._task = task_for(trainer.spec)
        self.waiting: list[Example] = []
        self.taught: dict[Target, None] = {}  # the kinds of label that the trainer has

    def add(self, example: Example) -> bool:
        """True when this label completed an update."""
        self.waiting.append(example)
        if (name := self._task.kind_of(example.target)) not in self.taught:
            self.taught[name] = None
            return self.flush()  # a class that cannot be answered yet must not wait
        return len(self.waiting) >= self.trainer.due() and self.flush()

    def learn_all(self, examples: list[Example]) -> None:
        for example in examples:
            self.add(example)
        self.flush()

    def flush(self) -> bool:
        """Learn the labels that are waiting, however few. True when there were any."""
        if not self.waiting:
            return False
        self.trainer.update(to_examples(self.waiting), self._recent)
        self.waiting = []
        for name in self.trainer.lost_classes():
            self.taught.pop(name, None)
        return True
