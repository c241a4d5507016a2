"""The engine in memory: what it knows, what it does not, and what it then says and teaches."""

import json

import pytest

from edge_runtime.core.engine import Engine
from edge_runtime.core.events import LabelGiven, LabelNotUsed, Served, StateChanged
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.sensing.health import health
from tests.support.datafiles import START, model_with
from tests.support.rules import Rule

SENSORS = """light = { topic = "light", max_age = "3s" }
door = { topic = "door", on_change = true, availability = ["door/up", "bridge/state"] }"""
TIMER, TRIGGER = 'every = "10s"', 'trigger = ["light"]'
RADAR = """
[models.office.label_from]
topic = "radar"
map = { true = "occupied", false = "empty" }
availability = ["radar/up", "bridge/state"]
"""
HOLDS = ["hold = true", "hold = true\non_change = true"]


class Room:
    def __init__(self, folder, settings=TIMER, sensors=SENSORS):
        self.model = ModelEngine(model_with(folder, sensors, f"debounce = 1\n{settings}"))
        self.engine, self.now, self.events = Engine([self.model]), 0.0, []
        self.model.serve(Rule(lambda readings: float(readings[0] > 200)))

    def send(self, topic, payload, **options):
        self.events += self.engine.receive(topic, payload.encode(), self.now, self.wall, **options)

    def tick(self, confirmed=True):
        self.events += self.model.tick(self.now, self.wall)
        self.events += self.engine.confirm(self.now) if confirmed else []
        return self.model.latest

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.events += self.engine.advance(self.now)

    def label(self, text, **options):
        events = self.model.label(text.encode(), self.now, self.wall, **options)
        self.events += events
        return events[-1].refusal.kind if isinstance(events[-1], LabelNotUsed) else events[-1].label

    @property
    def wall(self):
        return START + self.now

    def taught(self):
        return {e.label.id: e.label.target for e in self.events if isinstance(e, LabelGiven)}

    def states(self):
        return [(e.state, e.is_event) for e in self.events if isinstance(e, StateChanged)]


@pytest.mark.parametrize("hold", HOLDS)
def test_after_a_gap_held_values_neither_count_nor_teach_until_confirmed(tmp_path, hold):
    room = Room(tmp_path, TIMER + RADAR + hold)
    room.send("door", "1"), room.send("radar", "false")
    before = room.tick().stored.id
    room.tick(confirmed=False)  # the connection was already down, as it turns out
    room.engine.lose_messages()
    room.send("light", "5")
    assert room.tick().missing == ["door"]
    assert health(room.model.sensors[1], room.now) == "unconfirmed"
    assert room.taught() == {before: "empty"}
    room.send("door", "0", retained=True), room.send("radar", "true", retained=True)
    after = room.tick()
    assert after.snapshot.readings.tolist() == [5, 0]
    assert room.taught() == {before: "empty", after.stored.id: "occupied"}


@pytest.mark.parametrize("topic", ["bridge/state", "door/up"])
def test_any_availability_topic_takes_a_device_offline_and_its_return_confirms_nothing(
    tmp_path, topic
):
    room = Room(tmp_path)
    room.send("door", "1")
    room.send(topic, '{"state": "offline"}')
    room.send("door/up" if topic == "bridge/state" else "bridge/state", "online")
    assert health(room.model.sensors[1], 0) == "offline"
    room.send(topic, "online")
    assert "door" in room.tick().missing
    room.send("door", "1")
    assert "door" not in room.tick().missing


def test_a_stall_suspends_held_values_and_loses_none(tmp_path):
    room = Room(tmp_path, TIMER + RADAR + HOLDS[1])
    room.send("door", "1"), room.send("radar", "false")
    room.engine.stall(True)
    room.wait(20)
    room.send("light", "400", age=20), room.send("radar", "true", age=20)
    assert room.tick().missing == ["light", "door"]
    assert (room.label("occupied"), room.taught()) == ("unknown_age", {})
    room.engine.stall(False)
    after = room.tick()
    assert (after.missing, room.taught()) == (["light"], {after.stored.id: "occupied"})


