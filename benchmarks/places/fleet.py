"""One real learner, and simulated followers that speak the real protocol through a Mosquitto."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.mosquitto import Mosquitto
from benchmarks.places.rig import KEY, SENSORS, Rig, connect
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Inputs
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.gateway.sharing.follower import batch_size
from edge_runtime.gateway.sharing.messages import encode_changes, shared_topic, sign, verify
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.sensing.history import History
from edge_runtime.store.forwarding import Changes

GATEWAYS, PLACES = 30, 20
SEND_EVERY = 10.0  # seconds; a gateway stores its devices' labels at least every 30
Frames = list[tuple[bytes, str]]  # the packed inputs, and the class


class Result(NamedTuple):
    stored: float  # labels a second
    learned: float
    gateway_cpu: float  # shares of a core
    learner_cpu: float
    gateway_memory: float
    learner_memory: float
    written: float  # MB an hour
    label_traffic: float  # KB a second into the broker, and as much out
    version_size: float  # KB
    versions: float  # a minute
    differing: int


class SimulatedFollower:
    def __init__(self, number: int, port: int, model: ModelConfig, frames: Frames) -> None:
        self.received = self.bytes_sent = 0
        self.version_sizes: list[int] = []
        self._name, self._model, self._frames = f"gateway{number}", model, frames
        self._starts = np.random.default_rng(number).integers(len(frames), size=PLACES).tolist()
        self._is_waiting, self._last = False, 0
        self.client = connect(port)
        receipts, versions = (shared_topic(model, t) for t in (f"receipt/{self._name}", "version"))
        self.client.message_callback_add(receipts, self._hear)
        self.client.message_callback_add(
            versions, lambda *got: self.version_sizes.append(len(got[2].payload))
        )
        self.client.subscribe([(receipts, 1), (versions, 1)])

    def store(self, labels: int) -> None:
        """It now has so many in all."""
        self._last = labels
        if not self._is_waiting:
            self._send()

    def _send(self) -> None:
        up_to = min(self._last, self.received + batch_size(self._model))
        self._is_waiting = up_to > self.received
        if self._is_waiting:
            rows = list(map(self._row, range(self.received + 1, up_to + 1)))
            fields, body = encode_changes(
                Changes(self._name, self.received, up_to, self._last, rows, [])
            )
            fields |= {
                "gateway": self._name,
                "id": self._name,
                "nonce": "",
                "undone": ["", 0],
                "spec": self._model.spec.to_dict(),
            }
            topic = shared_topic(self._model, "labels")
            self.bytes_sent += len(payload := sign(KEY.encode(), topic, fields, body))
            self.client.publish(topic, payload, 1)

    def _hear(self, _client: object, _data: object, message) -> None:
        self.received = verify(KEY.encode(), message.topic, message.payload)[0]["received"]
        self._send()

    def _row(self, seq: int) -> Labelled:
        step, place = divmod(seq, PLACES)
        packed, target = self._frames[(self._starts[place] + step) % len(self._frames)]
        layout, name = FrameLayout.of(self._model.spec), f"{self._name} room{place}"
        frame = StoredFrame(step + 1, time.time(), layout, packed, target, step=step, place=name)
        return Labelled(frame._replace(sensors_answer=target), target, seq=seq)


def run(folder: Path, rate: float, warm_up: float, seconds: float) -> Result:
    """`rate` labels a second in all."""
    values, targets, _ = datasets.load("occupancy", folder)
    history, classes = History(len(SENSORS)), ("empty", "occupied")
    frames = [
        (pack(Inputs(row, history.advance(row_snapshot(row, 0)))), classes[target])
        for row, target in zip(values, targets, strict=True)
    ]
    with (
        tempfile.TemporaryDirectory(dir=".") as path,
        Mosquitto() as broker,
        Rig(Path(path), broker.port, [], is_shared=True) as rig,
    ):
        fleet = [
            SimulatedFollower(at, broker.port, rig.config.models[0], frames)
            for at in range(GATEWAYS)
        ]
        began, turn, counts = time.monotonic(), 0, []
        for end in (warm_up, warm_up + seconds):
            while (due := turn * SEND_EVERY / GATEWAYS) < end:
                time.sleep(max(0, began + due - time.monotonic()))
                fleet[turn % GATEWAYS].store(int((due + SEND_EVERY) * rate / GATEWAYS))
                turn += 1
            status = rig.status()
            counts.append(
                [
                    *(time.monotonic(), status["labels_stored"], status["labels_learned"]),
                    *(*rig.cpu_seconds(), rig.written() * 3600),
                    *(
                        sum(each.bytes_sent for each in fleet) / 1000,
                        len(fleet[0].version_sizes) * 60,
                    ),
                ]
            )
        memory = rig.memory()
        for each in fleet:
            each.client.disconnect()
    elapsed, *changes = np.subtract(*counts[::-1])
    *load, written, traffic, versions = np.array(changes) / elapsed
    size = fleet[0].version_sizes[-1] / 1000
    return Result(*load, *memory, written, traffic, size, versions, len(status["differing"]))
