"""A label at any place teaches all, unless that place's labels contradict the others'."""

import numpy as np
import pytest

from benchmarks.places.site import Site
from edge_runtime.config.spec import ModelSpec
from tests.support.world import SENSORS, world

PLACES = ["first", "second", "third", "unlabelled"]
CLASSIFY = ModelSpec(sensors=SENSORS, classes=("off", "on"))
ESTIMATE = ModelSpec(sensors=SENSORS, classes=(), task="estimate")


def teach(site, place, targets, readings):
    names = site.config.spec.classes
    labels = {row: names[each] if names else float(each) for row, each in enumerate(targets)}
    site.run({place: readings}, {place: labels}, learn_every=10)


def outputs(site, place, readings):
    site.engines[place].forget_label()
    return site.run({place: readings}, {}, learn_every=10**9)[place]


ODD_RULES = {
    "swapped": lambda readings, truth: 1 - truth,
    "another sensor decides": lambda readings, truth: (readings[:, 3] > 0).astype(int),
}


def accuracy(site, place, rule=lambda readings, truth: truth):
    readings, truth = world(200, seed=9)
    return (outputs(site, place, readings).argmax(1) == rule(readings, truth)).mean()


@pytest.fixture
def site(tmp_path):
    site = Site(CLASSIFY, PLACES, tmp_path)
    for seed, place in enumerate(PLACES[:2]):
        teach(site, place, *world(40, seed)[::-1])
    return site


@pytest.mark.parametrize("rule", ODD_RULES.values(), ids=ODD_RULES)
def test_a_place_that_differs_adapts_and_harms_no_other(site, rule):
    before = accuracy(site, "unlabelled")
    assert before > 0.85 and accuracy(site, "third", rule) < 0.65
    readings, truth = world(60, seed=3)
    teach(site, "third", rule(readings, truth), readings)
    site.restart_learner()
    teach(site, "first", *world(10, seed=4)[::-1])
    assert site.versions.differing == ["third"]
    assert accuracy(site, "third", rule) > 0.85
    assert accuracy(site, "unlabelled") > before - 0.03


def test_a_class_that_one_place_has_met_is_taught_to_all(tmp_path):
    site = Site(ModelSpec(sensors=SENSORS, classes=("off", "on", "fault")), PLACES, tmp_path)
    teach(site, "first", *world(40, seed=0)[::-1])
    readings, truth = world(40, seed=1)
    readings[::2, 3] += 8
    truth[::2] = 2
    teach(site, "second", truth, readings)
    assert site.versions.differing == []
    assert (outputs(site, "unlabelled", readings[::2]).argmax(1) == 2).mean() > 0.8


def test_the_first_teacher_stays_until_most_places_contradict_it(tmp_path):
    site = Site(CLASSIFY, PLACES, tmp_path)
    for seed, (place, differing) in enumerate(
        zip(PLACES, [[], ["second"], ["first"]], strict=False)
    ):
        readings, truth = world(30, seed)
        teach(site, place, truth ^ (place == "first"), readings)
        assert site.versions.differing == differing
    assert min(accuracy(site, "unlabelled"), accuracy(site, "first", ODD_RULES["swapped"])) > 0.85


def test_a_number_that_is_larger_at_one_place_is_so_only_there(tmp_path):
    site, gains = Site(ESTIMATE, PLACES, tmp_path), dict(zip(PLACES, [1, 1, 3, 1], strict=True))

    def stream(place, seed):
        readings = world(60, seed)[0]
        noise = np.random.default_rng(seed).normal(0, 0.5, 60)
        return gains[place] * (readings[:, 0] + noise), readings

    for seed, place in enumerate(PLACES[:3]):
        teach(site, place, *stream(place, seed))
    assert site.versions.differing == ["third"]
    for place in PLACES[2:]:
        truth, readings = stream(place, seed=9)
        value, low, high = outputs(site, place, readings).T
        assert np.abs(value - truth).mean() < 0.8 * gains[place]
        assert ((low <= truth) & (truth <= high)).mean() > 0.8
