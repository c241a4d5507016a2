"""The checks that every trainer passes. A new one is added to KINDS. test_export.py has more."""

import numpy as np
import pytest

from edge_runtime.store.versions import Version
from tests.support.world import KINDS, SENSORS, Pupil, framed, take, world

RAW, TARGETS = world(150, seed=0)
READINGS = (RAW - RAW.mean(0)) / RAW.std(0)  # the paper's models scale nothing
FRAMES = framed(READINGS)
pytestmark = pytest.mark.parametrize("kind", KINDS)


def pupil_of(kind, **changes):
    quick = {"blocks": 1, "copies": 8, "learning_rate": 3e-3} if "paper" in kind else {}
    return Pupil(**KINDS[kind], **quick, **changes)


def taught(kind, rows=12, **changes):
    pupil = pupil_of(kind, **changes)
    pupil.learn(FRAMES, TARGETS, range(rows))
    return pupil


def test_it_learns(kind):
    pupil, unseen = taught(kind, 40), slice(100, None)
    if "paper" in kind:  # its models need more labels
        pupil.learn(FRAMES, TARGETS, range(40, 100))
        pupil.learn(FRAMES, TARGETS, range(100), first_id=100)
    assert pupil.accuracy(take(FRAMES, unseen), TARGETS[unseen]) > 0.8


def test_a_seed_reproduces(kind):
    first, same, other = (taught(kind, 6, seed=seed).answer(FRAMES) for seed in (1, 1, 2))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


def test_empty_constant_and_huge_readings_poison_nothing(kind):
    readings = READINGS[:20].copy()
    readings[:, 3] = 7
    readings[[0, 9]] = np.nan
    readings[[1, 12, 13], [0, 1, 0]] = 3e38, -3e38, 1e14
    pupil, inputs = pupil_of(kind), framed(readings)
    pupil.learn(inputs, TARGETS[:20])
    assert all(np.isfinite(array).all() for array in pupil.trainer.weights().values())
    np.testing.assert_allclose(pupil.answer(inputs).sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("which", ["state", "shared_state"])
def test_a_stored_state_gives_the_same_answers_and_goes_on_learning(kind, which):
    pupil, resumed = taught(kind), pupil_of(kind)
    stored = Version(spec=pupil.spec, state=getattr(pupil.trainer, which)()).encode()
    resumed.trainer.restore(pupil.spec, Version.decode(stored).state)
    assert np.array_equal(resumed.answer(FRAMES), pupil.answer(FRAMES))
    resumed.learn(FRAMES, TARGETS, range(12, 16))
    assert not np.array_equal(resumed.answer(FRAMES), pupil.answer(FRAMES))


def test_reordering_classes_changes_nothing(kind):
    pupil = taught(kind)
    answers = pupil.restarted(classes=("on", "off")).answer(FRAMES)
    np.testing.assert_allclose(answers[:, ::-1], pupil.answer(FRAMES), atol=1e-5)


def test_it_goes_on_with_a_sensor_and_a_class_more(kind):
    pupil = taught(kind).restarted(sensors=(*SENSORS, "new"), classes=("off", "on", "other"))
    wider = framed(np.column_stack([READINGS, READINGS[:, 0]]))
    pupil.learn(wider, TARGETS + 1, range(12, 20))
    np.testing.assert_allclose(pupil.answer(wider).sum(1), np.ones(150), atol=1e-5)
