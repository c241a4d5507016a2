"""The main job, end to end: a real broker, a gateway process and its learner."""

import json
import os
import signal
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from edge_runtime.cli.main import main
from tests.support.office import LABEL, NO_LEARNER, Office, write_config
from tests.support.processes import Client, Gateway, wait_for


def test_it_learns_from_nothing_and_resumes_after_a_restart(tmp_path, broker, capsys):
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        first = office.frame("empty")
        assert (first["label"], first["model_version"], first["missing"]) == (None, 0, [])
        assert "label" in first["reason"]
        version = office.teach()["model_version"]
        assert office.answers() == ["empty", "occupied"]
        last = office.frame("occupied")
        assert sum(last["probabilities"].values()) == pytest.approx(1, abs=1e-4)
        assert last["model_version"] == version
        assert "libtorch" not in Path(f"/proc/{gateway.process.pid}/maps").read_text()
        learner = gateway.learner()
        assert "libtorch" in Path(f"/proc/{learner.pid}/maps").read_text()
        assert learner.nice() == 19
        assert learner.environ()["ORT_DISABLE_TELEMETRY"] == "1"
        assert office.messages["edge/office/state"][-1] == b"occupied"

        assert main(["explain", str(config), "--json"]) == 0
        explained = json.loads(capsys.readouterr().out)
        assert (explained["id"], explained["label"]) == (last["id"], "occupied")
        assert explained["influence"].keys() == {"co2", "light"}

        assert gateway.stop() == 0
        assert not learner.is_running()
        stopped = gateway.status()
        assert not stopped["running"]
        assert stopped["models"]["office"]["labels_learned"] == 40
        assert stopped["models"]["office"]["state"] == "occupied"

        events = len(office.messages["edge/office/event"])
        gateway.start()
        again, *_ = [office.frame("occupied") for _ in range(5)]
        assert (again["label"], again["model_version"]) == ("occupied", version)
        assert again["id"] > last["id"]
        assert gateway.learner() is None
        for _ in range(8):
            office.frame("empty")
        assert office.messages["edge/office/event"][events:] == [b"empty"]
        assert main(["status", str(config)]) == 0
        assert "40 stored, 40 learned" in capsys.readouterr().out
    assert "Traceback" not in gateway.log


def test_labels_in_all_four_forms_and_those_that_cannot_be_used(tmp_path, broker):
    config = write_config(tmp_path, broker.port, top=NO_LEARNER)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        served = [office.frame("empty") for _ in range(8)]
        office.publish(LABEL, " Occupied\n")
        office.label(served[0], "empty")
        office.label(served[0], "empty")
        office.publish(LABEL, {"time": served[1]["time"], "label": "empty"})
        iso = [datetime.fromtimestamp(each["time"], UTC).isoformat() for each in served]
        office.publish(LABEL, {"from": iso[3], "to": iso[5], "label": "empty"})
        office.label(served[4], "occupied")
        office.publish(LABEL, "ocupied")
        office.publish(LABEL, {"frame": 3, "label": "empty"})
        office.publish(LABEL, {"id": served[-1]["id"] + 1000, "label": "empty"})
        office.publish(LABEL, {"time": "2001-01-01T00:00:00Z", "label": "empty"})
        refused = {"unknown_class": 1, "malformed": 1, "no_frame": 1, "too_old": 1}
        office.wait_for_status(labels_stored=6, labels_refused=refused)
        assert "Did you mean 'occupied'?" in gateway.log
    expected = {0: "empty", 1: "empty", 3: "empty", 4: "occupied", 5: "empty", 7: "occupied"}
    assert gateway.labels("office") == {served[at]["id"]: name for at, name in expected.items()}


def test_timers_masks_bad_payloads_and_several_models(tmp_path, broker):
    sensors = """probe = { topic = "cellar/probe", max_age = "300ms", missing_values = [-127] }
    old = { topic = "cellar/old" }
    door = { topic = "cellar/door", on_change = true, availability = "cellar/status" }
    [models.cellar]
    classes = ["dry", "wet"]
    every = "50ms"
    sensors.probe = { topic = "cellar/probe", max_age = "1h" }
    """
    config = write_config(tmp_path, broker.port, 'every = "50ms"', NO_LEARNER, sensors)
    with Client(broker.port) as early:
        early.publish("cellar/old", "5", retain=True)
        early.publish("cellar/door", "ON", retain=True)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:

        def wait_for_missing(*names):
            gateway.wait_for(lambda: office.next_prediction()["missing"] == list(names))

        office.send_readings("empty")
        wait_for_missing("probe", "old")
        office.publish("cellar/probe", "12.5")
        wait_for_missing("old")
        wait_for_missing("probe", "old")
        assert office.json("edge/cellar/prediction")[-1]["missing"] == []
        office.publish("office/light", b"\xff\xfe garbage")
        office.publish("office/air", '{"SCD30": {"CO2": null}}')
        office.publish("cellar/status", "offline")
        wait_for_missing("co2", "probe", "old", "door")
        health = {
            name: each["health"] for name, each in gateway.status("office")["sensors"].items()
        }
        assert health == {
            "co2": "missing",
            "light": "rejected",
            "probe": "stale",
            "old": "retained",
            "door": "offline",
        }
        gateway.wait_for(
            lambda: any(
                s["sensors"]["light"]["rejected"] for s in office.json("edge/office/status")
            )
        )
        availability = f"edge/{gateway.status()['gateway']}/availability"
        assert office.messages[availability][-1] == b"online"
        gateway.stop(signal.SIGKILL)
        wait_for(lambda: office.messages[availability][-1] == b"offline")


