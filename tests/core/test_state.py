"""What labels and hold times do to the state."""

import random

import numpy as np
import orjson
import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Label
from edge_runtime.core.events import StateChanged
from edge_runtime.core.model_engine import ModelEngine
from tests.support.datafiles import START, model_with
from tests.support.rules import Rule

SENSORS = 'light = { topic = "light", max_age = "1m" }\ndraught = { topic = "draught" }'


class Room:
    def __init__(self, folder, settings="", **options):
        self.config = model_with(folder, SENSORS, f'every = "10s"\n{settings}', **options)
        self.rule = Rule(lambda readings: 1 / (1 + np.exp((200 - readings[0]) / 60)))
        self.now, self.noise, self.events, self.frames = 0.0, random.Random(0), [], []
        self.start()

    def start(self):
        self.engine = ModelEngine(self.config, len(self.frames) + 1)
        self.engine.serve(self.rule)

    def restart(self):
        saved = orjson.loads(orjson.dumps(self.engine.save(self.now)))
        self.start()
        self.engine.restore(saved)
        self.engine.catch_up(self.frames, saved["next_id"], self.now, START + self.now)

    def run(self, frames, light, draught=0):
        for _ in range(frames):
            self.now += 10
            for sensor, value in zip(self.engine.builder.sensors, (light, draught), strict=True):
                sensor.take(self.noise.gauss(value, 3), self.now, START + self.now)
            self.take(self.engine.tick(self.now, START + self.now))
            self.frames.append(self.engine.latest.stored)
        return self.engine.state.value

    def label(self, text):
        self.take(self.engine.label(text.encode(), self.now, START + self.now))
        return self.engine.state.value

    def take(self, events):
        self.events += [
            (each.state, self.now) for each in events if isinstance(each, StateChanged) and each[2]
        ]


@pytest.fixture
def corrected(tmp_path):
    room = Room(tmp_path)
    assert room.run(20, light=120) == "empty"
    assert room.label("occupied") == "occupied"
    assert room.events == [("occupied", room.now)]
    return room


def test_a_label_holds_through_noise_other_sensors_and_new_weights(corrected):
    assert corrected.run(100, light=120) == corrected.run(100, 120, draught=500) == "occupied"
    corrected.rule.chance = lambda readings: 0.01
    assert corrected.run(1000, light=120) == "occupied"
    assert len(corrected.events) == 1


def test_it_ends_when_the_sensors_move_against_it(corrected):
    assert corrected.run(1, light=0) == corrected.run(30, light=120) == "occupied"  # a blip
    assert corrected.run(22, light=0) == "empty"


def test_it_ends_when_the_sensors_have_agreed_and_turn_again(corrected):
    assert corrected.run(40, light=400) == "occupied"
    assert corrected.run(25, light=120) == "empty"


def test_it_ends_even_if_the_model_has_learned_the_labelled_frame_by_heart(corrected):
    labelled, usual = corrected.frames[-1].inputs.readings[0], corrected.rule.chance
    corrected.rule.chance = lambda readings: 0.97 if readings[0] == labelled else usual(readings)
    assert corrected.run(40, light=120) == "occupied"
    assert corrected.engine.state.held_by == "label"
    assert corrected.run(20, light=400) == "occupied"
    assert corrected.run(3, light=120) == "empty"


def test_it_ends_when_its_own_frame_is_corrected_later(corrected):
    frame = corrected.frames[-1]
    corrected.run(30, light=120)
    corrected.engine.note_label(frame, Label("empty", id=frame.id), corrected.now, START)
    assert corrected.run(3, light=120) == "empty"


def test_it_is_undone_by_another_label_or_by_a_rollback(corrected):
    assert corrected.label("empty") == corrected.run(30, light=120) == "empty"
    assert corrected.label("occupied") == "occupied"
    corrected.engine.forget_label()
    assert corrected.run(3, light=120) == "empty"


@pytest.mark.parametrize("frames_since", [0, 30])
def test_it_survives_a_restart(corrected, frames_since):
    corrected.run(frames_since, light=120)
    corrected.restart()
    assert corrected.run(50, light=120) == "occupied"
    assert corrected.run(10, light=0) == "empty"


def test_a_label_for_the_past_leaves_the_state(tmp_path):
    room = Room(tmp_path)
    room.run(60, light=120)
    wall = START + room.now

    def events(frame, **which):
        return room.engine.note_label(frame, Label("occupied", **which), room.now, wall)

    assert events(room.frames[20], id=21) == []
    assert room.run(10, light=120) == "empty"
    wall = START + room.now
    assert events(room.frames[-1], span=(START, wall - 5)) == []
    assert events(room.frames[-1], span=(START, wall)) == [("office", "occupied", True)]


def test_a_label_device_sets_the_state_without_a_flicker(tmp_path):
    device = 'label_from = { topic = "radar", hold = true, on_change = true }'
    room = Room(tmp_path, f"debounce = 1\n{device}")
    room.engine.device.sensor.take(1, room.now, START)
    assert room.run(10, light=400) == room.run(30, light=0) == "occupied"
    assert room.events == []


def test_without_an_answer_a_label_makes_no_state(tmp_path):
    room = Room(tmp_path)
    room.rule.lack = "one class"
    assert room.run(5, light=120) is room.label("occupied") is room.run(5, light=120) is None


def test_a_pause_shorter_than_the_hold_time_does_not_end_a_run(tmp_path):
    room = Room(tmp_path, 'hold_time = { occupied = "20m" }')
    room.run(10, light=0)
    assert room.run(3, light=400) == "occupied"  # other classes are not held
    assert room.run(90, light=0) == room.run(5, light=400) == "occupied"
    end = room.now
    room.run(200, light=0)
    assert room.events[1:] == [("empty", end + 20 * 60)]


def test_a_label_does_not_wait_for_the_hold_time(tmp_path):
    room = Room(tmp_path, 'hold_time = { occupied = "20m" }')
    room.run(10, light=400)
    assert (room.run(10, light=0), room.label("empty")) == ("occupied", "empty")


def test_a_class_that_came_and_went_during_the_hold_time_still_has_its_event(tmp_path):
    room = Room(tmp_path, 'hold_time = { on = "20m" }', classes='["on", "done", "idle"]')
    room.rule.predict_values = lambda inputs: np.eye(3, dtype="f")[round(inputs.readings[0] / 100)]
    for frames, light in [(10, 0), (30, 100), (60, 200)]:
        room.run(frames, light)
    assert room.engine.state.held_by == "hold_time"
    room.restart()
    room.run(40, light=200)
    assert [state for state, _ in room.events] == ["done", "idle"]


@pytest.mark.parametrize(
    ("setting", "advice"),
    [('{ ocupied = "5m" }', "'occupied'"), ("{ empty = 5 }", "10s"), ('"5m"', "a table")],
)
def test_a_mistaken_hold_time_is_explained(tmp_path, setting, advice):
    with pytest.raises(InputError, match=f"hold_time.*{advice}"):
        Room(tmp_path, f"hold_time = {setting}")
