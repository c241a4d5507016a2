"""The script a user would write: paho's ordinary loop and an online learner.

    python -m benchmarks.speed.peer river|torch LABELS CONFIG

It takes its topics from the gateway's config, and speaks the same messages. It first learns LABELS
labels, the ones that the gateway finds in its state folder.
"""

import json
import socket
import sys
import threading
import time
import tomllib
from collections import OrderedDict
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.speed.traffic import readings
from edge_runtime.config.durations import parse_duration

MAX_AGE = 60.0
KEPT_FRAMES = 100_000


class RiverModel:
    def __init__(self, sensors: list[str], classes: list[str]) -> None:
        from river.forest import ARFClassifier

        self._forest = ARFClassifier(seed=0)
        self._sensors, self._started = len(sensors), False

    def predict(self, frame: dict[str, float]) -> dict[str, float]:
        return dict(self._forest.predict_proba_one(frame)) if self._started else {}

    def learn(self, frame: dict[str, float], label: str) -> None:
        # The forest sizes its feature subsets from the first frame, so that must be a full one.
        self._started |= len(frame) == self._sensors
        if self._started:
            self._forest.learn_one(frame, label)


class TorchModel:
    """The paper's HapNet from torch's stock layers and optimiser."""

    def __init__(self, sensors: list[str], classes: list[str]) -> None:
        import torch
        from torch import nn

        torch.set_num_threads(1)
        width = len(sensors)
        block = nn.TransformerEncoderLayer(width, 1, 4 * width, dropout=0.15, batch_first=True)
        self._torch, self._sensors, self._classes = torch, sensors, classes
        self._position = nn.Parameter(torch.zeros(width))
        self._net = nn.Sequential(
            nn.TransformerEncoder(block, 6, nn.LayerNorm(width), enable_nested_tensor=False),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, len(classes)),
        ).eval()
        self._optimiser = torch.optim.Adam([self._position, *self._net.parameters()], 1e-4)

    def predict(self, frame: dict[str, float]) -> dict[str, float]:
        with self._torch.inference_mode():
            odds = self._net(self._row(frame) + self._position).softmax(-1).flatten().tolist()
        return dict(zip(self._classes, odds, strict=True))

    def learn(self, frame: dict[str, float], label: str) -> None:
        torch = self._torch
        copies = self._row(frame) * (torch.rand(64, 1, len(self._sensors)) > 0.15)
        logits = self._net.train()(copies + self._position)[:, 0]
        loss = torch.nn.functional.cross_entropy(
            logits, torch.full((64,), self._classes.index(label))
        )
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._net.eval()

    def _row(self, frame: dict[str, float]) -> Any:
        return self._torch.tensor([[[frame.get(name, 0.0) for name in self._sensors]]])


MODELS = {"river": RiverModel, "torch": TorchModel}


class Peer:
    def __init__(self, kind: str, taught: int, config: dict[str, Any]) -> None:
        ((self._name, self._settings),) = config["models"].items()
        sensors = self._settings["sensors"]
        self._names = {sensor["topic"]: name for name, sensor in sensors.items()}
        self._triggers = set(self._settings.get("trigger", ()))
        self._label_topic = f"edge/{self._name}/label"
        self._model = MODELS[kind](list(sensors), self._settings["classes"])
        for row, truth in zip(*readings(taught, len(sensors)), strict=True):
            self._model.learn(dict(zip(sensors, row.tolist(), strict=True)), truth)
        self._latest: dict[str, tuple[float, float]] = {}
        self._frames: OrderedDict[int, dict[str, float]] = OrderedDict()
        self._counts = {"id": 0, "received": 0, "labels_learned": 0}
        self._lock = threading.Lock()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = self._subscribe
        self._client.on_subscribe = lambda *_: self._client.publish(
            "edge/peer/availability", "online"
        )
        self._client.on_message = self._on_message
        self._client.connect("127.0.0.1", config["broker"]["port"])

    def run(self) -> None:
        if self._triggers:
            self._client.loop_forever()
        self._client.loop_start()
        every, due = parse_duration(self._settings["every"]), time.monotonic()
        while True:
            due += every
            time.sleep(max(0, due - time.monotonic()))
            self._predict()

    def _subscribe(self, *_: object) -> None:
        # paho leaves Nagle's delay on, which would flatter the gateway's latency.
        self._client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        topics = [(topic, 0) for topic in [*self._names, "peer/ask"]]
        self._client.subscribe([*topics, (self._label_topic, 1)])

    def _on_message(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        topic = message.topic
        if name := self._names.get(topic):
            self._latest[name] = float(message.payload), time.monotonic()
            self._counts["received"] += 1
            if name in self._triggers:
                self._predict()
        elif topic == self._label_topic:
            label = json.loads(message.payload)
            with self._lock:
                self._model.learn(self._frames[label["id"]], label["label"])
            self._counts["labels_learned"] += 1
        else:
            self._client.publish("peer/counts", json.dumps(self._counts))

    def _predict(self) -> None:
        now = time.monotonic()
        frame = {name: x for name, (x, at) in list(self._latest.items()) if now - at < MAX_AGE}
        with self._lock:
            odds = self._model.predict(frame)
        self._counts["id"] += 1
        self._frames[self._counts["id"]] = frame
        if len(self._frames) > KEPT_FRAMES:
            self._frames.popitem(last=False)
        message = {
            "id": self._counts["id"],
            "time": time.time(),
            "label": max(odds, key=odds.__getitem__, default=None),
            "probabilities": odds,
            "missing": [name for name in self._names.values() if name not in frame],
        }
        self._client.publish(f"edge/{self._name}/prediction", json.dumps(message))


if __name__ == "__main__":
    Peer(sys.argv[1], int(sys.argv[2]), tomllib.loads(Path(sys.argv[3]).read_text())).run()
