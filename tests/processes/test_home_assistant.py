"""Home Assistant's view of a gateway, through a real broker."""

import json
import re

import pytest
import yaml

from edge_runtime.config.topics import is_own_output
from edge_runtime.gateway.home_assistant import worth_sending
from edge_runtime.gateway.home_assistant_entities import safe_id
from tests.support import ROOT
from tests.support.home_assistant import Home
from tests.support.office import Office, write_config
from tests.support.processes import Gateway, wait_for
from tests.support.site import NO_LEARNER, ODD_CLASSES, ODD_CONFIG, ODD_MODEL, ODD_SENSOR, ODD_TOPIC

SWITCHED_ON = "[home_assistant]\nenabled = true\n"
EXAMPLE = ROOT / "deploy/home-assistant/automations.yaml"
OFFICE_ENTITIES = 9


def test_entities_show_the_model_and_buttons_teach_it(tmp_path, broker):
    config = write_config(tmp_path, broker.port, top=SWITCHED_ON)
    with (
        Gateway(config) as gateway,
        Office(broker.port, gateway) as office,
        Home(broker.port) as home,
    ):
        entities = {name: each for (_, name), each in home.entities(OFFICE_ENTITIES).items()}
        assert home.state(entities["Confidence"]) == "None"  # which is shown as unknown
        assert home.state(entities["co2 health"]) == "waiting"
        assert home.state(entities["Sensor problem"]) == "OFF"
        assert home.state(entities["Suspects"]) == "none"
        office.teach(16)
        assert office.answers() == ["empty", "occupied"]
        frame = office.frame("occupied")
        wait_for(lambda: home.state(entities["Prediction"]) == "occupied")
        readings = entities["Confidence"]["state_topic"]
        wait_for(lambda: home.json(readings)[-1]["state"] == "occupied")
        assert 50 < int(home.state(entities["Confidence"])) <= 100
        assert home.state(entities["co2 health"]) == "ok"
        home.press(entities["Label as empty"])
        wait_for(lambda: gateway.labels("office").get(frame["id"]) == "empty")

        platforms = {each["name"]: topic.split("/")[1] for topic, each in home.configs().items()}
        ids = {
            f"{kind}.office_{name.lower().replace(' ', '_')}" for name, kind in platforms.items()
        }
        used = set(re.findall(r"\w+\.office_\w+", str(yaml.safe_load(EXAMPLE.read_text()))))
        assert used - ids == {"binary_sensor.office_wall_button"}

        assert all(map(home.is_available, entities.values()))
        gateway.stop()
        wait_for(lambda: not any(map(home.is_available, entities.values())))


def test_odd_names_stay_text_and_a_birth_brings_everything_again(tmp_path, broker):
    top = f'{NO_LEARNER}\n{SWITCHED_ON}discovery_prefix = "ha"'
    config = write_config(tmp_path, broker.port, top=top, sensors=ODD_CONFIG)
    with Gateway(config) as gateway, Home(broker.port, "ha") as home:
        entities = home.entities(OFFICE_ENTITIES + 10)
        assert len({each["unique_id"] for each in entities.values()}) == len(entities)
        for topic in home.configs():
            assert re.fullmatch(r"ha/[a-z_]+(/[a-zA-Z0-9_-]+){2}/config", topic)
            assert is_own_output(topic)
        prediction = entities[ODD_MODEL, "Prediction"]
        states = [home.render(prediction["value_template"], name) for name in ODD_CLASSES]
        assert states == prediction["options"] == [*ODD_CLASSES[:2], "none", ODD_CLASSES[3]]

        home.publish(ODD_TOPIC, "1")
        wait_for(lambda: home.messages[f"edge/{ODD_MODEL}/prediction"])
        for name in ODD_CLASSES:
            home.press(entities[ODD_MODEL, f"Label as {name}"])
            wait_for(lambda name=name: list(gateway.labels(ODD_MODEL).values()) == [name])

        home.publish(ODD_TOPIC, "null")
        home.publish(ODD_TOPIC, "garbage")
        wait_for(lambda: len(home.messages[f"edge/{ODD_MODEL}/prediction"]) == 3)
        home.messages.clear()
        home.publish("ha/status", "online")
        assert home.entities(len(entities)) == entities
        assert home.state(entities[ODD_MODEL, f"{ODD_SENSOR} health"]) == "rejected"
        problem = entities[ODD_MODEL, "Sensor problem"]
        assert home.state(problem) == "ON"
        readings = home.last(problem["json_attributes_topic"])
        attributes = home.render(problem["json_attributes_template"], readings)
        assert json.loads(attributes) == {"sensors": [ODD_SENSOR]}


def test_removed_classes_and_sensors_are_withdrawn_and_nothing_else(tmp_path, broker):
    top, door = f"{NO_LEARNER}\n{SWITCHED_ON}", 'door = { topic = "door" }'
    foreign = "homeassistant/sensor/kitchen/lamp/config"
    config = write_config(tmp_path, broker.port, top=top, sensors=door, classes=("empty", "busy"))
    with Home(broker.port) as home:
        with Gateway(config):
            before = home.entities(OFFICE_ENTITIES + 1)
        listed = "edge/office/home_assistant_entities"
        home.publish(listed, [*home.json(listed)[-1], foreign, "#"], retain=True)
        with Gateway(write_config(tmp_path, broker.port, top=top)):
            wait_for(lambda: "Label as occupied" in str(home.configs()))
            after = home.entities(OFFICE_ENTITIES)
        assert before.keys() - after.keys() == {
            ("office", "Label as busy"),
            ("office", "door health"),
        }
        assert (
            after["office", "Prediction"]["unique_id"]
            == before["office", "Prediction"]["unique_id"]
        )
        assert foreign not in home.messages


def test_names_that_look_alike_get_different_ids():
    names = ["a b", "a_b", "a.b", "a-b", "温度", "湿度", "x" * 50, "x" * 51, safe_id("a b")]
    assert len(set(map(safe_id, names))) == len(names)


@pytest.mark.parametrize(
    ("change", "seconds", "sent"),
    [
        ({}, 1e6, False),
        ({"confidence": 84}, 1e6, False),
        ({"confidence": 60}, 59, False),
        ({"confidence": 60}, 60, True),
        ({"confidence": None}, 10, True),
        ({"health_co2": "stale"}, 9, False),
        ({"health_co2": "stale"}, 10, True),
        ({"state": "empty"}, 0, True),
    ],
)
def test_the_recorder_is_spared_small_and_frequent_changes(change, seconds, sent):
    before = {"state": "occupied", "confidence": 80, "failing": [], "health_co2": "ok"}
    assert worth_sending(before | change, before, seconds) is sent
