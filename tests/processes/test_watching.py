"""A watch model behind a real broker, in a gateway that cannot import torch."""

import json
import signal
import sys

import numpy as np
import pytest

from edge_runtime.cli.main import main
from tests.support.machine import SENSORS, machine
from tests.support.processes import Client, Gateway

CONFIG = """
[broker]
port = {port}
[home_assistant]
enabled = true
[models.pump]
task = "watch"
warm_up = "400 frames"
trigger = ["humidity"]
[models.pump.sensors]
"""
BASE_INSTALL = (
    sys.executable,
    "-c",
    "import sys; sys.modules.update(torch=None, onnx=None)\n"
    "from edge_runtime.cli.main import main; sys.exit(main())",
)
ROWS = machine(1500)
PREDICTION, LABEL = "edge/pump/prediction", "edge/pump/label"
FAULT = [0, 0.8, -4, 0, 0, 0]


class Pump(Client):
    def __init__(self, port, gateway):
        super().__init__(port, "edge/#", "homeassistant/#")
        self.gateway, self.sent = gateway, 0

    def run(self, count, change=0):
        """The predictions for the next rows."""
        seen = len(self.messages[PREDICTION])
        for row in (ROWS[self.sent : self.sent + count] + change).tolist():
            fields = {k: None if np.isnan(v) else v for k, v in zip(SENSORS, row, strict=True)}
            self.publish("plant/pump", fields, qos=0)
        self.sent += count
        self.gateway.wait_for(lambda: len(self.messages[PREDICTION]) == seen + count)
        return self.json(PREDICTION, seen)

    def command(self, name, *arguments):
        assert main([name, str(self.gateway.config), *map(str, arguments)]) == 0

    def versions(self):
        return self.gateway.folder("pump").sensor_models.versions.numbers()


@pytest.fixture
def pump(tmp_path, broker):
    line = '{0} = {{ topic = "plant/pump", field = "{0}", stand_in = true }}\n'
    text = CONFIG.format(port=broker.port) + "".join(map(line.format, SENSORS))
    (config := tmp_path / "gateway.toml").write_text(text)
    gateway = Gateway(config, command=BASE_INSTALL)
    with Pump(broker.port, gateway) as pump, gateway:
        yield pump


def test_it_warms_up_alarms_takes_normal_and_undoes_that(pump):
    gateway, first = pump.gateway, pump.run(450)
    assert (first[199]["label"], first[199]["warm_up"]) == ("learning", 0.5)
    assert {each["label"] for each in first[400:]} == {"normal"}

    dropped = pump.run(20, [np.nan, 0, 0, 0, 0, 0])[-1]
    assert (dropped["missing"], dropped["alarm"]) == (["flow"], False)
    assert dropped["estimates"]["flow"]["value"] == pytest.approx(ROWS[469, 0], abs=4)
    values = gateway.wait_for(lambda: pump.messages["edge/pump/value/flow"][469:])
    assert float(values[0]) == dropped["estimates"]["flow"]["value"]
    assert np.isnan(gateway.folder("pump").frames().newest().inputs.readings[0])

    assert {"pressure", "current"} <= set(pump.run(60, FAULT)[-1]["suspects"])
    (alarm,) = pump.json("edge/pump/alarm")
    assert alarm["how"]["pressure"] == "high" and "pressure is too high, expected" in alarm["text"]
    assert pump.messages["edge/pump/event"] == [b"normal", b"alarm"]
    assert gateway.status("pump")["sensors"]["current"]["suspect"] == "low"

    pump.publish(LABEL, "broken")
    pump.publish(LABEL, "normal")
    gateway.wait_for(lambda: len(pump.versions()) == 2)
    assert not any(each["alarm"] for each in pump.run(60, FAULT))
    pump.command("rollback")
    assert pump.run(20, FAULT)[-1]["alarm"]

    pump.publish(
        LABEL, {"from": alarm["time"], "to": pump.run(1, FAULT)[0]["time"], "label": "normal"}
    )
    gateway.wait_for(lambda: len(pump.versions()) == 5)
    gateway.stop(signal.SIGKILL), gateway.start()
    assert {each["label"] for each in pump.run(40, FAULT)} == {"normal"}
    status = gateway.status("pump")
    assert (status["labels_stored"], status["learner"]["state"] != "running") == (0, True)
    assert gateway.learner() is None and "label not used: 'broken'" in gateway.log


def test_history_warms_it_up_and_a_stuck_sensor_stays_known(pump, tmp_path):
    gateway, history = pump.gateway, tmp_path / "history.csv"
    np.savetxt(history, machine(600, seed=9), "%.4f", ",", header=",".join(SENSORS), comments="")
    pump.command("train", history)
    assert pump.run(5)[0]["label"] == "normal"

    def freeze(count):
        change = np.zeros((count, 6))
        change[:, -1] = 44.5 - ROWS[pump.sent : pump.sent + count, -1]
        return pump.run(count, change)

    assert freeze(100)[-1]["how"] == {"humidity": "stuck"}
    readings = "edge/pump/home_assistant"
    gateway.stop(), gateway.start()
    assert freeze(1)[0]["suspects"] == ["humidity"] and len(pump.messages["edge/pump/alarm"]) == 1
    assert gateway.status("pump")["sensors"]["humidity"]["health"] == "stuck"
    shown = gateway.wait_for(lambda: [each for each in pump.json(readings) if each["failing"]])[-1]
    assert shown["details"].startswith("humidity is stuck, expected")
    button = pump.messages["homeassistant/button/edge_runtime_pump/label_normal/config"][0]
    assert json.loads(button)["command_topic"] == LABEL

    pump.publish("edge/pump/accept", "humidity")
    gateway.wait_for(lambda: len(pump.versions()) == 4)
    assert freeze(60)[-1]["label"] == "normal"
