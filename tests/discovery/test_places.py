import pytest

from edge_runtime.config.load import load_config
from edge_runtime.discovery.config_text import config_text
from edge_runtime.discovery.label_device import take_labels_from
from edge_runtime.discovery.places import find_places
from edge_runtime.discovery.proposal import propose
from edge_runtime.discovery.survey import Survey
from tests.support.devices import as_message, traffic

ROOMS = ["kitchen", "living_room", "room 2", "room 10"]
AIR = {"co2": 500, "temperature": 21.5, "linkquality": 80}


def proposal_of(messages):
    survey = Survey()
    for time in range(3):
        for topic, payload in messages:
            survey.add(as_message(topic, payload, time))
    return propose(survey)


def written(tmp_path, places):
    text = config_text(places.proposal, "site", {}, ["off", "on"], places=places)
    (path := tmp_path / "gateway.toml").write_text(text)
    return load_config(path).models[0]


@pytest.mark.parametrize(
    "devices",
    [
        [("zigbee2mqtt/{}_air", AIR), ("zigbee2mqtt/{}_motion", {"occupancy": True})],
        [("zigbee2mqtt/{} air", AIR)],
        [("home/{}/co2", "500"), ("home/{}/temperature", "21.5"), ("home/{}/light", "3")],
        [("co2/{}", "500"), ("humidity/{}", "40")],
        [("{}/sensor/{}_co2/state", "500"), ("{}/sensor/{}_noise/state", "33")],
    ],
)
def test_each_room_reads_its_own_devices(tmp_path, devices):
    heard = {room: [(t.replace("{}", room), payload) for t, payload in devices] for room in ROOMS}
    messages = [each for own in heard.values() for each in own]
    model = written(tmp_path, find_places(proposal_of([*messages, ("weather/wind", "3")])))
    assert [each.place for each in model.places] == ROOMS
    for place in model.places:
        topics = {topic for topic, _ in heard[place.place]}
        assert {sensor.topic for sensor in place.sensors} == {*topics, "weather/wind"}
    assert not any("kitchen" in sensor.name or "link" in sensor.name for sensor in model.sensors)


def test_floors_become_a_level_of_the_name(tmp_path):
    rooms = [f"floor{floor}/{room}" for floor in (1, 2) for room in ("kitchen", f"r{floor}01")]
    messages = [(f"site/{room}/{quantity}", "40") for room in rooms for quantity in ("co2", "lux")]
    model = written(tmp_path, find_places(proposal_of(messages)))
    assert [each.place for each in model.places] == rooms
    assert [each.topic for each in model.places[2].sensors] == [t for t, _ in messages[4:6]]


def test_rooms_on_one_topic_are_told_apart_by_match(tmp_path):
    messages = [("sensors", {"device_id": room, **AIR}) for room in ROOMS]
    model = written(tmp_path, find_places(proposal_of(messages)))
    assert [each.sensors[0].match for each in model.places] == [{"device_id": r} for r in ROOMS]


def test_rooms_in_one_message_are_told_apart_by_field(tmp_path):
    model = written(tmp_path, find_places(proposal_of([("plc", dict.fromkeys(ROOMS, AIR))])))
    assert [each.sensors[0].field for each in model.places] == [f"{room}.co2" for room in ROOMS]


def test_a_room_may_lack_a_device_and_two_may_give_the_labels(tmp_path):
    rooms = [f"r{at}" for at in range(1, 301)]  # more readings than one model could have
    messages = [(f"z/{room}_air", AIR | {"humidity": 40, "voc": 3}) for room in rooms]
    messages += [(f"z/{room}_door", {"contact": True}) for room in rooms[1:]]
    messages += [(f"z/{room}_radar", {"presence": True, "distance": 2}) for room in rooms[1:3]]
    proposal = take_labels_from(proposal_of(messages), "z/r2_radar:presence", [])
    model = written(tmp_path, find_places(proposal))
    assert [each.place for each in model.places] == rooms
    assert model.spec.sensors[-1:] == ("z_door_contact",) and len(model.sensors) == 5
    assert [each.without for each in model.places[:2]] == [{"z_door_contact"}, set()]
    devices = [each.label_from.sensor.topic for each in model.places if each.label_from]
    assert devices == ["z/r2_radar", "z/r3_radar"]


def test_one_place_with_several_of_a_kind_stays_one_place():
    survey = Survey()
    for message in traffic():
        survey.add(message)
    assert find_places(propose(survey)) is None
    assert find_places(proposal_of([(f"oven/probe{at}", "180") for at in range(8)])) is None
    two = proposal_of([(f"zigbee2mqtt/{name}", AIR) for name in ("desk", "sofa")])
    assert find_places(two) is None
    assert find_places(two, ["desk", "sofa", "sofer"]).names == ["desk", "sofa"]
