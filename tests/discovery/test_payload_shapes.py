"""Whatever the shape of a payload, the config that `discover` writes keeps each series apart."""

import json
from dataclasses import replace

import pytest

from edge_runtime.config.load import load_config
from edge_runtime.config.records import Gap
from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.config_text import config_text
from edge_runtime.discovery.nearest import Neighbourhood
from edge_runtime.discovery.proposal import propose
from edge_runtime.harness.faults import Message
from edge_runtime.harness.live.encoder import PayloadEncoder
from edge_runtime.sensing.decoder import decoder_for
from tests.discovery.test_discovery import survey_of
from tests.support.devices import as_message


def items(key, *names):
    values = {"dust": 7, "temp": 21.5}
    return [{key: name, "value": values[name]} for name in names]


DUST_DROPS_OUT = [[7], [21.5, 21.5]]
# The payloads of one topic, and the series that they hold.
SHAPES = {
    "items by type": (
        [{"values": items("type", "dust", "temp")}, {"values": items("type", "temp")}],
        DUST_DROPS_OUT,
    ),
    "by any word": ([items("what", "dust", "temp"), items("what", "temp")], DUST_DROPS_OUT),
    "pairs": ([[["dust", 7], ["temp", 21.5]], [["temp", 21.5]]], DUST_DROPS_OUT),
    "by two keys": (
        [
            [{"ch": 1, "type": "t, in", "v": 7}, {"ch": 2, "type": "t, in", "v": 21.5}],
            [{"ch": 2, "type": "t, in", "v": 21.5}],
        ],
        DUST_DROPS_OUT,
    ),
    "by an inner key": (
        [
            [{"probe": {"id": "a"}, "t": 7}, {"probe": {"id": "b"}, "t": 21.5}],
            [{"probe": {"id": "b"}, "t": 21.5}],
        ],
        DUST_DROPS_OUT,
    ),
    "slots by id": (
        [
            {"sensor1": {"id": "28-A", "temp": 60}, "sensor2": {"id": "28-B", "temp": 20}},
            {"sensor1": {"id": "28-B", "temp": 20}},
        ],
        [[20, 20], [60]],
    ),
    "slots with plain names": (
        [
            {"first": {"rom": "B", "t": 20}},
            {"first": {"rom": "A", "t": 60}, "second": {"rom": "B", "t": 20}},
        ],
        [[20, 20], [60]],
    ),
    "an id that is a state": (
        [{"mode": {"id": "eco", "target": 18}}, {"mode": {"id": "warm", "target": 21}}],
        [[18, 21]],
    ),
    "ids of readings": (
        [{"r": [{"id": 100 + at, "type": "t", "value": at}]} for at in range(4)],
        [[0, 1, 2, 3]],
    ),
    "idx": ([{"idx": 11, "svalue": "21.5"}, {"idx": 12, "svalue": "900"}], [[21.5], [900]]),
    "any key that takes turns": (
        [{"from": 1234 + n % 2, "payload": {"t": (21.5, 700)[n % 2]}} for n in range(8)],
        [[21.5] * 4, [700] * 4],
    ),
    "turns under a known sender": (
        [{"node": 1, "child": n % 3, "value": 10 ** (n % 3)} for n in range(9)],
        [[1] * 3, [10] * 3, [100] * 3],
    ),
    "a whole number that jitters": (
        [{"rh": 40 + n % 2, "dew": (10, 10.25)[n % 2]} for n in range(8)],
        [[10, 10.25] * 4, [40, 41] * 4],
    ),
    "idx that counts": ([{"idx": at, "t": 1} for at in range(8)], [[1] * 8]),
    "room": ([{"room": "hall", "t": 20}, {"room": "shed", "t": 3}], [[3], [20]]),
    "kind": ([{"type": "t", "value": 20}, {"type": "rh", "value": 48}], [[20], [48]]),
    "inner sender": ([{"device": {"id": x}, "t": t} for x, t in ("a1", "b2")], [[1], [2]]),
    "second key": ([{"mac": "m", "sensor": x, "t": t} for x, t in ("a1", "b2")], [[1], [2]]),
    "parts": ([{"svalue": "21.5;48;0"}], [[0], [21.5], [48]]),
    "bare parts": (["21.5,48.0,1013"], [[21.5], [48], [1013]]),
    "decimal commas": (["21,5;48,2"], [[21.5], [48.2]]),
    "parts that pass for a number": (["21.5,48", "22,49"], [[21.5, 22], [48, 49]]),
    "named parts": (["t=21.5 h=48", "h=49"], [[21.5], [48, 49]]),
    "a sender's parts": (["hall,20", "shed,3"], [[3], [20]]),
    "JSON in a string": ([{"message": '{"temperature":21.5}'}], [[21.5]]),
    "JSON encoded twice": ([json.dumps('{"temperature":21.5}')], [[21.5]]),
    "no parts": ([{"t": "2,5", "on": "4 March 2025", "at": "12:30", "ip": "10.0.0.1"}], [[2.5]]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_series_gets_one_sensor(shape, tmp_path):
    payloads, expected = SHAPES[shape]
    messages = [as_message("hub", payload, at) for at, payload in enumerate(payloads)]
    path = tmp_path / "gateway.toml"
    path.write_text(config_text(propose(survey_of(messages)), "m", {}, task="watch"), "utf-8")
    sensors = load_config(path).models[0].sensors
    decode = decoder_for(sensors)
    by_sensor = zip(*(decode(message.payload) for message in messages), strict=True)
    assert sorted([r for r in each if r is not Gap.NO_UPDATE] for each in by_sensor) == expected

    sent = PayloadEncoder(sensors).encode(Message(s.name, at) for at, s in enumerate(sensors))
    read_back = [r for _, payload in sent for r in decode(payload) if r is not Gap.NO_UPDATE]
    assert sorted(read_back) == list(range(len(sensors)))


def test_parallel_lists_are_left_out_and_warned_of():
    payload = {"names": ["dust", "temp"], "values": [7, 21.5], "rgb": [1, 2, 3]}
    survey = survey_of([as_message("hub", payload)])
    assert [c.sensor.field for c in propose(survey).chosen] == ["rgb.0", "rgb.1", "rgb.2"]
    sensor = SensorConfig(name="x", topic="hub", field="values[0]")
    (warning,) = Neighbourhood(survey).warnings(sensor)
    assert 'match = { "names.0" = NAME }' in warning
    (read,) = decoder_for([replace(sensor, match={"names.0": "dust"})])(
        b'{"names": ["temp"], "values": [21.5]}'
    )
    assert read is Gap.NO_UPDATE


def test_the_nearest_timestamp_is_offered_as_time_field():
    payload = {"ts": 1.8e12, "a": 1, "v": [{"id": "x", "v": 2, "t": "2027-01-04T10:00:00Z"}]}
    proposal = propose(survey_of([as_message("hub", payload)]))
    assert [c.time_field for c in proposal.chosen] == ["ts", "v[id=x].t"]
    assert 'time_field = "ts"' in config_text(proposal, "site", {})


def test_check_warns_of_a_field_that_goes_by_position():
    nearby = Neighbourhood(survey_of([as_message("hub", {"v": items("type", "dust", "temp")})]))
    (warning,) = nearby.warnings(SensorConfig(name="x", topic="hub", field="v[0].value"))
    assert 'field = "v[type=dust].value"' in warning