def test_predictions_go_on_while_the_learner_is_killed_hangs_and_rests(tmp_path, broker):
    config = write_config(tmp_path, broker.port, top='[learner]\ntimeout = "8s"\nidle_exit = "3s"')
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.teach(16)
        gateway.learner().kill()
        assert office.answers() == ["empty", "occupied"]
        status = office.teach(4)
        assert "SIGKILL" in status["learner"]["last_failure"]

        gateway.learner().suspend()
        office.teach(4, learned=False)
        assert office.answers() == ["empty", "occupied"]
        status = office.wait_for_status(labels_learned=24)
        assert "hung" in status["learner"]["last_failure"]
        assert status["problems"] == []

        gateway.wait_for(lambda: gateway.learner() is None)
        failures = office.teach(1)["learner"]["failures"]
        assert failures == status["learner"]["failures"]

        learner = gateway.learner()
        learner.suspend()
        gateway.stop(signal.SIGKILL)
        wait_for(lambda: not learner.is_running() or learner.status() == psutil.STATUS_ZOMBIE)


def test_an_illegal_instruction_in_torch_is_named(tmp_path, broker):
    (tmp_path / "torch.py").write_text("import signal\nsignal.raise_signal(signal.SIGILL)")
    config = write_config(tmp_path, broker.port)
    environment = {"PYTHONPATH": os.fspath(tmp_path)}
    with Gateway(config, environment) as gateway, Office(broker.port, gateway) as office:
        office.teach(2, learned=False)
        status = office.wait_for_status(lambda status: status["learner"]["failures"] >= 2)
        assert "SIGILL" in status["problems"][0]
        assert "2.9.1" in status["problems"][0]
        assert office.frame("empty")["missing"] == []


def test_a_device_gives_labels_until_it_goes_offline(tmp_path, broker):
    model = """trigger = ["light"]
    [models.office.label_from]
    topic = "radar"
    field = "presence"
    map = { true = "occupied", false = "empty" }
    hold = true
    availability = "radar/availability"
    """
    config = write_config(tmp_path, broker.port, model, NO_LEARNER)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.frame("empty")
        expected = {}
        for name in ("occupied", "empty"):
            office.publish("radar", {"presence": name == "occupied", "distance": 3})
            expected |= {office.frame(name)["id"]: name for _ in range(3)}
        office.publish("radar/availability", {"state": "offline"})
        office.frame("empty")
    assert gateway.labels("office") == expected


@pytest.mark.parametrize("preset", ["edge", "paper"])
def test_hapnet_pu_takes_a_list_topic_and_named_sensors(tmp_path, broker, preset):
    kind = f'model = "hapnet-pu"\npreset = "{preset}"\n'
    lists = f"""[models.peaks]
    {kind}classes = ["low", "high"]
    trigger = ["found"]
    sensors.found = {{ topic = "peaks", list = true, max_length = 6 }}
    """
    config = write_config(tmp_path, broker.port, f'{kind}trigger = ["light"]', sensors=lists)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:

        def predict(values):
            seen = len(office.messages["edge/peaks/prediction"])
            office.publish("peaks", values)
            return gateway.wait_for(lambda: office.json("edge/peaks/prediction")[seen:])[0]

        for step in range(12):
            label = "high" if step % 2 else "low"
            served = predict([step % 2 * 5.0 + step / 50] * (1 + step % 5))
            office.publish("edge/peaks/label", {"id": served["id"], "label": label})
        office.teach(12)
        gateway.wait_for(lambda: gateway.status("peaks")["labels_learned"] == 12)
        for values in ([], [5.1], [5.0] * 6):
            served = predict(values)
            assert sum(served["probabilities"].values()) == pytest.approx(1, abs=1e-4)
        assert predict([5.1, 5.1])["probabilities"] != predict([0.1])["probabilities"]
        office.publish("office/air", {"SCD30": {"CO2": None}})
        served = office.next_prediction(lambda: office.publish("office/light", "400"))
        assert served["missing"] == ["co2"]
        assert served["label"] is not None
