"""A number is estimated behind a real broker, with a real learner."""

import json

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
task = "estimate"
unit = "kW"
range = [0, 1000]
trigger = ["flow"]
label_from = {{ topic = "lab/power", missing_values = [-200] }}
[models.pump.sensors]
"""
ROWS = machine(400)
TRUTH = ROWS[:, 0] * 2 + 5
PREDICTION, LABEL = "edge/pump/prediction", "edge/pump/label"


def test_references_in_every_form_teach_it_and_a_wild_one_can_be_withdrawn(
    tmp_path, broker, capsys
):
    line = '{0} = {{ topic = "plant/pump", field = "{0}" }}\n'
    text = CONFIG.format(port=broker.port) + "".join(map(line.format, SENSORS))
    (config := tmp_path / "gateway.toml").write_text(text)
    rows = iter(range(len(ROWS)))

    def frame():
        at, seen = next(rows), len(client.messages[PREDICTION])
        client.publish("plant/pump", dict(zip(SENSORS, ROWS[at].tolist(), strict=True)))
        return gateway.wait_for(lambda: client.json(PREDICTION, seen))[0] | {
            "truth": float(TRUTH[at])
        }

    def wait_for_labels(count):
        def reached():
            status = gateway.status("pump")
            return status["labels_learned"] == status["labels_stored"] == count and status

        return gateway.wait_for(reached)

    with Client(broker.port, "edge/#", "homeassistant/#") as client, Gateway(config) as gateway:
        first = frame()
        assert first["value"] is None and "send a number" in first["reason"]
        for payload in ("high", "-3", f"{first['truth']} kW"):
            client.publish(LABEL, payload)
        refused = wait_for_labels(1)["labels_refused"]
        assert refused == {"not_a_number": 1, "out_of_range": 1}
        for form in ("id", "time", "range") * 10:
            served = frame()
            names = (
                {"from": served["time"], "to": served["time"]}
                if form == "range"
                else {form: served[form]}
            )
            client.publish(LABEL, {**names, "label": served["truth"]})
        for at in range(31, 61):
            client.publish("lab/power", str(TRUTH[at]) if at % 10 else "-200")
            frame()
        assert wait_for_labels(58)["quality"]["error"] < 5

        wild = frame()
        client.publish(LABEL, {"id": wild["id"], "label": 999})
        wait_for_labels(59)
        times = [str(wild["time"] + slack) for slack in (-1e-4, 1e-4)]
        assert main(["rollback", str(config), "--withdraw", *times]) == 0
        wait_for_labels(58)
        gateway.stop(), gateway.start()
        states = len(client.messages["edge/pump/state"])
        later = [frame() for _ in range(100)]
        assert sum(each["low"] <= each["truth"] <= each["high"] for each in later) >= 80
        assert max(abs(each["value"] - each["truth"]) for each in later) < 8
        assert 0 < len(client.messages["edge/pump/state"]) - states < 40
        assert float(client.messages["edge/pump/state"][-1]) == pytest.approx(
            later[-1]["truth"], abs=15
        )
        assert not client.messages["edge/pump/event"]
        entity = client.messages["homeassistant/sensor/edge_runtime_pump/value/config"][0]
        assert json.loads(entity)["unit_of_measurement"] == "kW"

        capsys.readouterr()
        assert main(["explain", str(config), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["influence"].keys() == set(SENSORS)
        assert main(["status", str(config)]) == 0 and "off by" in capsys.readouterr().out

        gateway.stop()
        own_keys = text[text.index("task = ") : text.index("[models.pump.sensors]")]
        config.write_text(text.replace(own_keys, 'classes = ["a", "b"]\ntrigger = ["flow"]\n'))
        gateway.start()
        assert "send a label" in frame()["reason"]
