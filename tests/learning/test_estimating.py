"""Estimating a number, through `Learner` and `Predictor`."""

import numpy as np
import pytest

from edge_runtime import InputError, Learner, Predictor
from tests.support.machine import SENSORS, machine

ROWS = machine(2400)
RANDOM = np.random.default_rng(0)
# Mostly the humidity, which no other sensor can stand in for.
TRUTH = 2 * ROWS[:, 5] + ROWS[:, 0] / 4 + RANDOM.normal(0, 0.5, len(ROWS))
LATER = slice(2000, None)


def every(step, values):
    return [float(value) if at % step == 0 else None for at, value in enumerate(values)]


def learner(**settings):
    return Learner(sensors=SENSORS, task="estimate", **settings)


def judge(model, rows=ROWS[LATER], truth=TRUTH[LATER]):
    """The mean error, the share that the range holds, and its width."""
    value, low, high = model.predict_range_many(rows).T
    return (
        np.abs(value - truth).mean(),
        np.mean((low <= truth) & (truth <= high)),
        np.mean(high - low),
    )


@pytest.fixture(scope="module")
def taught():
    return learner().fit(ROWS[:2000], every(10, TRUTH[:2000]))


def test_the_range_holds_and_widens_without_a_sensor_that_matters_or_far_away(taught):
    error, held, width = judge(taught)
    assert error < 0.6 and 0.85 <= held <= 0.95
    for sensor, widening in (("humidity", (4, 20)), ("heat", (0.9, 1.3))):
        rows = ROWS[LATER].copy()
        rows[:, SENSORS.index(sensor)] = np.nan
        _, held, wider = judge(taught, rows)
        assert held > 0.85 and widening[0] < wider / width < widening[1]
    far = taught.predict_range(ROWS[2000] + [40, 2.5, 10, 15, 1.5, 0])
    assert taught.unfamiliar and far.high - far.low > 1.5 * width


@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_a_dozen_labels_of_any_scale_are_useful_and_not_too_sure(scale):
    model = learner().fit(ROWS[:1200], every(100, scale * TRUTH[:1200]))
    error, held, _ = judge(model, truth=scale * TRUTH[LATER])
    assert error < 0.4 * scale * np.abs(TRUTH - TRUTH.mean()).mean() and held > 0.85


def test_it_answers_from_the_first_label_and_refuses_what_is_no_number():
    model = learner(range=(0, 500))
    assert model.predict(ROWS[0]) is None
    for label, cause in (("warm", "not a number"), (-1, "outside the range")):
        with pytest.raises(InputError, match=cause):
            model.update(ROWS[0], label)
    model.update(ROWS[0], "100 ppm")
    value, low, high = model.predict_range(ROWS[1])
    assert value == pytest.approx(100, rel=0.1) and 0 <= low < 50 and high > 150


def test_one_wild_label_does_no_lasting_harm():
    labels = every(20, TRUTH[:2000])
    labels[20] = labels[1900] = 1e9
    error, held, width = judge(learner().fit(ROWS[:2000], labels))
    assert error < 0.8 and held > 0.8 and width < 6


def test_a_slip_among_a_dozen_does_little_harm_and_none_once_it_is_corrected():
    model = learner().fit(ROWS[:1200], every(100, TRUTH[:1200]))
    error, _, width = judge(model)
    frame = model.observe(ROWS[1200])
    for label in (10 * TRUTH[1200], TRUTH[1200]):
        model.update(frame, label)
        after = judge(model)
        assert after[0] < 1.5 * error and after[2] < 1.5 * width


def test_labels_that_are_all_the_same_at_first_give_no_wild_range():
    labels = [60.0] * 20 + [None] * 100 + [120.5] * 20 + [None] * 60
    _, low, high = learner().fit(ROWS[:200], labels).predict_range_many(ROWS[200:400]).T
    assert low.min() > -400 and high.max() < 600


def test_a_reference_that_helped_while_it_was_fresh_is_not_kept_when_they_stop():
    model, smooth = learner(), np.convolve(ROWS[:, 0], np.ones(4) / 4)[: len(ROWS)]
    for row, value in zip(ROWS[10:400], smooth[10:400], strict=True):
        model.update(row, value)
    assert judge(model, ROWS[400:900], smooth[400:900])[0] < 1.5


def test_it_follows_a_change_of_the_relation():
    labels = every(8, np.r_[TRUTH[:1400], 300 - TRUTH[1400:2000]])
    assert judge(learner().fit(ROWS[:2000], labels), truth=300 - TRUTH[LATER])[0] < 1.5


@pytest.mark.parametrize("kind", ["noise", "walk"])
def test_it_is_no_worse_than_the_mean_or_the_last_reference(kind):
    steps = np.random.default_rng(1).normal(size=1400)
    truth, model, errors, known = steps.cumsum() if kind == "walk" else steps, learner(), [], []
    for at, (row, value) in enumerate(zip(ROWS, truth, strict=False)):
        if at > 400:
            errors.append(np.abs(np.array([model.predict(row), np.mean(known), known[-1]]) - value))
        model.update(row, None if at % 6 else value)
        known += [value] * (at % 6 == 0)
    ours, *baselines = np.mean(errors, 0)
    assert ours < 1.02 * min(baselines)


def test_an_exported_file_gives_the_same_numbers_and_holds_no_label(taught, tmp_path):
    taught.export(path := tmp_path / "pump.onnx")
    predictor = Predictor(path)
    predictor.predict_many(ROWS[1800:2000])
    given, expected = (each.predict_range_many(ROWS[LATER]) for each in (predictor, taught))
    np.testing.assert_allclose(given, expected, atol=0.05)
    with pytest.raises(InputError, match="for task 'classify'"):
        predictor.predict_proba(ROWS[0])


def test_a_sensor_can_join_without_changing_the_answers():
    model = Learner(task="estimate").fit(
        [dict(zip(SENSORS, row, strict=True)) for row in ROWS[:600]], every(10, TRUTH[:600])
    )
    before = model.predict(ROWS[601])
    model.observe({**dict(zip(SENSORS, ROWS[600], strict=True)), "new": 1.0})
    assert model.predict([*ROWS[601], 1.0]) == pytest.approx(before, abs=0.3)
