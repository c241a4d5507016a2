import io
import json

import pytest

from edge_runtime.cli.main import main
from edge_runtime.config.records import Gap, Rejected, Stamped
from edge_runtime.config.settings import FORMATS, SensorConfig
from edge_runtime.sensing.decoder import decoder_for, read_availability, read_text
from edge_runtime.sensing.documents import MAX_DEPTH, MAX_PAYLOAD, MAX_SPARKPLUG_PAYLOAD, TOO_DEEP
from tests.support import DATA

# Invented values in real devices' shapes. The expectations are model-labelled.
CASES = (DATA / "payload_cases.jsonl").read_text("utf-8").splitlines()
MISSING, NO_UPDATE, REJECTED = Gap.MISSING, Gap.NO_UPDATE, "rejected"


def decode(payload, **settings):
    payload = payload.encode() if isinstance(payload, str) else payload
    (reading,) = decoder_for([SensorConfig(name="x", **settings)])(payload)
    return reading


def outcome(payload, **settings):
    reading = decode(payload, **settings)
    return REJECTED if isinstance(reading, Rejected) else reading


@pytest.fixture
def command(monkeypatch, capsys):
    def run(payload, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(payload)))
        assert main(["decode", *options]) == 0
        return capsys.readouterr().out.removesuffix("\n")

    return run


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda case: case["id"])
def test_device_payloads_through_the_command(case, command):
    options = ["--format", case.get("format", "auto")]
    options += ["--field", case["field"]] if case["field"] else []
    for value in case.get("missing_values", []):
        options += ["--missing-value", str(value)]
    payload = case["payload"].encode() if "payload" in case else bytes.fromhex(case["payload_hex"])
    printed = command(payload, *options)
    if isinstance(case["expect"], str):
        assert printed.partition(":")[0] == case["expect"]
    else:
        assert float(printed) == case["expect"]


def test_command_shows_the_other_outcomes(command):
    assert command(b'{"a": 1}', "--field", "b") == "no update"
    assert command(b'{"id": 4, "a": 1}', "--field", "a", "--match", "id=5") == "no update"
    assert command(b"OPEN", "--map", "open=ajar") == "ajar"
    assert command(b"[1, null, 2.5]", "--max-length", "4") == "[1, 2.5]"
    assert "\x1b" not in command(b"\x1b[2J")


BARE = {
    **{"+5": 5, ".5": 0.5, "1e3": 1000, "007": 7, "\ufeff4.5\r\n": 4.5, "'3'": 3, "\u22124": -4},
    **{"45%": 45, "3.3V": 3.3, "12 µg/m³": 12, "1013 hPa": 1013, "5 m/s2": 5, "-71 dBm": -71},
    **{"0,450": 0.45, "1234,567": 1234.567, "1,234.5": 1234.5, "1.234,5 kWh": 1234.5, "9 N": 9},
    **{"On": 1, "FALSE": 0, '"off"': 0, "": MISSING, "-nan": MISSING, "NULL": MISSING},
    **dict.fromkeys(["1_000", "0x1F", "12:30", "2025-03-04", "1.2.3", "10.0.0.100"], REJECTED),
    **dict.fromkeys(["3 March", "5k", "12abc", "128N", "1 2", "255,128,100", "1e"], REJECTED),
    **dict.fromkeys(["inf", "1e39", "-1e999", "9" * 5000, "open", "٣", "21.5,45.2"], REJECTED),
}


@pytest.mark.parametrize(("text", "expected"), BARE.items(), ids=lambda value: str(value)[:12])
def test_text_means_the_same_bare_in_json_and_in_a_file(text, expected):
    assert outcome(text) == expected
    assert outcome(json.dumps({"a": text}), field="a") == expected
    cell = read_text(text, SensorConfig(name="x", field="ignored"))
    assert (REJECTED if isinstance(cell, Rejected) else cell) == expected


