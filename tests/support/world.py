"""A small simulated world, and a pupil that learns it through the edge trainer."""

import numpy as np
import torch

from edge_runtime.config.records import Examples, Inputs, Snapshot
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.trainer import EdgeTrainer
from edge_runtime.sensing.history import History

SENSORS = ("temperature", "pressure", "current", "noise")
CENTRES = np.array([21, 101_300, 0.002, 0])
SPREADS = np.array([3, 400, 0.0005, 1])


def world(rows, seed, inertia=0.0):
    """Readings in unlike units, and two classes that the first three sensors each tell about."""
    random = np.random.default_rng(seed)
    cause = random.normal(size=rows)
    for row in range(1, rows):
        cause[row] = inertia * cause[row - 1] + (1 - inertia**2) ** 0.5 * cause[row]
    signals = cause[:, None] * [1, -1, 1, 0] + random.normal(size=(rows, 4)) * [0.2, 0.4, 0.4, 1]
    return (CENTRES + SPREADS * signals).astype(np.float32), (cause > 0).astype(np.int64)


def framed(readings):
    history = History(readings.shape[1])
    channels = np.array([history.advance(Snapshot(0, row, row, row)) for row in readings])
    return Inputs(readings, channels)


def take(inputs, rows):
    return Inputs(*(part[rows] for part in inputs))


class Pupil:
    def __init__(self, sensors=SENSORS, classes=("off", "on"), **settings):
        self.spec = ModelSpec(sensors=sensors, classes=classes, **settings)
        self.trainer = EdgeTrainer(self.spec)

    def learn(self, inputs, targets, rows=None, first_id=0, weight=1.0):
        """Learn on the trainer's schedule. Returns whether each row was answered right before."""
        rows = np.arange(len(targets)) if rows is None else np.asarray(rows)
        right = []
        while len(right) < len(rows):
            due = rows[len(right) : len(right) + self.trainer.due()]
            right.extend(self.answer(take(inputs, due)).argmax(1) == targets[due])
            weights = np.full(len(due), weight, np.float32)
            self.trainer.update(Examples(first_id + due, take(inputs, due), targets[due], weights))
        return np.array(right)

    def answer(self, inputs):
        return self.trainer.served(*map(torch.tensor, inputs)).numpy()

    def accuracy(self, inputs, targets):
        return (self.answer(inputs).argmax(1) == targets).mean()

    def restarted(self, inputs=None, targets=None, **changes):
        """A new process's pupil, perhaps with another config, given the stored labels."""
        fields = {"sensors": self.spec.sensors, "classes": self.spec.classes, **changes}
        pupil = Pupil(model=self.spec.model, **fields)
        pupil.trainer.restore(self.spec, self.trainer.state())
        if inputs is not None:
            ones = np.ones(len(targets), np.float32)
            pupil.trainer.remember(Examples(np.arange(len(targets)), inputs, targets, ones))
        return pupil
