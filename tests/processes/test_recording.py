"""`train` on what `record` heard stores the labels that the gateway beside it stored."""

import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import traffic
from tests.support.office import LABEL, PREDICTION, Office
from tests.support.processes import Client, Gateway, wait_for


@pytest.mark.parametrize("device", traffic.DEVICES, ids=["button", "radar"])
def test_a_recording_teaches_what_the_gateway_was_taught(tmp_path, mosquitto, device):
    settings = {"pace": 'trigger = ["light"]', "device": device, "max_age": "1h", "window": "1h"}
    live, offline = (
        traffic.write_config(tmp_path / name, port=mosquitto.port, **settings) for name in "ab"
    )
    recording, chance = tmp_path / "traffic.jsonl", random.Random(1)
    command = [sys.executable, "-m", "edge_runtime", "record", f"--port={mosquitto.port}"]

    def wait_until_recorded(client, word):
        def is_recorded():
            client.publish("elsewhere", word)
            return recording.exists() and word in recording.read_text()

        wait_for(is_recorded)

    with (
        subprocess.Popen([*command, "-o", recording]) as recorder,
        Client(mosquitto.port) as client,
    ):
        try:
            wait_until_recorded(client, "first")
            with Gateway(live) as gateway, Office(mosquitto.port, gateway) as office:
                for frame in range(60):
                    for _ in range(chance.randrange(3)):
                        office.publish(*traffic.sensor_message(chance))
                    office.next_prediction(lambda: office.publish(*traffic.light_message(chance)))
                    time.sleep(0.08)  # a label's time must lie clearly between two frames
                    served = office.json(PREDICTION)
                    if frame == 45:
                        whole = {"from": served[2]["time"] + 0.03, "to": time.time()}
                        office.publish(LABEL, {**whole, "label": "empty"})
                    elif chance.random() < 0.3:
                        office.publish(LABEL, traffic.label_message(chance, served, lambda: 0.03))
                    gateway.status()  # it has then taken the label
            wait_until_recorded(client, "last")
        finally:
            recorder.send_signal(signal.SIGINT)
    expected, found = traffic.stored_labels(live), traffic.train_on(offline, recording)
    assert min(row.weight for row in expected) < 1
    assert [(row.frame.step, row.target, row.weight) for row in found] == [
        (row.frame.step, row.target, row.weight) for row in expected
    ]
    assert traffic.train_on(live, recording) == expected  # it is no news to that gateway
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one.frame.inputs.readings, other.frame.inputs.readings)
        # All but `quiet`, which is in seconds by each one's own clock.
        np.testing.assert_array_equal(*(row.frame.inputs.history[:, :-1] for row in (one, other)))