def test_a_button_labels_the_next_frame_unless_its_message_was_held_up(tmp_path):
    room = Room(tmp_path, TIMER + RADAR)
    room.tick(), room.send("radar", "true")
    pressed, _ = room.tick(confirmed=False), room.tick()
    room.engine.stall(True), room.send("radar", "false", age=20)
    (refused,) = room.engine.stall(False)
    room.tick()
    assert (room.taught(), refused.refusal.kind) == ({pressed.stored.id: "occupied"}, "unknown_age")


@pytest.mark.parametrize("pace", [TIMER, TRIGGER])
@pytest.mark.parametrize(("light", "last"), [(400, ("occupied", False)), (5, ("empty", True))])
def test_without_evidence_the_state_is_unknown_and_its_return_is_no_event(
    tmp_path, pace, light, last
):
    room = Room(tmp_path, pace)

    def frame(light):
        room.send("light", str(light))
        if pace == TIMER:
            room.tick()

    frame(400)
    room.wait(25)
    assert room.states() == [("occupied", False)]
    room.wait(15)
    assert room.model.state.lacks_evidence
    frame(light)
    assert room.states() == [("occupied", False), ("unknown", False), last]


def test_a_dead_trigger_leaves_no_evidence_though_other_sensors_live(tmp_path):
    room = Room(tmp_path, TRIGGER)
    room.send("door", "1"), room.send("light", "400")
    room.wait(40)
    assert room.model.state.value == "unknown"


def test_on_a_timer_a_bare_label_is_for_the_readings_now(tmp_path):
    room, undisturbed = Room(tmp_path), Room(tmp_path)
    for each in (room, undisturbed):
        each.send("light", "5")
        first = each.tick()
        each.wait(1)
    assert room.label("empty").id == first.stored.id
    for each in (room, undisturbed):
        each.wait(3)
        each.send("light", "400")
    assert room.label("empty").id == room.label("occupied").id == first.stored.id + 1
    assert room.model.latest.snapshot.readings[0] == 400
    assert room.taught() == {first.stored.id: "empty", first.stored.id + 1: "occupied"}
    for each in (room, undisturbed):
        each.wait(6)
    assert room.tick().stored.packed == undisturbed.tick().stored.packed


def test_a_bare_label_is_refused_when_nothing_says_what_it_is_about(tmp_path):
    timer, trigger = Room(tmp_path), Room(tmp_path, TRIGGER, SENSORS.replace("3s", "1h"))
    timer.send("light", "5"), timer.tick(), timer.wait(4)
    assert timer.label("empty") == "no_evidence"
    assert trigger.label("empty") == "no_frame"
    trigger.send("light", "5"), trigger.wait(60)
    assert trigger.label("empty").id == trigger.model.latest.stored.id
    assert (
        trigger.label("empty", late=True) == trigger.label("empty", retained=True) == "unknown_age"
    )
    trigger.wait(60)
    assert trigger.label("empty") == "no_frame"
    assert trigger.label('{"id": 1, "label": "empty"}', late=True).id == 1


def test_a_restored_engine_makes_the_frames_that_the_first_would_have(tmp_path):
    first, second = Room(tmp_path), Room(tmp_path)
    for light in (5, 400, 30, 380, 20):
        first.wait(10), first.send("light", str(light)), first.tick()
        if light == 30:
            saved = json.loads(json.dumps(first.model.save()))
    stored = [event.stored for event in first.events if isinstance(event, Served)]
    second.now = first.now
    second.model.restore(saved)
    second.model.catch_up(stored, saved["next_id"], second.now, second.wall)
    for room in (first, second):
        room.wait(10), room.send("light", "25"), room.tick()
    assert second.model.latest.stored[1:] == first.model.latest.stored[1:]
