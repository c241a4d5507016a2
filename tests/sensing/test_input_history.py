import numpy as np
import pytest

from edge_runtime.config.records import Snapshot
from edge_runtime.sensing.history import CHANNELS, History


def step(history, value, high=None, seconds=1.0, ticks=1.0):
    reading = np.float32([value])
    top = reading if high is None else np.float32([high])
    channels = history.advance(Snapshot(0, reading, reading, top, seconds, ticks))
    return dict(zip(CHANNELS, channels[0], strict=True))


def after(values):
    history = History(1)
    for value in values:
        step(history, value)
    return history


def test_an_input_that_never_spoke_is_unknown():
    assert np.isnan(list(step(History(1), np.nan).values())).all()


def test_a_pulse_between_frames_is_seen_and_then_ages():
    history = after([0] * 50)
    pulse = step(history, 0, high=1)
    assert (pulse["peak"], pulse["quiet"]) == (1, 0)
    later = step(history, 0, seconds=600)
    assert 0 < later["peak"] < 1
    assert np.expm1(later["quiet"]) == pytest.approx(600, rel=1e-4)


def test_a_missing_input_is_held_and_goes_stale():
    channels = step(after([3, 5]), np.nan, ticks=1000)
    assert channels["held"] == 5
    assert channels["freshness"] < 0.01


def test_skipped_frames_count_as_frames():
    one_by_one, at_once = after([0, 1] + [1] * 9), after([0, 1])
    assert step(at_once, 1, seconds=10, ticks=10) == pytest.approx(step(one_by_one, 1), rel=1e-4)


@pytest.mark.parametrize("wild", [65_535, 1e30, -3e38])
def test_a_wild_reading_is_soon_forgotten(wild):
    usual = [20, 21] * 25
    clean, hit = after([*usual, 20, *usual]), after([*usual, wild, *usual])
    assert step(hit, 20) == pytest.approx(step(clean, 20), abs=0.05)


def test_the_two_public_arrays_are_the_whole_state():
    running, restarted = after([1, 4, 2, 2]), History(1)
    restarted.channels[:], restarted.memory[:] = running.channels, running.memory
    assert step(restarted, 3) == step(running, 3)
