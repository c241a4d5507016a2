"""Label messages, live quality, the debounced state and the learner's pacing, in memory."""

import random

import numpy as np
import pytest

from edge_runtime.config.records import Frame, Inputs, Label, Prediction
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.labels import Unusable, parse_label
from edge_runtime.learning.online import OnlineModel
from edge_runtime.learning.save_policy import SavePolicy
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.tasks.classify.debounce import OUTAGE_HOLD, Debouncer
from edge_runtime.tasks.classify.quality import measure_quality

CLASSES = ("empty", "occupied", "2")


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b"Empty\r\n", Label("empty")),
        (b'"empty"', Label("empty")),
        (b'{"label": 2.0}', Label("2")),
        (b'{"id": "17", "label": "empty", "time": 5, "missing": []}', Label("empty", id=17)),
        (b'{"time": 1800000000500, "label": "empty"}', Label("empty", time=1800000000.5)),
        (b'{"time": "1970-01-01T02:00:00+01:00", "label": "empty"}', Label("empty", time=3600)),
        (b'{"from": 1, "to": "2", "label": "empty"}', Label("empty", span=(1, 2))),
    ],
)
def test_label_messages(payload, expected):
    assert parse_label(payload, CLASSES) == expected


@pytest.mark.parametrize(
    "payload",
    [
        b'{"id": null, "label": "empty"}',
        b'{"id": 1e400, "label": "empty"}',
        b'{"id": 5}',
        b'{"ID": 5, "label": "empty"}',
        b'{"from": 5, "label": "empty"}',
        b'{"from": 5, "to": 4, "label": "empty"}',
        b'{"time": "01/02/2024", "label": "empty"}',
        b'{"time": "nan", "label": "empty"}',
        b'{"label": "empty"',
        b'{"label": ' + b"[" * 900 + b"]" * 900 + b"}",
        b"\xff\xfe",
        b"x" * 100_000,
    ],
    ids=range(12),
)
def test_a_label_that_is_unclear_is_refused_briefly(payload):
    with pytest.raises(Unusable) as refusal:
        parse_label(payload, CLASSES)
    assert len(str(refusal.value)) < 250


def outcomes(count, accuracy, seed=0):
    chance, names = random.Random(seed), ["empty", "occupied"]
    labels = [chance.random() < 0.3 for _ in range(count)]
    return [(names[y], names[y ^ (chance.random() > accuracy)], "empty") for y in labels]


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        (outcomes(10, 1.0), "unknown"),
        (outcomes(1000, 0.9), "good"),
        (outcomes(1000, 0.6), "no better than baseline"),
        (
            [(label, served, label) for label, served, _ in outcomes(99, 0.9)],
            "no better than baseline",
        ),
        (outcomes(900, 0.95) + outcomes(40, 0.5, seed=1), "drift"),
    ],
)
def test_the_verdict_on_live_quality(history, verdict):
    assert measure_quality(history, CLASSES)["verdict"] == verdict


def test_quality_per_class():
    rows = [("empty", "empty", None)] * 3 + [("occupied", "empty", "occupied"), ("occupied",) * 3]
    quality = measure_quality(rows, CLASSES)
    assert (quality["accuracy"], quality["balanced_accuracy"]) == (0.8, 0.75)
    assert quality["baselines"] == {"majority": 0.6, "last_label": 0.4}
    assert quality["classes"]["empty"] == {"labels": 3, "recall": 1.0, "precision": 0.75}


def states(debouncer, chances):
    frame, changes = Frame(0, 0, Inputs(*[np.zeros(1, np.float32)] * 2)), []
    for p in chances:
        odds = None if p is None else np.array([1 - p, p], np.float32)
        if debouncer.step(Prediction(frame, None if p is None else int(p > 0.5), odds, 1)):
            changes.append(debouncer.state)
    return changes


def test_the_state_ignores_blips_gaps_and_close_calls():
    debouncer = Debouncer(3, state=0)
    assert states(debouncer, [0.9, 0.9, 0.1, 0.9, None, None, 0.1] + [0.55] * 20 + [0.1]) == []
    assert states(debouncer, [0.9] * 3 + [0.45] * 30) == [1, 0]


def test_losing_the_telling_sensor_changes_no_state_until_the_outage_is_old():
    model, chance = (
        OnlineModel(ModelSpec(sensors=("lamp", "noise"), classes=CLASSES[:2])),
        random.Random(0),
    )

    def predict(lamp):
        return model.predict(row_snapshot(np.array([lamp, chance.gauss(0, 1)], np.float32), 0))

    for _ in range(300):
        occupied = chance.random() < 0.2
        model.learn(
            predict(chance.gauss(300 * occupied, 10) if chance.random() < 0.8 else np.nan).frame,
            occupied,
        )
    debouncer, served = Debouncer(), model.pipeline.model
    assert sum(debouncer.step(predict(300), 0, served) for _ in range(10)) == 1
    outage = [predict(np.nan) for _ in range(300)]
    unguarded = Debouncer(state=1)
    assert any(unguarded.step(each) for each in outage)
    assert not any(debouncer.step(each, 100, served) for each in outage)
    assert any(debouncer.step(each, OUTAGE_HOLD + 1, served) for each in outage)


def versions_saved(gap, labels):
    pacing, saved = SavePolicy(0), []
    for step in range(1, labels + 1):
        pacing.note_labels(1, step * gap)
        if pacing.finish_at() < (step + 1) * gap:
            pacing.note_saved(pacing.finish_at())
            saved.append(pacing.finish_at() - step * gap)
    return saved, pacing.finish_at() - labels * gap


def test_rare_labels_are_served_promptly_and_a_stream_of_them_is_paced():
    waits, _ = versions_saved(gap=864, labels=1000)
    assert len(waits) == 1000
    assert max(waits) <= 2.5
    waits, last_wait = versions_saved(gap=10, labels=8640)
    assert len(waits) < 500
    assert last_wait <= 300
