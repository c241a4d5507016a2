"""The default model, whatever its sensors do."""

import numpy as np
import pytest

from edge_runtime.config.adapters import close_up
from edge_runtime.config.spec import MODELS
from edge_runtime.core.network import Network
from edge_runtime.learning.edge import replay
from edge_runtime.learning.export import export_graph
from tests.support.world import SENSORS, Pupil, examples, framed, take, world

READINGS, TARGETS = world(200, seed=0)
LESSONS = framed(READINGS)
EXAM_READINGS, ANSWERS = world(600, seed=1)
EXAM = framed(EXAM_READINGS)


@pytest.fixture(scope="module")
def taught():
    pupil = Pupil()
    pupil.learn(LESSONS, TARGETS)
    return pupil


@pytest.mark.parametrize("model", MODELS)
def test_onnx_gives_torchs_good_answers_with_sensors_missing(model):
    def gappy(readings):
        lost = np.random.default_rng(0).random(readings.shape) < 0.15
        readings = np.where(lost, np.nan, readings)
        return framed(close_up(readings) if model == "hapnet-pu" else readings)

    pupil, exam = Pupil(model=model), gappy(EXAM_READINGS)
    graph = export_graph(pupil.trainer.served, pupil.spec)
    pupil.learn(gappy(READINGS), TARGETS, range(100))
    served = Network(graph, pupil.spec, pupil.trainer.weights()).predict_batch(exam)
    np.testing.assert_allclose(served, pupil.answer(exam), atol=1e-4)
    assert (served.argmax(1) == ANSWERS).mean() > {"hapnet": 0.88, "hapnet-pu": 0.78}[model]


@pytest.mark.parametrize("model", MODELS)
def test_constant_and_wild_readings_do_not_stop_it_learning(model):
    readings = READINGS[:30].copy()
    readings[:, 3] = 7
    readings[:, 2] = TARGETS[:30]
    readings[[0, 9]] = np.nan
    readings[[1, 12, 13], [0, 1, 0]] = 3e38, -3e38, 1e14
    pupil, inputs = Pupil(model=model), framed(readings)
    pupil.learn(inputs, TARGETS[:30])
    assert pupil.accuracy(take(inputs, slice(15, None)), TARGETS[15:30]) > 0.9


@pytest.mark.parametrize(("row", "value"), [(0, 1e30), (20, 65_535)])
def test_one_wild_reading_does_no_lasting_harm(taught, row, value):
    readings = READINGS[:80].copy()
    readings[row, 0] = value
    pupil = Pupil()
    pupil.learn(framed(readings), TARGETS[:80])
    assert pupil.accuracy(EXAM, ANSWERS) > taught.accuracy(EXAM, ANSWERS) - 0.03


def test_answers_are_good_without_history(taught):
    plain = EXAM._replace(history=np.full_like(EXAM.history, np.nan))
    assert taught.accuracy(plain, ANSWERS) > 0.92


def test_reordering_sensors_and_classes_changes_nothing(taught):
    pupil = taught.restarted(sensors=SENSORS[::-1], classes=("on", "off"))
    answers = pupil.answer(framed(EXAM_READINGS[:, ::-1].copy()))
    np.testing.assert_allclose(answers[:, ::-1], taught.answer(EXAM), atol=1e-5)


def test_a_dead_or_removed_sensor_costs_only_its_own_information(taught):
    readings = EXAM_READINGS.copy()
    readings[10:, 0] = np.nan  # the best one
    dead = taught.answer(framed(readings))[30:]
    removed = taught.restarted(sensors=SENSORS[1:]).answer(framed(readings[:, 1:]))[30:]
    np.testing.assert_allclose(removed, dead, atol=0.01)
    assert (dead.argmax(1) == ANSWERS[30:]).mean() > 0.88  # the others allow 0.91


@pytest.mark.parametrize("joins", ["in the config", "by speaking"])
def test_a_new_sensor_changes_nothing_until_it_is_learned(joins):
    silent = READINGS[:30, [3, 0]].copy()
    silent[:, 1] = np.nan
    old = slice(1 if joins == "in the config" else 2)
    pupil = Pupil(sensors=("noise", "new")[old])
    pupil.learn(framed(silent[:, old]), TARGETS[:30])
    speaking = framed(EXAM_READINGS[:, [3, 0]])
    before = pupil.answer(framed((EXAM_READINGS[:, [3, 0]] * np.float32([1, np.nan]))[:, old]))
    pupil = pupil.restarted(framed(silent), TARGETS[:30], sensors=("noise", "new"))
    np.testing.assert_allclose(pupil.answer(speaking), before, atol=1e-6)
    pupil.learn(speaking, ANSWERS, range(60), first_id=30)
    assert pupil.accuracy(take(speaking, slice(60, None)), ANSWERS[60:]) > 0.85


def test_a_new_class_changes_nothing_until_it_is_learned(taught):
    pupil = taught.restarted(LESSONS, TARGETS, classes=("off", "on", "fault"))
    np.testing.assert_allclose(pupil.answer(EXAM)[:, :2], taught.answer(EXAM), atol=1e-5)
    readings, answers = EXAM_READINGS.copy(), ANSWERS.copy()
    readings[::5, 3] += 8
    answers[::5] = 2
    inputs = framed(readings)
    pupil.learn(inputs, answers, range(80), first_id=200)
    assert pupil.accuracy(take(inputs, slice(80, None)), answers[80:]) > 0.88


def test_it_recovers_from_drift_and_a_restart_does_not_bring_the_past_back(taught):
    pupil = taught.restarted(LESSONS, TARGETS)
    flipped = 1 - ANSWERS
    right = pupil.learn(EXAM, flipped, range(120), first_id=200)
    assert right[:10].mean() < 0.3
    assert right[70:].mean() > 0.8
    stored = framed(np.concatenate([READINGS, EXAM_READINGS[:120]]))
    pupil = pupil.restarted(stored, np.append(TARGETS, flipped[:120]))
    assert pupil.learn(EXAM, flipped, range(120, 200), first_id=200)[40:].mean() > 0.8


def test_drift_fades_by_arrival_even_if_ids_are_in_no_order():
    memory, ids = replay.Replay(4, 2), -1 - np.random.default_rng(0).permutation(200)
    memory.add(examples(LESSONS, (np.arange(200) >= 150).astype(int), ids))
    memory.fade(ids[150])
    assert memory.class_weights() == pytest.approx([replay.FADED_LABELS, 50])


def test_a_corrected_label_replaces_the_first():
    memory = replay.Replay(4, 2)
    for targets in ([0, 0, 0], [1, 1]):
        rows = np.arange(len(targets))
        memory.add(examples(take(LESSONS, rows), targets))
    assert memory.class_weights().tolist() == [1, 2]
    drawn = memory.targets[memory.draw(3000, np.random.default_rng(0))]
    assert drawn.mean() == pytest.approx(2 / 3, abs=0.05)


def test_replay_is_bounded_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(replay, "MOST_ROWS", 64)
    memory, targets = replay.Replay(4, 2), (np.arange(600) < 3).astype(int)
    memory.add(examples(EXAM, targets))
    assert memory.size <= 64
    assert np.array_equal(memory.readings[:3], EXAM_READINGS[:3])
    assert np.array_equal(memory.readings[memory.size - 1], EXAM_READINGS[-1])


def test_a_version_is_small_enough_for_an_sd_card():
    trainer = Pupil(sensors=tuple(f"s{at}" for at in range(24))).trainer
    arrays = [*trainer.state().values(), *trainer.weights().values()]
    assert sum(array.nbytes for array in arrays) < 200_000
