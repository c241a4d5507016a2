"""The newest label as evidence, against sensors of a known quality."""

import json

import numpy as np
import pytest

from edge_runtime.config.records import Frame, Prediction
from edge_runtime.tasks.classify.last_label import LastLabel

CLASSES = ("empty", "occupied")
FRAMES = 6000


def sensed(step, target):
    output = np.float32([0.8, 0.2] if target == 0 else [0.2, 0.8])
    return Prediction(Frame(step, 0, None, step), CLASSES[target], output, 1)


def errors(lasts, wrong_share, every, delay=0, recent=None):
    """Those of the published answer, of the sensors, and of repeating the last label."""
    random, recent = np.random.default_rng(0), recent or LastLabel(CLASSES)
    truth = np.cumsum(random.random(FRAMES) < 1 / lasts) % 2
    sensors = truth ^ (random.random(FRAMES // 10) < wrong_share).repeat(10)
    counts, last = np.zeros(3), 0
    for step in range(FRAMES):
        prediction = recent.weigh(sensed(step, sensors[step]))
        recent.note_served(prediction)
        assert CLASSES[prediction.output.argmax()] == prediction.answer
        assert prediction.output.sum() == pytest.approx(1)
        counts += np.array([CLASSES.index(prediction.answer), sensors[step], last]) != truth[step]
        if step >= delay and (seen := step - delay) % every == 0:
            recent.note_label(seen, CLASSES[last := truth[seen]], CLASSES[sensors[seen]])
    return counts


@pytest.mark.parametrize(("every", "delay"), [(1, 0), (5, 0), (1, 8)])
def test_where_classes_last_it_is_as_good_as_the_last_label(every, delay):
    published, sensors, last_label = errors(50, 0.3, every, delay)
    assert published <= 1.02 * last_label < sensors


@pytest.mark.parametrize(("lasts", "every", "delay"), [(2, 1, 0), (50, 10, 100), (50, 500, 0)])
def test_where_a_label_says_little_it_is_as_good_as_the_sensors(lasts, every, delay):
    published, sensors, last_label = errors(lasts, 0.05, every, delay)
    assert published <= 1.02 * sensors < last_label


def test_a_lone_correction_counts_for_a_short_while_and_can_be_forgotten():
    recent = LastLabel(CLASSES)
    recent.note_label(10, "occupied", "empty")
    recent.note_label(3, "empty", "empty")  # an older frame's
    assert [recent.weigh(sensed(step, 0)).answer for step in (11, 40)] == ["occupied", "empty"]
    recent.forget()
    assert recent.weigh(sensed(11, 0)).answer == "empty"


def test_what_was_counted_survives_a_restart():
    errors(2, 0.05, 1, recent=(recent := LastLabel(CLASSES)))
    (restarted := LastLabel(CLASSES)).restore(json.loads(json.dumps(recent.save())))
    restarted.note_label(FRAMES, "occupied", "empty")
    assert restarted.weigh(sensed(FRAMES + 1, 0)).answer == "empty"
