"""A Sparkplug node's life, through the router, in virtual time."""

import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.cli.main import main
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.config.records import Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.decoder import decoder_for
from edge_runtime.sensing.health import describe_sensor, health
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.sensor import Sensor
from tests.support import ROOT
from tests.support.sparkplug import COMMANDS, NODE, PAYLOADS, PUMP, sent

WALL = 1_800_000_000.0
BORN = ["node_birth", "pump_birth"]
AS_BORN = (12.5, -5, 24.1)
JUNK = b"\xff\xff{"


def metric(field, topic=PUMP, **more):
    return SensorConfig(
        name=field, topic=topic, format="sparkplug", field=field, on_change=True, **more
    )


class Plant:
    def __init__(self, *messages, sensors=None, before=None, **more):
        usual = [
            metric("Flow", **more),
            metric("Inlet/Temperature"),
            metric("Supply Voltage", NODE),
        ]
        self.sensors = [Sensor(config) for config in sensors or usual]
        self.router, self.frames = Router(before=before), []
        for sensor in self.sensors:
            self.router.add(sensor, self.note_frame if sensor is self.sensors[0] else None)
        self.hear(*messages)

    def note_frame(self):
        self.frames.append(self.readings())

    def hear(self, *messages, retained=False):
        for message in messages:
            topic, payload = sent(message) if isinstance(message, str) else message
            assert self.router.deliver(topic, payload, 0, WALL, retained)
        return self.readings()

    def readings(self, now=1e6):
        """Each sensor's value, long after, or why it has none."""
        return tuple(health(s, now) if s.fresh(now) is None else s.value for s in self.sensors)

    def requests(self, now):
        return self.router.rebirth_requests(now, WALL)


@pytest.mark.parametrize(
    ("after_birth", "expected"),
    [
        ([], AS_BORN),
        (["flow_80"], (80, -5, 24.1)),
        (["flow_by_name"], (7, -5, 24.1)),
        (["voltage_23"], (12.5, -5, 23)),
        *(([name], (12.5, -7, 24.1)) for name in ("cold_8_bits", "cold_32_bits", "cold_by_name")),
        *(([f"flow_{how}"], ("missing", -5, 24.1)) for how in ("null", "bad", "stale", "nan")),
        (["flow_historical"], AS_BORN),
        (["flow_bad", sent("flow_good", 3)], (1, -5, 24.1)),
        *(([f"flow_{how}"], (3, -5, 24.1)) for how in ("newest_first", "deflated", "gzipped")),
        (["unknown_alias"], (3, -5, 24.1)),
        ([(COMMANDS, PAYLOADS["rebirth_request"]), "flow_80"], (80, -5, 24.1)),
        # Deaths
        (["pump_death"], ("offline", "offline", 24.1)),
        (["pump_death", sent("flow_80", 3)], ("offline", "offline", 24.1)),
        (["pump_death", sent("pump_birth", 3)], AS_BORN),
        (["node_death"], ("offline",) * 3),
        (["node_death_2"], AS_BORN),
        (["node_death", "node_birth_2", "pump_birth_2", "node_death", "flow_80_2"], (80, -5, 24.1)),
        (["node_birth_2"], ("unconfirmed", "unconfirmed", 24.1)),
        (["node_birth_2", sent("flow_80", 1)], ("rejected", "rejected", 24.1)),
        # seq
        ([sent("flow_80", 3)], (80, "unconfirmed", "unconfirmed")),
        (["flow_80", sent("voltage_23", 3), "flow_80"], (80, -5, 23)),
        ([sent("flow_80", 3), "flow_good"], (80, "unconfirmed", "unconfirmed")),
        ([(PUMP + "2", PAYLOADS["flow_good"]), sent("flow_80", 3)], (80, -5, 24.1)),
        ([sent("flow_80", seq % 256) for seq in range(2, 300)], (80, -5, 24.1)),
        # The count has begun again, so births were missed, and alias 1 is no temperature now.
        (
            [*(sent("flow_good", seq) for seq in range(2, 9)), "flow_80_2"],
            ("rejected", "rejected", "unconfirmed"),
        ),
        # Junk, whether or not it used up a number
        ([(PUMP, JUNK), "flow_80"], (80, -5, 24.1)),
        ([(PUMP, JUNK), sent("flow_80", 3)], (80, -5, 24.1)),
        ([(PUMP, JUNK), sent("flow_80", 9)], (80, "unconfirmed", "unconfirmed")),
        ([(PUMP, b"21.5"), (PUMP, b""), sent("node_death", payload=JUNK)], AS_BORN),
        ([sent("pump_birth", payload=JUNK), "flow_80"], (80, -5, 24.1)),
        ([sent("pump_birth", payload=JUNK), sent("flow_80_2", 3)], ("rejected", "rejected", 24.1)),
        ([sent("alias_twice_birth", 2), sent("flow_80", 3)], (1, "rejected", 24.1)),
    ],
)
def test_what_follows_a_birth(after_birth, expected):
    assert Plant(*BORN).hear(*after_birth) == expected


def test_an_alias_without_its_birth_says_why_and_a_name_needs_none():
    plant = Plant("flow_80")
    flow = describe_sensor(plant.sensors[0], 0)
    assert flow["health"] == "rejected"
    assert "birth" in flow["rejection"] and "rebirth = true" in flow["rejection"]
    assert plant.hear(sent("flow_by_name", 3), sent("cold_by_name", 4))[:2] == (7, "rejected")


def test_a_birth_names_what_it_lacks():
    plant = Plant(*BORN, sensors=[metric("flow")])
    assert plant.sensors[0].rejection == "its birth lists no metric 'flow'"


