"""SIGHUP reloads the config, and a bad one harms nothing."""

import json
import signal

from edge_runtime.cli.main import main
from edge_runtime.harness.broker import free_port
from tests.support.office import LABEL, NO_LEARNER, PREDICTION, Office, write_config
from tests.support.processes import Gateway
from tests.support.site import Site
from tests.support.state import Box

DOOR = 'door = { topic = "door", on_change = true }'
HALL = '[models.hall]\nclasses = ["a", "b"]\nevery = "50ms"\nsensors.x = { topic = "x" }'


def reload(gateway, *edits, expect="was reloaded"):
    text = gateway.config.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    gateway.config.write_text(text)
    before = gateway.log.count(expect)
    gateway.process.send_signal(signal.SIGHUP)
    gateway.wait_for(lambda: gateway.log.count(expect) > before)


def test_models_change_while_connections_and_readings_stay(tmp_path, broker):
    config = write_config(tmp_path, broker.port, sensors=DOOR)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.publish("door", "1")
        office.teach(20)
        earlier = office.frame("empty")
        config.write_text(config.read_text() + "# a comment changes nothing\n")
        assert not gateway.status()["config_differs"]
        config.write_text(config.read_text() + f'noise = {{ topic = "noise" }}\n{HALL}')
        assert gateway.status()["config_differs"]

        reload(gateway, ("co2 =", "air ="))
        assert not gateway.status()["config_differs"]
        office.publish("noise", "30")
        served = office.next_prediction(lambda: office.publish("office/light", "40"))
        assert (served["label"], served["missing"]) == ("empty", [])
        gateway.wait_for(lambda: office.messages["edge/hall/prediction"])
        office.label(earlier, "empty")
        office.wait_for_status(labels_learned=21, problems=[])

        reload(gateway, (HALL, ""))
        gateway.wait_for(lambda: office.messages["edge/hall/state"] == [b"unknown"])
        assert list(gateway.status()["models"]) == ["office"]
        assert office.messages[f"edge/{gateway.status()['gateway']}/availability"] == [b"online"]
        assert office.answers() == ["empty", "occupied"]


def test_a_renamed_class_gives_no_answer_until_the_config_says_what_it_was(tmp_path, broker):
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        version = office.teach(20)["model_version"]
        reload(gateway, ('"occupied"', '"in use"'))
        served = office.frame("occupied")
        assert served["label"] is None
        assert 'renamed = { "occupied" = "in use" }' in served["reason"]
        office.label(served, "in use")
        status = office.wait_for_status(labels_stored=21, state="unknown", model_version=version)
        assert served["reason"] in status["problems"][0]

        reload(gateway, ("trigger =", 'renamed = { occupied = "in use" }\ntrigger ='))
        assert office.answers() == ["empty", "in use"]
        office.wait_for_status(labels_learned=21, problems=[])
        reload(gateway, ('"in use"', '"taken"'), ("occupied =", '"in use" ='))
        gateway.wait_for(lambda: office.messages["edge/office/state"][-1] == b"taken")
        office.publish(LABEL, "taken")  # the newest frame is from before the reload
        office.wait_for_status(labels_learned=22)
        reload(gateway, ('renamed = { "in use" = "taken" }', ""))
        assert office.answers() == ["empty", "taken"]


def test_a_bad_config_leaves_the_old_one_running_and_commands_work(
    tmp_path, broker, shared, capsys
):
    Box(tmp_path).start_taught(shared, 20).teach(4)
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        good = config.read_text()
        for mistake, words in [
            (("trigger", "triger"), "Did you mean 'trigger'?"),
            (("classes =", "classes"), "not valid TOML"),
            (("[broker]", '[broker]\nca_file = "absent"'), "cannot load ca_file"),
        ]:
            config.write_text(good)
            reload(gateway, mistake, expect="was not reloaded")
            assert office.answers() == ["empty", "occupied"]
            assert main(["status", str(config), "--json"]) == 0
            status = json.loads(capsys.readouterr().out)
            assert status["config_differs"]
            assert words in status["models"]["office"]["problems"][0]
        config.write_text(good.replace("classes =", "classes"))
        assert main(["rollback", str(config)]) == 0
        assert office.frame("empty")["model_version"] > status["models"]["office"]["model_version"]
        config.write_text(good)
        reload(gateway)
        office.wait_for_status(problems=[])
    config.write_text(good.replace("classes =", "classes"))
    assert main(["status", str(config)]) == 0
    assert "24 stored, 24 learned" in capsys.readouterr().out
    config.write_text(f'statedir = "elsewhere"\n{good}')
    assert main(["rollback", str(config)]) == 2


def test_other_settings_change_too_unless_the_new_port_is_taken(tmp_path, mosquitto):
    config, page = write_config(tmp_path, mosquitto.port, top=NO_LEARNER), free_port()
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        site, earlier = Site(page, gateway, office), office.frame("empty")
        reload(gateway, ("[learner]", f"[page]\nport = {page}\n[learner]"))
        gateway.wait_for(lambda: gateway.log.count("is ready") == 2)
        assert site.label({"id": earlier["id"], "label": "empty"})[0] == 200
        reload(gateway, (f"port = {page}", f"port = {mosquitto.port}"), expect="port is in use")
        gateway.wait_for(lambda: gateway.log.count("is ready") == 3)
        assert site.json("/api/status")["labels_stored"] == 1
        office.frame("empty")
        assert len(office.messages[PREDICTION]) == 2
        assert gateway.stop() == 0
    assert "Traceback" not in gateway.log