@pytest.mark.parametrize(
    ("payload", "field", "expected"),
    [
        ('{"a": {"x": 1}, "a.b": {"c.d": 2}}', "a.b.c.d", 2),
        ('{"a": null, "a.b": 2}', "a.b", 2),
        ('{"a": null}', "a.b", MISSING),
        ('{"a": 1}', "a.b", NO_UPDATE),
        ('{"a": [{"v": 1}, {"v": 2}]}', "a.-1.v", 2),
        ('{"a": [{"v": 1}, {"v": 2}]}', "a[1].v", 2),
        ('{"a[1]": 3}', "a[1]", 3),
        ('{"a": [1]}', "a.1", NO_UPDATE),
        ("[4, 5]", "1", 5),
        ('{"a": NaN, "b": -Infinity, "c": 1e999, "d": 2}', "d", 2),
        ('{"a": inf, "d": 2}', "a", REJECTED),
        ('{"nan": 1, "x": nan}', "nan", 1),
        (' \ufeff{"a": 1}\0', "a", 1),
        (b'{"unit": "\xb0C", "a": 1}', "a", 1),
        ("unavailable", "a", MISSING),
        ("21.5", "a", REJECTED),
        ('{"a": [{"k": "x", "v": 1}, {"k": "y", "v": 2}]}', "a[k=y].v", 2),
        ('{"a": [{"k": "y", "v": 2}]}', "a[k=x].v", NO_UPDATE),
        ('{"a": [{"k": "y", "v": 1}, {"k": "y", "v": 2}]}', "a[k=y].v", REJECTED),
        ('{"a": {"k": "y", "v": 2}}', "a[k=y].v", 2),
        ('{"a": null}', "a[k=y].v", MISSING),
        ('{"s1": {"id": 7, "v": [{"k": "a.b]", "v": 3}]}}', "[id = 7].v[k='a.b]'].v", 3),
        ('{"a[k=y]": 4}', "a[k=y]", 4),
        ('{"a": "{\\"b\\": [5]}"}', "a.b.0", 5),
        ('{"a": "{\\"b\\": "}', "a.b", REJECTED),
    ],
)
@pytest.mark.parametrize("format", ["auto", "json"])
def test_fields(payload, field, expected, format):
    assert outcome(payload, field=field, format=format) == expected


def test_a_text_of_several_values():
    expected = {"1;2,5;3": 2.5, "1; 2 °C": 2, "1;;3": MISSING, "unknown": MISSING, "1": NO_UPDATE}
    assert {text: outcome(text, field="1", split=";") for text in expected} == expected
    assert outcome("1  2\t3", split=" ", max_length=3) == (1, 2, 3)
    assert 'split = ";"' in decode('{"a": "21.5;48"}', field="a").reason


def test_words_are_categories():
    words = {"off": "idle", "heat": "on", "true": "on", "2": "idle", "none": "idle"}
    expected = {"HEAT": 1, "Off": 0, "true": 1, "2.0": 0, "None": 0, "nan": MISSING, "3": REJECTED}
    assert {text: outcome(text, map=words) for text in expected} == expected
    assert outcome('{"a": true}', field="a", map=words) == 1
    assert outcome("12345678901234567", map={"1": "a", "12345678901234567": "b"}) == 1


def test_sentinels_come_before_the_range():
    settings = {"missing_values": (-327.68,), "range": (-40, 80)}
    expected = {"-327.68 °C": MISSING, "-327.67999267578125": MISSING, "80": 80, "85": REJECTED}
    assert {text: outcome(text, **settings) for text in expected} == expected


def test_match_passes_over_other_senders():
    settings = {"field": "t", "match": {"dev.id": 7, "model": "A"}}
    assert outcome('{"dev": {"id": "7"}, "model": "A", "t": 1}', **settings) == 1
    assert outcome('{"dev": {"id": 8}, "model": "A", "t": null}', **settings) is NO_UPDATE
    assert outcome("", **settings) is NO_UPDATE
    assert outcome('{"id": 7, "t": 1}', field="t", match={"id": "7"}) == 1


@pytest.mark.parametrize(
    "time", [1741089600, 1741089600000, "1741089600", "2025-03-04T13:00:00+01:00"]
)
def test_a_device_time_stamps_the_value(time):
    payload = json.dumps({"t": time, "v": 2})
    assert decode(payload, field="v", time_field="t") == Stamped(2, 1741089600)


