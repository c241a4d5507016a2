"""A small simulated world, and a pupil that learns it through any trainer."""

import numpy as np
import torch

from edge_runtime.config.records import Examples, Inputs, Snapshot
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.trainer import build_trainer
from edge_runtime.sensing.history import History

SENSORS = ("temperature", "pressure", "current", "noise")
KINDS = {
    "edge": {},
    "edge-pu": {"model": "hapnet-pu"},
    "paper": {"preset": "paper"},
    "paper-lstm": {"preset": "paper", "model": "hapnet-pu"},
    "paper-gru": {"preset": "paper", "model": "hapnet-pu", "recurrent": "gru"},
}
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


def examples(inputs, targets, numbers=None, weight=1.0):
    numbers = np.arange(len(targets)) if numbers is None else numbers
    weights = np.full(len(targets), weight, np.float32)
    return Examples(numbers, inputs, np.asarray(targets), weights, numbers, 0 * numbers)


class Pupil:
    def __init__(self, sensors=SENSORS, classes=("off", "on"), **settings):
        self.spec = ModelSpec(sensors=sensors, classes=classes, **settings)
        self.trainer = build_trainer(self.spec)

    def learn(self, inputs, targets, rows=None, first_id=0, weight=1.0):
        """Learn on the trainer's schedule. Returns whether each row was answered right before."""
        rows = np.arange(len(targets)) if rows is None else np.asarray(rows)
        right = []
        while len(right) < len(rows):
            due = rows[len(right) : len(right) + self.trainer.due()]
            right.extend(self.answer(take(inputs, due)).argmax(1) == targets[due])
            seen = take(inputs, slice(0, due[-1] + 1, due[-1] // 256 + 1))
            self.trainer.update(
                examples(take(inputs, due), targets[due], first_id + due, weight),
                lambda seen=seen: seen,
            )
        return np.array(right)

    def answer(self, inputs):
        inputs = inputs._replace(readings=self.spec.adapter.arrange(inputs.readings))
        with torch.no_grad():
            outputs = self.trainer.served(*map(torch.tensor, inputs))
        return (outputs[0] if isinstance(outputs, tuple) else outputs).numpy()

    def accuracy(self, inputs, targets):
        return (self.answer(inputs).argmax(1) == targets).mean()

    def restarted(self, inputs=None, targets=None, **changes):
        """A new process's pupil, perhaps with another config, given the stored labels."""
        pupil = Pupil(**self.spec.to_dict() | changes)
        pupil.trainer.restore(self.spec, self.trainer.state())
        if inputs is not None:
            pupil.trainer.remember(examples(inputs, targets))
        return pupil
