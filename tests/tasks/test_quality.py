"""The verdict on served answers."""

import random

import pytest

from edge_runtime.tasks.classify.quality import measure_quality
from edge_runtime.tasks.task import Outcome

CLASSES = ("empty", "occupied", "2")


def as_served(rows):
    return [Outcome(label, answer, answer, last) for label, answer, last in rows]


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
    assert measure_quality(as_served(history), CLASSES)["verdict"] == verdict


def test_quality_per_class():
    rows = [("empty", "empty", None)] * 3 + [("occupied", "empty", "occupied"), ("occupied",) * 3]
    quality = measure_quality(as_served(rows), CLASSES)
    assert (quality["accuracy"], quality["balanced_accuracy"]) == (0.8, 0.75)
    assert quality["baselines"] == {"majority": 0.6, "last_label": 0.4}
    assert quality["classes"]["empty"] == {"labels": 3, "recall": 1.0, "precision": 0.75}


def test_the_help_of_recent_labels_does_not_flatter_the_verdict():
    helped = [Outcome(label, label, alone, last) for label, alone, last in outcomes(1000, 0.6)]
    quality = measure_quality(helped, CLASSES)
    assert (quality["accuracy"], quality["sensors_alone"]) == (1, pytest.approx(0.6, abs=0.03))
    assert quality["verdict"] == "no better than baseline"
