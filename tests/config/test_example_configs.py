"""Each device family's example config reads what that family sends."""

import pytest

from edge_runtime.config.load import load_config
from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.probe import Probe
from edge_runtime.sensing.router import Router
from tests.support import ROOT
from tests.support.devices import as_message
from tests.support.sparkplug import sent

EXAMPLES = ROOT / "deploy" / "examples"
NOON = "2025-03-04T12:00:00+00:00"
FAMILIES = {
    "zigbee2mqtt": (
        [
            ("zigbee2mqtt/barn/north wall", {"temperature": -327.68}),
            ("zigbee2mqtt/barn door", {"contact": False}),
            ("zigbee2mqtt/barn heater", {"running_state": "heat"}),
        ],
        {"temperature": "missing", "door": "0", "heater": "heat"},
    ),
    "tasmota": (
        [
            ("tele/dust/SENSOR", '{"SDS0X1":{"PM2.5":14.3},"DS18B20":{"Temperature":nan}}'),
            ("stat/extractor/POWER", "ON"),
        ],
        {"dust": "14.3", "probe": "missing", "extractor": "1"},
    ),
    "esphome": (
        [
            ("tank/sensor/water_depth/state", "1.372"),
            ("tank/sensor/inlet_flow/state", "nan"),
            ("tank/binary_sensor/lid/state", "OFF"),
        ],
        {"depth": "1.372", "flow": "missing", "lid": "0"},
    ),
    "shelly-gen1": (
        [("shellies/boiler/ext_temperature/0", "999"), ("shellies/boiler/relay/0/power", "999.00")],
        {"probe": "missing", "power": "999"},
    ),
    "shelly-gen2": (
        [
            ("dryer/status/switch:0", {"id": 0, "apower": 0.0}),
            ("dryer/events/rpc", {"params": {"temperature:100": {"tC": 61.5}}}),
            ("dryer/events/rpc", {"params": {"switch:0": {"output": True}}}),
        ],
        {"power": "0", "exhaust": "61.5"},
    ),
    "rtl_433": (
        [
            ("rtl_433/pi/events", {"model": "Nexus-TH", "id": 173, "temperature_C": -3.7}),
            ("rtl_433/pi/events", {"model": "Nexus-TH", "id": 9, "temperature_C": 21}),
            ("rtl_433/pi/events", {"model": "Fineoffset-WHx080", "id": 52, "wind_avg_km_h": 7}),
        ],
        {"air": "-3.7", "wind": "7"},
    ),
    "things-stack": (
        [
            (
                "v3/orchard@ttn/devices/soil-07/up",
                {
                    "received_at": "2025-03-04T12:00:00.482910375Z",
                    "uplink_message": {"decoded_payload": {"moisture": 33.4}},
                },
            )
        ],
        {"moisture": f"33.4 at {NOON}"},
    ),
    "chirpstack": (
        [
            (
                "application/1/device/02aa41c9007be315/event/up",
                {"time": NOON, "object": {"temperatureSensor": {"3": 14.6}}},
            )
        ],
        {"core": f"14.6 at {NOON}"},
    ),
    "home-assistant": (
        [("ha/sensor/nursery_co2/state", "unavailable"), ("ha/cover/nursery/state", "closing")],
        {"co2": "missing", "blind": "closed"},
    ),
    "victron": (
        [("N/c0/battery/279/Dc/0/Current", {"value": -6.4}), ("N/c0/pvinverter/31/Ac/Power", "")],
        {"current": "-6.4", "solar": "missing"},
    ),
    "senml": (
        [
            (
                "site/pump4/senml",
                [{"bn": "pump4:", "bt": 1741089600, "n": "amps", "v": 3}, {"n": "rpm", "v": 1440}],
            )
        ],
        {"amps": "3", "rpm": f"1440 at {NOON}"},
    ),
    "sparkplug": (
        [sent("node_birth"), sent("pump_birth"), sent("flow_80")],
        {"flow": "80", "mode": "auto", "supply": "24.1"},
    ),
    "telegraf": (
        [
            (
                "telegraf/millpi/press",
                "press,line=a oil_temp=47.25,guard_closed=t\npress,line=b oil_temp=20\n",
            )
        ],
        {"oil": "47.25", "guard": "1"},
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_example_reads_its_family(family):
    messages, expected = FAMILIES[family]
    (model,) = load_config(EXAMPLES / f"{family}.toml").models
    router, probes = Router(), [Probe(sensor) for sensor in model.sensors]
    for probe in probes:
        router.add(probe)
    for topic, payload in messages:
        router.deliver(topic, as_message(topic, payload).payload, 0.0, 0.0)
    assert {probe.config.name: probe.latest for probe in probes} == expected


def test_check_says_that_a_silent_victron_needs_its_keep_alive():
    probe = Probe(SensorConfig(name="x", topic="N/c0/battery/279/Dc/0/Current", field="value"))
    (note,) = probe.notes(0)
    assert "needs a keep-alive" in note and "R/c0/keepalive" in note


@pytest.mark.parametrize(("typed", "name"), [("Cafe\u0301", "Caf\u00e9"), ("रसोई", "रसोई")])
def test_a_name_may_hold_accents_and_vowel_signs(typed, name, tmp_path):
    path = tmp_path / "gateway.toml"
    text = f'name = "{typed}"\n[models."{typed}"]\ntask = "watch"\nsensors.x.topic = "{typed}"'
    path.write_text(text, "utf-8")
    config = load_config(path)
    assert (config.name, config.models[0].name) == (name, name)
    assert config.models[0].sensors[0].topic == typed  # a device's bytes are its own
