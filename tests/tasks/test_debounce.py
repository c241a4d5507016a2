"""The steady class."""

import random

import numpy as np

from edge_runtime.config.records import Frame, Inputs, Prediction
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.online import OnlineModel
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.tasks.classify.debounce import OUTAGE_HOLD, Debouncer

CLASSES = ("empty", "occupied", "2")


def states(debouncer, chances):
    frame, changes = Frame(0, 0, Inputs(*[np.zeros(1, np.float32)] * 2)), []
    for p in chances:
        odds = None if p is None else np.array([1 - p, p], np.float32)
        if debouncer.step(Prediction(frame, None if p is None else CLASSES[p > 0.5], odds, 1)):
            changes.append(debouncer.state)
    return changes


def test_the_state_ignores_blips_gaps_and_close_calls():
    debouncer = Debouncer(CLASSES, 3, "empty")
    assert states(debouncer, [0.9, 0.9, 0.1, 0.9, None, None, 0.1] + [0.55] * 20 + [0.1]) == []
    assert states(debouncer, [0.9] * 3 + [0.45] * 30) == ["occupied", "empty"]


def test_losing_the_telling_sensor_changes_no_state_until_the_outage_is_old():
    model, chance = (
        OnlineModel(ModelSpec(sensors=("lamp", "noise"), classes=CLASSES[:2])),
        random.Random(0),
    )

    def predict(lamp):
        return model.predict(row_snapshot(np.array([lamp, chance.gauss(0, 1)], np.float32), 0))

    for _ in range(120):
        occupied = chance.random() < 0.2
        model.learn(
            predict(chance.gauss(300 * occupied, 10) if chance.random() < 0.8 else np.nan).frame,
            CLASSES[occupied],
        )
    debouncer, served = Debouncer(CLASSES), model.engine.model.predict_values
    assert sum(debouncer.step(predict(300), 0, served) for _ in range(10)) == 1
    outage = [predict(np.nan) for _ in range(300)]
    unguarded = Debouncer(CLASSES, state="occupied")
    assert any(unguarded.step(each) for each in outage)
    assert not any(debouncer.step(each, 100, served) for each in outage)
    assert any(debouncer.step(each, OUTAGE_HOLD + 1, served) for each in outage)
