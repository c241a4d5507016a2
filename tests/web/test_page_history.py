"""The timeline and the model's insights, from a frame log whose content is known."""

import math
from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.load import load_config
from edge_runtime.config.records import Inputs
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.web.insight import influence, least_certain
from edge_runtime.web.timeline import COLUMNS, NO_ANSWER, timeline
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
        writer.append(StoredFrame(frame_id, BEGIN + second, layout, packed, served, uptime=second))
    writer.close()


@pytest.mark.parametrize("every", [1.0, None])
def test_the_timeline_shows_answers_outages_and_time_switched_off(window, every):
    window.config = replace(window.config, every=every)
    store(window, range(900), None, lambda _: [500, 40, 0, 1])
    store(window, range(900, 3600), "empty", lambda t: [math.nan if t >= 1800 else 500, 40, 0, 1])
    store(window, range(5400, LENGTH), "occupied", lambda _: [900, 400, 1, 0])
    shown = timeline(window)
    assert (shown["start"], shown["end"]) == (BEGIN, BEGIN + LENGTH)
    held = 0 if every else 45  # a triggered model's last frame stands for some minutes
    expected = [(0, 90, NO_ANSWER), (90, 270 + held, 0), (540, 180, 1)]
    assert np.array(shown["predictions"]) == pytest.approx(np.array(expected), abs=1)
    assert [run[2] for run in shown["predictions"]] == [NO_ANSWER, 0, 1]
    (outage,) = shown["outages"]
    assert outage["sensor"] == "co2"
    assert outage["runs"] == [pytest.approx((180, 180 + held), abs=1)]
    assert len(list(window.sample(100))) < 120
    assert timeline(replace(window, seconds=600))["predictions"] == [(0, COLUMNS, 1)]


def test_frames_of_an_earlier_config_are_matched_by_name(window):
    earlier = FrameLayout(("light", "gone", "co2"), ("occupied", "empty"))
    store(window, range(LENGTH - 100, LENGTH), "occupied", lambda _: [math.nan, 1, 900], earlier)
    shown = timeline(window)
    assert shown["predictions"] == [(0, COLUMNS, 1)]
    assert [outage["sensor"] for outage in shown["outages"]] == ["light", "door"]


def test_nothing_stored_gives_empty_answers(window):
    assert timeline(window)["predictions"] == []
    assert influence(window)["sensors"] == least_certain(window)["frames"] == []


def test_the_sensor_that_the_model_uses_matters_most(window):
    store(window, range(LENGTH), "empty", lambda _: [500, 40, 0, 1])
    found = [(each["name"], each["influence"]) for each in influence(window)["sensors"]]
    assert found == [("light", pytest.approx(0.4)), ("co2", 0), ("door", 0)]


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
    with window.folder.labels(write=True) as labels, labels.transaction():
        labels.add([Labelled(window.frames.get(first["id"]), "empty")])
    assert moments(window)[:2] == pytest.approx([3000, 5000], abs=10)
