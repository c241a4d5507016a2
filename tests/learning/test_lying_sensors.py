"""A classifier and its lying sensors."""

import numpy as np
import pytest

from edge_runtime import Learner, Predictor
from tests.support.machine import SENSORS, machine

ROWS = machine(2600)
BUSY = np.where(ROWS[:, 0] > 50, "busy", "quiet")


def sparse(labels, every=8):
    return [label if at % every == 0 else None for at, label in enumerate(labels)]


def taught(**settings):
    return Learner(["busy", "quiet", "shut"], SENSORS, **settings).fit(
        ROWS[:1500], sparse(BUSY[:1500], every=40)
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    (learner := taught()).export(path := tmp_path_factory.mktemp("lies") / "pump.onnx")
    return learner, path


def test_a_lie_costs_no_more_than_a_death_also_from_an_exported_file(exported):
    (learner, path), rows = exported, ROWS[1500:2000].copy()
    rows[20:, 0] += 40
    answers = (predictor := Predictor(path)).predict_many(rows)
    assert predictor.suspects == {"flow": "high"}
    assert predictor.estimates["flow"].value == pytest.approx(ROWS[1999, 0], abs=4)
    assert np.mean(answers == BUSY[1500:2000]) > 0.9
    assert np.mean(np.array(learner.predict_many(rows)) == answers) > 0.98
    assert learner.suspects == {}  # predicting changed nothing
    assert np.mean(taught(mask_suspects=False).predict_many(rows) == BUSY[1500:2000]) < 0.9

    predictor.accept("flow")
    assert predictor.predict_many(rows[-300:]).count("busy") > answers[-300:].count("busy")
    assert predictor.suspects == {}


def test_a_sensor_that_alone_shows_a_labelled_class_is_believed(tmp_path):
    learner, rows = taught(), ROWS[1500:].copy()
    rows[50:100, 0] = np.random.default_rng(0).normal(1, 0.1, 50)
    frames = [learner.observe(row) for row in rows[:90]]
    assert learner.suspects == {"flow": "low"}
    for frame in frames[54::4]:
        learner.update(frame, "shut")
    assert learner.fit(rows[90:91], [None]).predict(rows[91]) == "shut"
    learner.fit(rows[91:], [None] * len(rows[91:])).export(tmp_path / "valve.onnx")
    for model in (learner, Predictor(tmp_path / "valve.onnx")):
        assert set(model.predict_many(rows[40:100])[12:]) == {"shut"}


def test_labels_that_go_on_during_a_lie_do_not_excuse_it():
    learner, rows = taught(), ROWS[1500:].copy()
    rows[:, 0] += 40
    assert learner.fit(rows, sparse(BUSY[1500:])).suspects == {"flow": "high"}
