"""The default model with the handful of labels that people give."""

import numpy as np
import pytest

from edge_runtime import InputError, Learner, Predictor
from tests.support.world import SENSORS, SPREADS, world

CLASSES = ("off", "on")


def taught(readings, targets, rows):
    labels = [CLASSES[target] if row in rows else None for row, target in enumerate(targets)]
    return Learner(CLASSES, SENSORS).fit(readings, labels)


def six_of_each(targets, seed):
    random = np.random.default_rng(seed)
    return {row for each in (0, 1) for row in random.choice(np.flatnonzero(targets == each), 6)}


def test_one_class_gives_no_answer_and_the_second_gives_one_at_once(tmp_path):
    readings, targets = world(40, seed=0)
    learner = taught(readings, targets, set(np.flatnonzero(targets == 0)))
    assert (learner.predict(readings[0]), learner.predict_proba(readings[0])) == (None, {})
    with pytest.raises(InputError, match="two classes"):
        learner.export(tmp_path / "model.onnx")
    learner.update(readings[targets.argmax()], "on")
    assert learner.predict(readings[0]) in CLASSES


@pytest.mark.parametrize("seed", range(3))
def test_a_dozen_scattered_labels_are_mostly_right_and_seldom_surely_wrong(seed):
    readings, targets = world(3000, seed, inertia=0.95)
    learner = taught(readings[:2000], targets[:2000], six_of_each(targets[:2000], seed))
    odds = learner.predict_proba_many(readings[2000:])
    right, sure = odds.argmax(1) == targets[2000:], odds.max(1) >= 0.9
    assert right.mean() > 0.85
    assert (sure & ~right).mean() < 0.02 < 0.15 < sure.mean()


def test_labels_close_together_count_as_little_evidence():
    def surest(gap):
        random = np.random.default_rng(0)
        targets = np.arange(12 * gap) // (6 * gap)
        readings = random.normal(targets[:, None] * 8, 1, (len(targets), len(SENSORS)))
        learner = taught(readings, targets, range(0, len(targets), gap))
        return learner.predict_proba_many(readings).max()

    assert surest(gap=2) < 0.9 < surest(gap=200)


def test_a_frame_unlike_any_labelled_one_is_marked_and_never_sure_until_it_is_taught(tmp_path):
    readings, targets = world(120, seed=1)
    learner = taught(readings, targets, range(120))
    learner.export(tmp_path / "model.onnx")
    usual = readings[readings[:, 0].argmax()]
    far = usual + SPREADS * [12, 0, 0, 0]
    for model in (learner, Predictor(tmp_path / "model.onnx")):
        assert (model.predict_proba(usual)["on"] > 0.9, model.unfamiliar) == (True, False)
        assert (0.5 < model.predict_proba(far)["on"] < 0.8, model.unfamiliar) == (True, True)
    learner.fit([far], ["on"])
    assert (learner.predict(far), learner.unfamiliar) == ("on", False)


def test_unlabelled_frames_show_which_differences_are_large():
    """Between two sittings a slow sensor has crept a little, which looks like a perfect sign."""

    def accuracy(with_unlabelled):
        random = np.random.default_rng(0)

        def rows(on, slow):
            fast = random.normal(2.0 * on[:, None], 0.5, (len(on), 1))
            return np.hstack([fast, slow + random.normal(0, 0.01, (len(on), 3))])

        on, learner = random.random(600) < 0.5, Learner(CLASSES, SENSORS)
        usual = rows(on, random.normal(0, 5, (600, 3)))
        if with_unlabelled:
            learner.fit(usual[:300], [None] * 300)
        sittings = np.repeat([False, True], 6)
        learner.fit(rows(sittings, 0.2 * sittings[:, None]), np.take(CLASSES, sittings))
        return np.mean(learner.predict_proba_many(usual[300:]).argmax(1) == on[300:])

    assert accuracy(with_unlabelled=True) > accuracy(with_unlabelled=False) + 0.1
