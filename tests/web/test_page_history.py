"""The timeline and the model's insights, from a frame log whose content is known."""

import math
from bisect import bisect
from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.load import load_config
from edge_runtime.config.records import Inputs, Label
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.stored_frame import StoredFrame, pack
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store import replaced_labels
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.label_writer import LabelWriter
from edge_runtime.web.contradictions import contradictions
from edge_runtime.web.insight import influence, least_certain
from edge_runtime.web.label_list import describe_range, recent_labels
from edge_runtime.web.timeline import timeline
from edge_runtime.web.window import Window
from tests.support.office import write_config

BEGIN, LENGTH = 1_700_000_000.0, 7200
DOOR = 'door = { topic = "door", map = { open = "open", shut = "shut" } }'


class LightRule:
    """Occupied above 200 lux, and less sure near that."""

    def predict_batch(self, inputs):
        occupied = np.clip(np.nan_to_num(inputs.readings[:, 1], nan=200) / 400, 0, 1)
        return np.stack([1 - occupied, occupied], 1)


@pytest.fixture
def window(tmp_path):
    config = load_config(write_config(tmp_path, 1883, 'every = "1s"', sensors=DOOR)).models[0]
    folder = ModelFolder(tmp_path / "office")
    return Window(config, folder, folder.frames(), LightRule(), LENGTH, math.inf, BEGIN + LENGTH)


def store(window, seconds, served, readings, layout=None):
    """One run of the gateway. `readings` gives co2, light and the door's two inputs."""
    layout = layout or FrameLayout.of(window.config.spec)
    writer = FrameWriter(window.folder.frames(), 10**9)
    history = np.zeros((len(layout.sensors), len(CHANNELS)), "f4")
    for frame_id, second in enumerate(seconds, window.folder.frames().next_free_id(BEGIN)):
        packed = pack(Inputs(np.array(readings(second), "f4"), history))
        frame = StoredFrame(frame_id, BEGIN + second, layout, packed, served)
        writer.append(frame._replace(uptime=second, step=second))
    writer.close()


def label(window, target, first, last=None):
    """The frames between two seconds, as one label."""
    span = BEGIN + first, BEGIN + (last or first)
    writer = LabelWriter(window.folder, window.config)
    writer.commit([LabelGiven("office", Label(target, span=span), LENGTH)])
    writer.close()


def undo(window, run):
    with window.folder.labels(write=True) as labels, labels.transaction():
        return labels.undo(*run["seqs"], "", 0)


def stored_labels(window):
    with window.folder.labels() as labels:
        return {row.frame.time - BEGIN: (row.target, row.weight) for row in labels.after(0)}


def between(window, first, last):
    return replace(window, begin=BEGIN + first, end=BEGIN + last)


def at_second(shown, second):
    """What the timeline has for that moment: the prediction, the label and each sensor."""
    at = bisect(shown["times"], BEGIN + second) - 1
    if at < 0 or shown["until"][at] < BEGIN + second:
        return None
    values = [sensor["values"][at] for sensor in shown["sensors"]]
    return shown["predictions"][at], shown["labels"][at], *(x if x == x else None for x in values)


def in_seconds(runs):
    return [(run["label"], run["from"] - BEGIN, run["to"] - BEGIN, run["frames"]) for run in runs]


@pytest.mark.parametrize("every", [1.0, None])
def test_the_timeline_shows_readings_answers_labels_and_time_switched_off(window, every):
    window.config = replace(window.config, every=every)
    store(window, range(900), None, lambda _: [500, 40, 0, 1])
    store(window, range(900, 3600), "empty", lambda t: [math.nan if t >= 1800 else 500, t, 0, 1])
    store(window, range(5400, LENGTH), "occupied", lambda _: [900, 400, 1, 0])
    label(window, "occupied", 6000, 6600)
    label(window, "empty", 2003)
    shown = timeline(window)
    assert (shown["start"], shown["end"]) == (BEGIN, BEGIN + LENGTH)
    assert len(shown["times"]) < 800
    assert at_second(shown, 100) == (None, None, 500, 40, 1)
    assert at_second(shown, 2003)[:3] == ("empty", "empty", None)
    assert at_second(shown, 4500) is None
    assert at_second(shown, 6300) == ("occupied", "occupied", 900, 400, 0)
    minute = timeline(replace(between(window, 1980.5, 2040), sensors=("light",)))
    assert minute["sensors"][0]["values"] == list(range(1980, 2041))
    assert [at_second(minute, each)[1] for each in (2002, 2003, 2004)] == [None, "empty", None]


def test_frames_of_an_earlier_config_are_matched_by_name(window):
    earlier = FrameLayout(("light", "gone", "co2"), ("occupied", "empty"))
    store(window, range(LENGTH - 100, LENGTH), "occupied", lambda _: [math.nan, 1, 900], earlier)
    assert at_second(timeline(window), LENGTH - 50) == ("occupied", None, 900, None, None)


def test_nothing_stored_gives_empty_answers(window):
    assert timeline(window)["predictions"] == recent_labels(window)["labels"] == []
    assert influence(window)["sensors"] == least_certain(window)["frames"] == []
    assert describe_range(window)["reason"] == "no_frame"


