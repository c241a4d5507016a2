"""A Sparkplug node through a real Mosquitto: from `discover` to predictions, and a recording."""

import json
import threading
from contextlib import contextmanager

from edge_runtime.cli.main import main
from edge_runtime.config.load import load_config
from edge_runtime.datafiles.recording import GAP_TOPIC, RecordedMessage, write_message
from edge_runtime.harness.faults import Message
from edge_runtime.harness.live.encoder import PayloadEncoder
from tests.support import ROOT
from tests.support.processes import Client, Gateway, wait_for
from tests.support.sparkplug import COMMANDS, PAYLOADS, PUMP, sent
from tests.support.traffic import train_on

FLOW, SENSORS = "plant_hall_pump_flow", 4


class Node(Client):
    """Born before anyone listens. It answers a rebirth request, and its will is its death."""

    def __init__(self, port, life=""):
        self._life, self._seq, self._sending = life, 0, threading.RLock()

        def prepare(paho):
            paho.will_set(*sent(f"node_death{life}"), qos=1)
            paho.message_callback_add(COMMANDS, self._on_command)

        super().__init__(port, COMMANDS, prepare=prepare)
        self.be_born()

    def _on_command(self, _client, _data, message):
        if message.payload.endswith(PAYLOADS["rebirth_request"][7:]):  # after the timestamp
            self.be_born()

    def be_born(self):
        with self._sending:
            self._seq = 0
            self.send("node_birth")
            self.send("pump_birth")

    def send(self, name):
        with self._sending:
            self.publish(*sent(name + self._life, self._seq % 256), qos=0)
            self._seq += 1

    @contextmanager
    def reporting(self):
        stop = threading.Event()

        def report():
            while not stop.wait(0.05):
                self.send("flow_80")

        (thread := threading.Thread(target=report)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def lose_power(self):
        self.paho.loop_stop()
        self.paho.socket().close()


def test_from_discover_to_predictions_across_a_death_and_other_aliases(mosquitto, tmp_path, capsys):
    config, port = tmp_path / "gateway.toml", mosquitto.port
    discover = ["discover", f"--port={port}", f"-o{config}", "--classes=idle,pumping"]
    with Node(port) as node, Client(port) as client:
        with node.reporting():
            assert main([*discover, "--seconds=0.5"]) == 2
            assert "Add --rebirth" in capsys.readouterr().err
            assert main([*discover, "--seconds=1.5", "--rebirth"]) == 0

        def prediction_at(flow):
            """The first that was made once the gateway had this flow, or none."""

            def has_it():
                sensor = gateway.status("site")["sensors"][FLOW]
                return sensor["value"] == flow if sensor["health"] == "ok" else flow is None

            gateway.wait_for(has_it)
            seen = len(client.messages["edge/site/prediction"])
            gateway.wait_for(lambda: len(client.messages["edge/site/prediction"]) > seen)
            return client.json("edge/site/prediction")[-1]

        with Gateway(config) as gateway:
            for _ in range(2):
                for flow, label in [(12.5, "idle"), (80, "pumping")]:
                    frame = prediction_at(flow)
                    client.publish("edge/site/label", {"id": frame["id"], "label": label})
                    node.send("flow_80") if label == "idle" else node.be_born()
            gateway.wait_for(lambda: gateway.status("site")["labels_learned"] == 4)

            node.lose_power()
            dead = prediction_at(None)
            assert (dead["label"], len(dead["missing"])) == (None, SENSORS)

            with Node(port, life="_2") as again:
                assert prediction_at(12.5)["label"] == "idle"
                client.publish(*sent("node_death"))  # the first life's will, delivered late
                again.send("flow_80")
                prediction = prediction_at(80)
                assert (prediction["label"], prediction["missing"]) == ("pumping", [])
            assert gateway.log.count("asked for a rebirth") == 1


def test_check_says_why_an_alias_cannot_be_read_and_record_can_ask(mosquitto, tmp_path, capsys):
    config, recording = tmp_path / "gateway.toml", tmp_path / "traffic.jsonl"

    def check(more):
        sensor = f'{{ topic = "{PUMP}", format = "sparkplug", field = "Inlet/Temperature"{more} }}'
        config.write_text(
            f'broker.port = {mosquitto.port}\n[models.m]\ntask = "watch"\nsensors.t = {sensor}'
        )
        assert main(["check", str(config), "--seconds=0.8", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["models"]["m"]["t"]

    with Node(mosquitto.port) as node, node.reporting():
        assert "the birth that explains them was not heard" in check("")["latest"]
        assert check(", rebirth = true")["latest"] == "-5"
        options = [f"--port={mosquitto.port}", f"--topic={PUMP}", "--seconds=0.8", "--rebirth"]
        assert main(["record", f"-o{recording}", *options]) == 0
    assert "spBv1.0/plant/DBIRTH/hall/pump" in recording.read_text()


def test_a_simulated_node_is_reborn_when_asked_and_dies_at_the_end(mosquitto):
    (model,) = load_config(ROOT / "deploy/examples/sparkplug.toml").models
    encoder = PayloadEncoder(model.sensors)

    def kinds():
        return [topic.split("/")[2] for topic, _ in encoder.encode([Message("flow", 1.0)])]

    with Client(mosquitto.port, "spBv1.0/#") as client:
        with encoder.nodes.alive_on(client.paho):
            assert (kinds(), kinds()) == (["NBIRTH", "DBIRTH", "DDATA"], ["DDATA"])
            client.publish(COMMANDS, PAYLOADS["rebirth_request"])
            wait_for(lambda: "NBIRTH" in kinds())
        wait_for(lambda: client.messages[sent("node_death")[0]])


def test_a_recording_is_read_as_the_gateway_would(tmp_path):
    config, recording = tmp_path / "gateway.toml", tmp_path / "traffic.jsonl"
    config.write_text(f"""
        learner.enabled = false
        [models.office]
        classes = ["a", "b"]
        trigger = ["t"]
        [models.office.sensors]
        t = {{ topic = "{PUMP}", format = "sparkplug", field = "Inlet/Temperature" }}
        clock = {{ topic = "clock", max_age = "1h" }}
    """)
    label, clock = ("edge/office/label", b"a"), ("clock", b"1")
    messages = [clock, sent("node_birth"), sent("pump_birth"), sent("cold_8_bits"), label]
    messages += [(GAP_TOPIC, b""), sent("flow_80_2", 3), label]
    messages += [sent("node_birth_2"), sent("pump_birth_2"), sent("flow_80_2"), label]
    with recording.open("wb") as file:
        for at, message in enumerate(messages):
            write_message(file, RecordedMessage(1.8e9 + at, *message))
    frames = [row.frame for row in train_on(config, recording)]
    assert [str(frame.inputs_for(frame.layout).readings[0]) for frame in frames] == [
        "-7.0",
        "nan",
        "-5.0",
    ]