@pytest.mark.parametrize("time", ["1970-01-01T00:05:00Z", "2025-03-04T12:00:00", 86400, None, "x"])
def test_an_unusable_time_does_not_date_the_value(time, command):
    payload = json.dumps({"t": time, "v": 2}).encode()
    assert command(payload, "--field", "v", "--time-field", "t") == "2"


def test_lists():
    expected = {"[]": (), "[1, null, -127, 2]": (1, 2), "null": MISSING, "": MISSING}
    expected |= dict.fromkeys(["[1, 2, 3]", "[[1]]", '["x"]', "4"], REJECTED)
    settings = {"max_length": 2, "missing_values": (-127,)}
    assert {text: outcome(text, **settings) for text in expected} == expected
    assert outcome('{"a": [3]}', field="a", max_length=2) == (3,)


@pytest.mark.parametrize(
    ("pack", "expected"),
    [
        ([{"bn": "x", "v": 1}, {"bn": "a", "vb": True, "bv": 5}], 1),
        ([{"n": "a", "bt": 10, "v": 1}, {"n": "a", "bt": 0, "t": 5, "v": 2}], 1),
        ([{"n": "a", "v": 1}, {"n": "a", "v": 2}], 2),
        ([{"n": "a", "bs": 10, "s": 2}], 12),
        ([{"n": "a", "bv": 10, "v": None}], MISSING),
        ([{"n": "b", "v": 1}], NO_UPDATE),
        ([{"n": 5, "v": 1}, {"n": "a", "v": 2}], 2),
        ([{"n": "a", "vd": "1234"}], REJECTED),
        ([{"n": "a", "v": 1, "new_": 1}], REJECTED),
        ({"n": "a", "v": 1}, REJECTED),
    ],
)
def test_senml(pack, expected):
    assert outcome(json.dumps(pack), format="senml", field="a") == expected


@pytest.mark.parametrize(
    ("lines", "field", "expected"),
    [
        (r"my\ mill,at=a\ b\,c oil\ temp=4u", "my mill.oil temp", 4),
        ('m note="a, v=9 \\" \n b",v=-2i 5', "m.v", -2),
        ("m v=2 1741075260000000001\r\nm v=1 1741075260000000000\r\n", "m.v", 2),
        ("# comment\nbroken\nm v=F", "m.v", 0),
        ("m v=1\nother v=2", "m.v", 1),
        ("m w=1", "m.v", NO_UPDATE),
        ("m v=", "m.v", REJECTED),
        ('m v="open"', "m.v", REJECTED),
        ("m v=1", None, 1),
        ("m v=1,w=2", None, REJECTED),
    ],
)
def test_line_protocol(lines, field, expected):
    assert outcome(lines, format="influx", field=field) == expected


def test_sensors_of_one_topic_may_differ_in_format():
    sensors = [
        SensorConfig(name="a", format="senml", field="a"),
        SensorConfig(name="b", field="0.t"),
    ]
    assert list(decoder_for(sensors)(b'[{"n": "a", "v": 1, "t": 2}]')) == [1, 2]


@pytest.mark.parametrize("format", FORMATS)
def test_size_limit(format):
    limit = MAX_SPARKPLUG_PAYLOAD if format == "sparkplug" else MAX_PAYLOAD
    assert "larger than" in decode(b"1" + b" " * limit, format=format).reason


def test_depth_limit():
    def nested(depth):
        return '{"v": 1, "deep": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert decode(nested(MAX_DEPTH), field="v") == 1
    assert decode(nested(MAX_DEPTH + 1), field="v") == TOO_DEEP
    assert decode(nested(100_000), field="v") == TOO_DEEP
    assert decode(json.dumps({"v": 1, "wide": [[]] * 500}), field="v") == 1


def test_availability():
    expected = {b"Online": True, b"false": False, b'{"state":"offline"}': False, b"": False}
    expected |= {b"1": True, b"rebooting": None, b"[": None, b'{"state": []}': None}
    assert {payload: read_availability(payload) for payload in expected} == expected