def test_aliases_survive_a_change_of_config_but_not_a_lost_connection():
    plant = Plant("flow_80", before=Plant(*BORN).router)
    assert plant.readings()[0] == 80
    plant.router.lose_messages()
    assert plant.hear(sent("flow_80_2", 3))[1] == "rejected"
    plant.hear("node_death")
    plant.router.lose_messages()
    assert plant.hear("flow_80_2")[0] == "rejected"


def test_a_retained_birth_gives_aliases_and_no_values():
    plant = Plant()
    assert plant.hear(*BORN, "flow_good", "node_death", retained=True) == ("waiting",) * 3
    assert plant.hear(sent("flow_80", 40))[0] == 80


def test_only_the_trigger_devices_current_messages_make_frames():
    plant = Plant(*BORN, "flow_historical", sent("voltage_23", 3), sent("flow_80", 4), "node_death")
    assert plant.frames == [AS_BORN, (80, -5, 23)]


def test_a_templates_members_and_the_devices_time():
    plant = Plant("template_birth", sensors=[metric("Fan/Speed")])
    assert (plant.readings(), plant.hear("template_data")) == ((-300,), (-1,))
    plant = Plant(time_field="time", max_age=60)
    plant.router.deliver(*sent("pump_birth"), 0, WALL + 50)
    assert (plant.readings(9)[0], plant.readings(11)[0]) == (12.5, "stale")


def test_types():
    def read(payload, field, **more):
        (reading,) = decoder_for([metric(field, **more)])(PAYLOADS[payload])
        return reading

    expected = {"Int8": -128, "Int16": -300, "Int32": -70000, "Int64": -5e9, "UInt8": 251}
    expected |= {"UInt16": 65535, "UInt32": 4294967291, "UInt64": 5e9, "Float": 23.7}
    expected |= {"Double": -0.125, "Boolean": 1, "String": 4.5, "Text": 0}
    assert {name: read("types", name) for name in expected} == expected
    assert isinstance(read("types", "Bytes"), Rejected)
    assert read("arrays", "Levels[1]") == 30000
    assert read("arrays", "Valves", max_length=8) == (1, 0, 1)


def test_a_rebirth_is_asked_for_only_if_set_and_ever_more_seldom():
    assert Plant("flow_80").requests(0) == []
    plant = Plant(rebirth=True)
    asked = {now: found for now in range(3000) if (found := plant.requests(now))}
    assert list(asked) == [0, 30, 90, 210, 450, 930, 1830, 2730]
    assert asked[0] == [(COMMANDS, PAYLOADS["rebirth_request"])]
    plant.hear(*BORN, "flow_80")
    assert not plant.requests(10_000)
    plant.hear(sent("flow_80", 9))
    assert [now for now in range(10_000, 10_050) if plant.requests(now)] == [10_000, 10_030]
    plant.hear("node_death")
    assert not plant.requests(20_000)


def test_one_subscription_serves_a_node():
    assert Plant().router.filters == ["spBv1.0/plant/+/hall/#"]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.sampled_from(sorted(PAYLOADS)), st.integers(0, 200), st.binary(max_size=2), st.booleans())
def test_a_damaged_payload_does_not_outlast_the_next_birth(name, at, junk, is_cut):
    payload = PAYLOADS[name]
    at %= len(payload)
    damaged = payload[:at] + junk + (b"" if is_cut else payload[at + len(junk) :])
    assert Plant(*BORN, sent(name, payload=damaged), *BORN).readings() == AS_BORN


def test_decode_reads_an_alias_with_its_birth(tmp_path, monkeypatch, capsys):
    (birth := tmp_path / "birth").write_bytes(PAYLOADS["pump_birth"])
    for options in ([], ["--birth", str(birth)]):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PAYLOADS["flow_80"])))
        assert main(["decode", "--format", "sparkplug", "--field", "Flow", *options]) == 0
    assert capsys.readouterr().out == (
        "rejected: only a birth can say which metric has alias 0\n80\n"
    )
    for field, expected in (
        ("Flw", "rejected: its birth lists no"),
        ("Inlet/Temperature", "no up"),
    ):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PAYLOADS["flow_80"])))
        main(["decode", "--format", "sparkplug", "--field", field, "--birth", str(birth)])
        assert capsys.readouterr().out.startswith(expected)


@pytest.mark.parametrize(
    ("sensor", "advice"),
    [
        ('topic = "spBv1.0/g/DBIRTH/n/d", field = "x"', "'spBv1.0/g/DDATA/n/d'"),
        ('topic = "spBv1.0/g/DDATA/+/d", field = "x"', "without \\+ or #"),
        ('topic = "spBv1.0/g/DDATA/n", field = "x"', "NODE/DEVICE"),
        ('topic = "spBv1.0/g/NDATA/n"', "field: is missing"),
    ],
)
def test_a_mistaken_setting_is_named(sensor, advice, tmp_path):
    path = tmp_path / "gateway.toml"
    path.write_text(f'[models.m]\ntask = "watch"\nsensors.x = {{ format = "sparkplug", {sensor} }}')
    with pytest.raises(InputError, match=advice):
        load_config(path)


def test_protobuf_is_loaded_only_for_sparkplug():
    program = """
import sys
from edge_runtime.cli import check, decode, discover, record, run, simulate
from edge_runtime.gateway import app
from edge_runtime.sensing.sensor import Sensor
for example in sys.argv[1:]:
    check.Router().add(Sensor(check.load_config(example).models[0].sensors[0]))
    print("google.protobuf" in sys.modules)
"""
    examples = [ROOT / f"deploy/examples/{name}.toml" for name in ("tasmota", "sparkplug")]
    printed = subprocess.check_output([sys.executable, "-c", program, *examples], text=True)
    assert printed.split() == ["False", "True"]
