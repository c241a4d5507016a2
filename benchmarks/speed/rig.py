"""One contender at a time on a Mosquitto, and a client that watches and labels it."""

import json
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from paho.mqtt.client import Client, MQTTMessage

from benchmarks.speed.traffic import CLASSES, Sender
from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import new_client
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import StateFolder

OURS, RIVER, TORCH = "ours", "river", "torch"
TIMER, TRIGGER = 'every = "100ms"', 'trigger = ["s0"]'
PATIENCE = 300.0


def wait_until(condition: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the contender did not get there")
        time.sleep(pause)


class Rig:
    def __init__(self, port: int, folder: Path, kind: str, sensors: int, models: int) -> None:
        self.kind, self.sensors, self.folder = kind, sensors, folder
        self.models = [f"m{at}" for at in range(models)]
        self.config = folder / "gateway.toml"
        self.sender = Sender(port)
        self.predictions: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._port = port
        self._process: subprocess.Popen[bytes] | None = None
        self._online = threading.Event()
        self._counts: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # The watcher sends nothing, or TCP would delay its acknowledgements, and so predictions.
        self.client, self._watcher = (new_client(BrokerConfig(port=port)) for _ in range(2))
        self._watcher.on_message = self._on_message
        for client in (self.client, self._watcher):
            client.connect("127.0.0.1", port)
            client.loop_start()
        topics = ["edge/m0/prediction", "edge/+/availability", "peer/counts"]
        self._watcher.subscribe([(topic, 0) for topic in topics])

    def configure(self, frames: str, extra: str = "") -> None:
        lines = [extra, f"[broker]\nport = {self._port}"]
        for model in self.models:
            lines += [f"[models.{model}]", f"classes = {json.dumps(CLASSES)}", frames]
            lines += [f'sensors.s{at}.topic = "plant/sensor/{at}"' for at in range(self.sensors)]
        self.config.write_text("\n".join(lines))

    def start(self, wait: bool = True, teach: int = 0) -> None:
        """A peer stores nothing, so it first learns `teach` labels."""
        command = ["edge_runtime", "run"]
        if self.kind != OURS:
            command = ["benchmarks.speed.peer", self.kind, str(teach)]
        self._online.clear()
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", *command, self.config], stderr=log
            )
        if wait and not self._online.wait(60):
            raise TimeoutError((self.folder / "log").read_text())

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
        self.skip_predictions()

    @property
    def process(self) -> psutil.Process:
        assert self._process
        return psutil.Process(self._process.pid)

    def cpu_seconds(self) -> float:
        """Of the contender and its children, from the scheduler's count in nanoseconds."""
        total = 0
        for process in [self.process, *self.process.children(recursive=True)]:
            for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
                with suppress(OSError):
                    total += int(task.read_text().split()[0])
        return total / 1e9

    def counts(self) -> dict[str, int]:
        """Sensor messages received, and the fewest labels that a model has learned."""
        if self.kind != OURS:
            while True:  # an overloaded peer's question may be dropped
                self.client.publish("peer/ask")
                with suppress(queue.Empty):
                    return dict(json.loads(self._counts.get(timeout=3)))
        status = ask_gateway(StateFolder(self.folder / "state"))
        assert status, (self.folder / "log").read_text()
        return {
            "received": status["models"]["m0"]["messages"]["received"],
            "labels_learned": min(model["labels_learned"] for model in status["models"].values()),
        }

    def next_prediction(self) -> tuple[float, dict[str, Any]]:
        """When it arrived, and what it said."""
        arrived, payload = self.predictions.get(timeout=PATIENCE)
        return arrived, json.loads(payload)

    def skip_predictions(self) -> None:
        while not self.predictions.empty():
            self.predictions.get()

    def label(self, frame_id: int, name: str) -> None:
        self.client.publish("edge/m0/label", json.dumps({"id": frame_id, "label": name}), qos=1)

    def close(self) -> None:
        self.stop()
        self.sender.close()
        for client in (self.client, self._watcher):
            client.disconnect()
            client.loop_stop()

    def _on_message(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        if message.topic.endswith("prediction"):
            self.predictions.put((time.perf_counter(), message.payload))
        elif message.topic == "peer/counts":
            self._counts.put(message.payload)
        elif message.payload == b"online" and not message.retain:
            self._online.set()


@contextmanager
def rig(port: int, kind: str, sensors: int = 24, models: int = 1) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        built = Rig(port, Path(folder), kind, sensors, models)
        try:
            yield built
        finally:
            built.close()
