"""What one room's devices of several families publish, while it is empty or occupied."""

import json
import random
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from edge_runtime.datafiles.recording import RecordedMessage

RETAINED = {
    "zigbee2mqtt/bridge/state": {"state": "online"},
    "zigbee2mqtt/bridge/info": {"version": "2.1.1", "permit_join": False},
    "zigbee2mqtt/office/north wall/availability": {"state": "online"},
    "zigbee2mqtt/door": {"contact": True, "battery": 91, "voltage": 3005, "linkquality": 60},
    "tele/air/LWT": "Online",
    "stat/air/POWER": "OFF",
    "desk/status": "online",
    "desk/cover/blind/state": "open",
    "shellies/plug-7C31/online": "true",
    "homeassistant/sensor/desk/lux/config": {"name": "Lux", "expire_after": 900},
    "edge/other/prediction": {"id": 4, "probabilities": {"a": 0.5}},
}


def readings(occupied, rng):
    """One round of live messages."""

    def level(empty, full, noise):
        return round(rng.gauss(full if occupied else empty, noise), 2)

    radio = {"time": "2025-03-04 07:41:09", "model": "Nexus-TH", "battery_ok": 1, "rssi": -9.1}
    return [
        (
            "zigbee2mqtt/office/north wall",
            {"temperature": level(19, 22, 0.3), "linkquality": 80, "last_seen": 1741072800000},
        ),
        (
            "tele/air/SENSOR",
            {
                "Time": "1970-01-01T00:05:00",
                "SCD30": {"CarbonDioxide": level(450, 900, 40)},
                "SDS0X1": {"PM2.5": level(5, 5, 1)},
                "ENERGY": {"Total": 12.5, "Today": 0.4, "Power": level(3, 3, 0.1)},
                "TempUnit": "C",
            },
        ),
        ("tele/air/STATE", {"UptimeSec": 300, "Heap": 25, "Sleep": 50, "Wifi": {"RSSI": 76}}),
        ("cmnd/air/POWER", "OFF"),
        ("desk/sensor/lux/state", str(level(20, 400, 8))),
        ("desk/sensor/wifi_signal/state", "-61"),
        ("shellies/plug-7C31/relay/0/power", str(level(10, 90, 3))),
        ("shellies/plug-7C31/relay/0/energy", "48211"),
        ("rtl_433/pi/events", {**radio, "id": 173, "channel": 2, "humidity": level(40, 50, 1)}),
        ("rtl_433/pi/events", {**radio, "id": 9, "channel": 1, "humidity": level(80, 80, 1)}),
    ]


def as_message(topic, payload, time=0.0, retained=False):
    if not isinstance(payload, bytes):
        payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
    return RecordedMessage(time, topic, payload, retained)


def traffic(rounds=5, every=30.0):
    rng = random.Random(0)
    yield from (as_message(topic, payload, retained=True) for topic, payload in RETAINED.items())
    for step in range(rounds):
        yield from (as_message(*reading, step * every) for reading in readings(False, rng))


def name_classes(config):
    """The one edit that a discovered config needs."""
    text = config.read_text("utf-8").replace("classes = []", 'classes = ["empty", "occupied"]')
    config.write_text(text, "utf-8")


@contextmanager
def room(client, period=0.05):
    """Keeps the devices publishing. Set `.occupied` on the result to change what they sense."""
    state, stop, rng = SimpleNamespace(occupied=False), threading.Event(), random.Random(0)

    def publish():
        while not stop.wait(period):
            for topic, payload in readings(state.occupied, rng):
                client.publish(topic, payload, qos=0)

    for topic, payload in RETAINED.items():
        client.publish(topic, payload, retain=True)
    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield state
    finally:
        stop.set()
        thread.join()
