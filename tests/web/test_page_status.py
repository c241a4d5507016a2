"""What the page is told of alarms and sensors."""

from types import SimpleNamespace

from edge_runtime.config.load import load_config
from edge_runtime.config.records import Label
from edge_runtime.gateway.alarm_history import AlarmHistory
from edge_runtime.sensing.sensor import Sensor
from edge_runtime.web.place_status import left_out_of_messages
from tests.support.office import write_config

SENSORS = """
flow = { topic = "pump", field = "flow", max_age = "5s" }
heat = { topic = "pump", field = "heat", max_age = "5s" }
one = { topic = "radio", field = "t", match = { id = 1 }, max_age = "5s" }
two = { topic = "radio", field = "t", match = { id = 2 }, max_age = "5s" }
"""


def test_a_vanished_field_is_told_from_a_silent_device(tmp_path):
    (model,) = load_config(write_config(tmp_path, 1883, sensors=SENSORS)).models
    flow, heat, one, two = sensors = list(map(Sensor, model.sensors[-4:]))
    for sensor, last in ((flow, 0), (heat, 60), (one, 0), (two, 60)):
        sensor.take(1.0, last, last)
    assert left_out_of_messages(sensors, 61) == {flow}
    assert left_out_of_messages(sensors, 70) == set()  # now the whole device is silent


def test_accepted_alarms_are_marked_until_that_is_rolled_back():
    history = AlarmHistory()
    for first in (100, 200, 300):
        history.begin({"id": first, "time": first}, {})
        history.go_on(SimpleNamespace(id=first + 9, time=first + 9))

    def marks():
        return [each["accepted"] for each in history.entries]

    history.accept(Label("normal", id=205), range(200, 210), 2)
    history.accept(Label("normal", span=(50, 250)), range(50, 251), 4)
    assert marks() == [None, 2, 4]
    assert history.is_accepted(200) and not history.is_accepted(300)
    history.roll_back(3, 5)
    assert marks() == [None, 2, None]
