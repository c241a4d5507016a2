"""One gateway with many places. Each sends a message, and makes a frame, every 10 s."""

import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.mosquitto import Mosquitto
from benchmarks.places.rig import SENSORS, Rig, connect

EVERY = 10.0


class Result(NamedTuple):
    cpu: float
    memory: float
    written: float  # MB an hour
    answered: float  # the share of places whose last prediction arrived with an answer
    restart: float  # seconds
    status: float
    stop: float


def run(folder: Path, places: int, warm_up: float, seconds: float) -> Result:
    values, targets, _ = datasets.load("occupancy", folder)
    names, answers = [f"room{at}" for at in range(places)], {}
    with tempfile.TemporaryDirectory(dir=".") as path, Mosquitto() as broker:
        client, rig = connect(broker.port), Rig(Path(path), broker.port, names)
        client.on_message = lambda _c, _d, got: answers.update(
            {got.topic: json.loads(got.payload)["label"]}
        )
        client.subscribe("edge/room/+/prediction")
        with rig:
            began, counts = time.monotonic(), []
            for frame in range(int((warm_up + seconds) / EVERY)):
                if frame == int(warm_up / EVERY):
                    counts.append((rig.cpu_seconds()[0], rig.written()))
                answers.clear()
                for at, name in enumerate(names):
                    time.sleep(max(0, began + (frame + at / places) * EVERY - time.monotonic()))
                    row = (at * 97 + frame) % len(values)
                    client.publish(
                        f"site/{name}",
                        json.dumps(dict(zip(SENSORS, values[row].tolist(), strict=True))),
                    )
                    if frame == 1 and at < 20:
                        client.publish(
                            f"edge/room/{name}/label", ("empty", "occupied")[targets[row]], 1
                        )
                time.sleep(max(0, began + (frame + 1) * EVERY - time.monotonic()))
            cpu, written = rig.cpu_seconds()[0] - counts[0][0], rig.written() - counts[0][1]
            memory, answered = rig.memory()[0], sum(map(bool, list(answers.values()))) / places
            asked = time.monotonic()
            rig.status()
            status = time.monotonic() - asked
        with rig:
            pass
        client.disconnect()
    return Result(
        cpu / seconds,
        memory,
        written * 3600 / seconds,
        answered,
        rig.start_seconds,
        status,
        rig.stop_seconds,
    )
