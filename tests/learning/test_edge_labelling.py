"""The edge model under the ways in which people really label."""

import numpy as np
import pytest

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.online import OnlineModel
from edge_runtime.tasks.classify.debounce import Debouncer
from tests.support import washer
from tests.support.world import Pupil, framed, take, world

READINGS, TARGETS = world(3000, seed=2)
FRAMES = framed(READINGS)
EXAM_READINGS, ANSWERS = world(2000, seed=3)
EXAM = framed(EXAM_READINGS)


def test_twenty_labels_in_all():
    accuracies = []
    for start in range(0, 100, 20):
        pupil = Pupil()
        pupil.learn(FRAMES, TARGETS, range(start, start + 20))
        accuracies.append(pupil.accuracy(EXAM, ANSWERS))
    assert min(accuracies) > 0.8
    assert np.mean(accuracies) > 0.86  # the sensors allow 0.95


@pytest.mark.parametrize("labelled_at_first", [1, 150])
def test_labels_only_when_the_prediction_was_wrong(labelled_at_first):
    pupil = Pupil()
    pupil.learn(FRAMES, TARGETS, range(labelled_at_first))
    wrong = np.zeros(len(TARGETS), bool)
    row = labelled_at_first
    while row < 1600:
        ahead = slice(row, row + 32)
        misses = np.flatnonzero(pupil.answer(take(FRAMES, ahead)).argmax(1) != TARGETS[ahead])
        row += misses[0] + 1 if len(misses) else 32
        if len(misses):
            wrong[row - 1] = True
            pupil.learn(FRAMES, TARGETS, [row - 1])
    assert wrong[800:1600].mean() < 0.11  # the sensors allow 0.05
    claimed = pupil.answer(EXAM).max(1).mean()
    assert claimed == pytest.approx(pupil.accuracy(EXAM, ANSWERS), abs=0.1)


def test_a_borrowed_teacher_neither_flatters_nor_is_missed():
    readings, targets = world(8000, seed=4, inertia=0.98)
    frames, pupil = framed(readings), Pupil()
    with_teacher = pupil.learn(frames, targets, range(1000))[250:].mean()
    alone = pupil.accuracy(take(frames, slice(2000, None)), targets[2000:])
    assert alone > 0.92
    assert with_teacher == pytest.approx(alone, abs=0.03)


def test_a_long_range_label_does_not_wipe_out_the_rest():
    night = np.random.default_rng(0).normal([17, 101_800, 0.0013, 0], [0.2, 30, 1e-5, 1], (3000, 4))
    frames, off = framed(night.astype(np.float32)), np.zeros(3000, np.int64)
    accuracies = []
    for start in range(0, 120, 40):
        pupil = Pupil()
        pupil.learn(FRAMES, TARGETS, range(start, start + 40))
        pupil.learn(frames, off, first_id=120, weight=32 / 3000)
        assert pupil.accuracy(frames, off) == 1
        accuracies.append(pupil.accuracy(EXAM, ANSWERS))
    assert np.mean(accuracies) > 0.88


def test_a_rare_class_is_caught_and_more_so_when_favoured():
    def with_faults(readings):
        faults = (np.arange(len(readings)) % 100 == 50).astype(np.int64)
        return framed(readings + np.float32([0, 0, 0, 3.5]) * faults[:, None].astype("f")), faults

    exam, faults = with_faults(EXAM_READINGS)
    caught = {}
    for favour_rare in (False, True):
        pupil = Pupil(favour_rare=favour_rare)
        pupil.learn(*with_faults(READINGS[:1200]))
        alarms = pupil.answer(exam).argmax(1)
        caught[favour_rare] = alarms[faults == 1].mean()
        assert alarms[faults == 0].mean() < (0.08 if favour_rare else 0.005)
    assert 0.3 < caught[False] < caught[True]
    assert caught[True] > 0.85


def test_each_unseen_wash_gives_one_finished_event():
    model = OnlineModel(ModelSpec(sensors=("power",), classes=washer.CLASSES))
    for sample in washer.cycles(2, seed=0):
        model.learn(model.predict(sample.snapshot).frame, sample.label)
    debouncer, cycle, before, events = Debouncer(washer.CLASSES), 0, "idle", []
    for sample in washer.cycles(8, seed=1):
        cycle += (before, sample.truth) == ("idle", "running")
        before = sample.truth
        changed = debouncer.step(model.predict(sample.snapshot))
        if changed and debouncer.state == "finished":
            events.append((cycle, sample.truth))
    assert events == [(cycle, "finished") for cycle in range(1, 9)]
