"""What `discover` makes of traffic, without a broker."""

import tomllib

import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import MAX_INPUTS, SensorConfig
from edge_runtime.discovery import survey as survey_module
from edge_runtime.discovery.config_text import config_text
from edge_runtime.discovery.label_device import take_labels_from
from edge_runtime.discovery.nearest import Neighbourhood
from edge_runtime.discovery.proposal import propose
from edge_runtime.discovery.survey import Survey
from tests.support.devices import as_message, name_classes, traffic


def survey_of(messages):
    survey = Survey()
    for message in messages:
        survey.add(message)
    return survey


@pytest.fixture
def discovered(tmp_path):
    """The sensors as `run` loads them from the written config."""

    def load(messages):
        path = tmp_path / "gateway.toml"
        path.write_text(config_text(propose(survey_of(messages)), "site", {}), "utf-8")
        name_classes(path)
        return {sensor.name: sensor for sensor in load_config(path).models[0].sensors}

    return load


def test_readings_are_kept_and_housekeeping_is_not(discovered):
    sensors = discovered(traffic())
    assert {name: " ".join(sensor.availability) for name, sensor in sensors.items()} == {
        "air_energy_power": "tele/air/LWT",
        "air_power": "tele/air/LWT",
        "air_scd30_carbondioxide": "tele/air/LWT",
        "air_sds0x1_pm2_5": "tele/air/LWT",
        "desk_cover_blind": "desk/status",
        "desk_lux": "desk/status",
        "door_contact": "zigbee2mqtt/bridge/state",
        "office_north_wall_temperature": "zigbee2mqtt/office/north wall/availability "
        "zigbee2mqtt/bridge/state",
        "pi_nexus_th_173_2_humidity": "",
        "pi_nexus_th_9_1_humidity": "",
        "plug_7c31_relay_0_power": "shellies/plug-7C31/online",
    }
    on_change = {name for name, sensor in sensors.items() if sensor.on_change}
    assert on_change == {"air_power", "desk_cover_blind", "door_contact"}
    assert sensors["desk_cover_blind"].categories == ("open", "closed")
    assert sensors["pi_nexus_th_9_1_humidity"].match == {"model": "Nexus-TH", "id": 9, "channel": 1}


@pytest.mark.parametrize(
    ("wanted", "device", "expected"),
    [
        ("stat/air/POWER", "/air/", {"off": "empty", "on": "open"}),
        ("zigbee2mqtt/door:contact", "/door", {"false": "empty", "true": "open"}),
        ("plug/status/switch:0:output", "plug/status", {"true": "open"}),
        ("desk_cover_blind", "desk/", {"open": "open"}),
    ],
)
def test_a_label_device_gives_no_inputs(wanted, device, expected, tmp_path):
    plug = as_message("plug/status/switch:0", {"output": True, "apower": 9})
    proposal, classes = propose(survey_of([*traffic(), plug])), ["empty", "open"]
    others = {c.sensor.name for c in proposal.chosen if device not in c.sensor.topic}
    path = tmp_path / "gateway.toml"
    path.write_text(config_text(take_labels_from(proposal, wanted, classes), "m", {}, classes))
    (model,) = load_config(path).models
    assert {sensor.name for sensor in model.sensors} == others
    assert model.label_from.hold
    assert expected.items() <= model.label_from.sensor.map.items()


def test_a_mistyped_label_device_gets_a_suggestion():
    with pytest.raises(InputError, match="zigbee2mqtt/door:contact"):
        take_labels_from(propose(survey_of(traffic())), "zigbee2mqtt/door:contcat", [])


def test_cadence_ignores_retained_messages():
    messages = [as_message("a", "1", 0, retained=True)]
    messages += [as_message("a", "2", time) for time in (7, 37, 67)]
    assert propose(survey_of(messages)).chosen[0].signal.cadence == 30


@pytest.mark.parametrize(
    "topic",
    ["ha/sensor/wifi_plug_power/state", "room/people_count", "road/bridge/strain", "edge/a/temp"],
)
def test_a_reading_is_not_dropped_for_its_devices_name(topic, discovered):
    assert [sensor.topic for sensor in discovered([as_message(topic, "3")]).values()] == [topic]


def test_senders_are_told_from_message_numbers(discovered):
    numbered = [as_message("one", {"id": number, "t": 1}) for number in range(6)]
    shared = [as_message("two", {"id": number % 2, "t": 1}) for number in range(6)]
    matches = {name: sensor.match for name, sensor in discovered(numbered + shared).items()}
    assert matches == {"one_t": {}, "two_0_t": {"id": 0}, "two_1_t": {"id": 1}}


def test_senml_and_line_protocol(discovered):
    sensors = discovered(
        [
            as_message("s", [{"bn": "urn:dev:mac:0024:", "n": "rpm", "v": 3}]),
            as_message("i", "m,host=pi,line=a v=1\nm,host=pi,line=b v=2"),
        ]
    )
    assert [(s.format, s.field, s.match) for s in sensors.values()] == [
        ("influx", "m.v", {"line": "a"}),
        ("influx", "m.v", {"line": "b"}),
        ("senml", "urn:dev:mac:0024:rpm", {}),
    ]


def test_a_series_that_no_match_can_pick_out_is_not_proposed(discovered):
    sensors = discovered([as_message("i", "m,host=pi v=1\nm,host=pi,core=0 v=2")])
    assert [sensor.match for sensor in sensors.values()] == [{"core": "0"}]


def test_devices_text_stays_text(discovered):
    topic, key = 'Küche/"a" \\ b/温度', 'x"\n[broker]\nhost = "elsewhere"\x1b[2J\u2028'
    messages = [as_message(topic, {key: 1, f"rssi {key}": 2}), as_message("bad\ntopic", "1")]
    assert [(s.topic, s.field) for s in discovered(messages).values()] == [(topic, key)]
    text = config_text(propose(survey_of(messages)), "site", {})
    assert tomllib.loads(text)["broker"] == {}
    assert text.replace("\n", "").isprintable()


def test_names_that_collide_stay_apart(discovered):
    assert len(discovered(as_message(topic, "1") for topic in ("a b", "a/b", "a/b/2", "a-b"))) == 4


def test_a_large_broker_still_gives_a_config_that_loads(discovered, monkeypatch):
    monkeypatch.setattr(survey_module, "MAX_TOPICS", 1100)
    messages = [as_message(f"node{number}/temp", "1") for number in range(1200)]
    survey = survey_of(messages)
    assert (len(survey.topics), survey.limits_met) == (1100, {"1,100 topics"})
    assert len(discovered(messages)) == MAX_INPUTS


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"topic": "tele/Air/SENSORS"}, 'nearest topic: "tele/air/SENSOR"'),
        ({"topic": "tele/+/SENSOR", "field": "SCD30.CO2"}, 'nearest fields: "SCD30.CarbonDioxide"'),
        ({"topic": "desk/sensor/lux/state", "field": "lux"}, "remove `field`"),
        ({"topic": "rtl_433/pi/events", "field": "humidity", "match": {"id": 17}}, "id = 173"),
    ],
)
def test_hints_for_a_silent_sensor(settings, hint):
    assert hint in Neighbourhood(survey_of(traffic())).hints(SensorConfig(name="x", **settings))[0]