def test_the_sensor_that_the_model_uses_matters_most_even_when_it_is_dead(window):
    store(window, range(LENGTH), "empty", lambda t: [500, 40 if t < 20 else math.nan, 0, 1])
    label(window, "empty", 10)
    ranked = influence(replace(window, seconds=600))["sensors"]
    found = [(each["name"], each["influence"]) for each in ranked]
    assert found == [("light", pytest.approx(0.4)), ("co2", 0), ("door", 0)]


def test_labels_are_listed_as_given_and_the_odd_ones_pointed_out(window):
    store(window, range(4000), None, lambda t: [t % 7, t % 11 + 400 * (t // 1000 % 2), 0, 1])
    label(window, "empty", 100, 600)
    label(window, "occupied", 1100)
    assert [run["contradicted"] for run in recent_labels(window)["labels"]] == [[], []]
    label(window, "occupied", 1500, 1510)
    label(window, "empty", 2100, 2110)
    label(window, "occupied", 300)  # wrong, and inside a range
    label(window, "occupied", 2950, 3200)  # begins too early
    found = recent_labels(window)
    assert in_seconds(found["labels"]) == [
        ("occupied", 2950, 3200, 251),
        ("occupied", 300, 300, 1),
        ("empty", 2100, 2110, 11),
        ("occupied", 1500, 1510, 11),
        ("occupied", 1100, 1100, 1),
        ("empty", 301, 600, 300),
        ("empty", 100, 299, 200),
    ]
    doubts = [each for run in found["labels"] for each in run["contradicted"]]
    assert [len(run["contradicted"]) for run in found["labels"]] == [1, 1, 0, 0, 0, 0, 0]
    early, single = in_seconds(doubts)
    assert early[1:3] == pytest.approx((2950, 2999), abs=5)
    assert (single, doubts[1]["instead"]) == (("occupied", 300, 300, 1), "empty")


def test_undo_brings_back_what_each_label_replaced_and_touches_no_other(window):
    store(window, range(300), None, lambda _: [500, 40, 0, 1])
    label(window, "empty", 10, 109)
    label(window, "empty", 120)
    label(window, "occupied", 130)  # the next range agrees with it
    states = [stored_labels(window)]
    label(window, "occupied", 100, 200)
    states.append(stored_labels(window))
    label(window, "empty", 90, 200)
    for state in reversed(states):
        undo(window, newest := recent_labels(window)["labels"][0])
        assert stored_labels(window) == state
        assert undo(window, newest) == (0, 0)  # as from a second tab
        if state is states[1]:  # its frames came back in the order in which they were labelled
            assert recent_labels(window)["labels"][0]["frames"] == 100


def test_what_was_replaced_is_kept_within_bounds(window, monkeypatch):
    monkeypatch.setattr(replaced_labels, "SPARE", 5)
    store(window, range(10), None, lambda _: [500, 40, 0, 1])
    for target in ("empty", "occupied") * 2:
        label(window, target, 0, 9)
    undone = [undo(window, recent_labels(window)["labels"][0]) for _ in range(3)]
    assert undone == [(10, 10), (10, 5), (5, 0)]


def test_a_range_says_whether_it_has_any_reading(window):
    store(window, range(100), None, lambda t: [500 if t > 50 else math.nan, *[math.nan] * 3])
    for first, last, expected in [(10, 50, False), (10, 51, True), (50, 50, False), (60, 60, True)]:
        assert describe_range(between(window, first, last))["has_readings"] == expected


def test_a_number_with_a_slipped_decimal_point_is_pointed_out():
    random = np.random.default_rng(0)
    readings = random.normal(size=(30, 4)).astype("f4")
    numbers = (20 + 3 * readings[:, 0] + random.normal(size=30)).tolist()
    numbers[7] *= 10
    found = contradictions([Inputs(row, None) for row in readings], numbers, range(30), [1] * 30)
    assert found == [None] * 7 + [pytest.approx(numbers[7] / 10, abs=3)] + [None] * 22


def test_a_range_says_what_it_would_replace_and_what_is_too_old(window):
    store(window, range(1000), None, lambda _: [500, 40, 0, 1])
    label(window, "empty", 100, 600)
    found = describe_range(between(window, 550, 700))
    assert in_seconds(found["labels"]) == [("empty", 550, 600, 51)]
    assert (found["frames"], found["partly_too_old"]) == (151, False)
    found = describe_range(replace(between(window, 550, 700), uptime=86400 + 650))
    assert (found["frames"], found["from"], found["partly_too_old"]) == (51, BEGIN + 650, True)


def test_the_least_certain_frames_are_apart_unlabelled_and_still_labellable(window):
    def readings(second):  # doubtful around three moments, the first most of all
        away = min(abs(second - at) + extra for at, extra in [(1000, 0), (3000, 20), (5000, 40)])
        return [math.nan, max(0, 199 - away), 1, 0]

    def moments(window):
        return [each["time"] - BEGIN for each in least_certain(window)["frames"]]

    store(window, range(LENGTH), "empty", readings)
    assert moments(window)[:3] == pytest.approx([1000, 3000, 5000], abs=10)
    first = least_certain(window)["frames"][0]
    assert [first["readings"][at]["value"] for at in (0, 2)] == [None, "open"]
    assert moments(replace(window, uptime=86400 + 4000))[0] == pytest.approx(5000, abs=10)
    label(window, "empty", first["time"] - BEGIN + 3)  # a neighbour's label answers it too
    assert moments(window)[:2] == pytest.approx([3000, 5000], abs=10)
