"""What the status page costs: `python -m benchmarks.page [--sensors N] [--frames N]`.

It stores a day of frames, labels a third of them, trains a model, and runs the real gateway.
"""

import argparse
import json
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import Queue
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil

from edge_runtime.config.load import load_config
from edge_runtime.config.records import Label, Sample
from edge_runtime.config.settings import Config
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.stored_frame import StoredFrame, pack
from edge_runtime.gateway.client import connected
from edge_runtime.harness.broker import embedded_broker, free_port
from edge_runtime.harness.live.child import running_gateway
from edge_runtime.learning.training import PlaceSamples, train
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.label_writer import LabelWriter
from edge_runtime.web.views import QUERIES, SPANS

DAY = 86400.0
IDLE_SECONDS = 20
LOAD_CLIENTS, STALLED_CLIENTS = 8, 50
PATHS = ["health", "metrics", "api/status", "api/places", *(f"api/{query}" for query in QUERIES)]
CONFIG = """
broker.port = {broker}
page.port = {page}
learner.enabled = false

[models.room]
classes = ["low", "high"]
trigger = ["s0"]
max_disk = "10GB"
"""
fetch = build_opener(ProxyHandler({})).open


def prepare(config: Config, frames: int) -> None:
    model, random = config.models[0], np.random.default_rng(0)
    rows = random.normal(size=(200, len(model.sensors))).astype(np.float32)
    names = [model.spec.classes[int(row[0] > 0)] for row in rows]
    samples = [Sample(row_snapshot(rows[at], at), name, name) for at, name in enumerate(names)]
    train(StateFolder(config.state_dir), model, [PlaceSamples(model, samples)])
    engine, began = ModelEngine(model), time.time() - DAY
    rows[random.random(rows.shape) < 0.2] = np.nan
    packed = [pack(engine.frame(row_snapshot(row, 0)).inputs) for row in rows]
    folder = StateFolder(config.state_dir).model(model.name)
    log = folder.frames()
    writer = FrameWriter(log, model.max_disk)
    first_id, layout = log.next_free_id(began), engine.layout
    for at in range(frames):
        uptime, row = at * DAY / frames, at % len(rows)
        frame_id, moment = first_id + at, began + uptime
        frame = StoredFrame(frame_id, moment, layout, packed[row], names[row])
        writer.append(frame._replace(uptime=uptime, step=at))
    writer.close()
    labels = LabelWriter(folder, model)
    for hour in range(24):
        start = began + 3600 * hour
        label = Label(model.spec.classes[hour % 2], span=(start, start + 1200))
        labels.commit([LabelGiven(model.name, label, DAY)])
    labels.close()


def prediction_delays(config: Config) -> dict[str, float]:
    """Milliseconds from a reading to its prediction, through the broker."""
    arrivals: Queue[float] = Queue()
    delays = []
    with connected(config.broker) as client:
        topic = config.models[0].topic("prediction")  # this broker also sends others' retained ones
        client.message_callback_add(topic, lambda *_: arrivals.put(time.perf_counter()))
        client.subscribe(topic)
        for _ in range(200):
            time.sleep(0.05)
            sent = time.perf_counter()
            client.publish("s/0", "1")
            delays.append(1000 * (arrivals.get(timeout=30) - sent))
    return {"median": statistics.median(delays), "p99": float(np.percentile(delays, 99))}


@contextmanager
def under_load(port: int) -> Iterator[None]:
    """Clients that ask for everything without a pause, beside others that have stalled."""
    stop = threading.Event()

    def ask() -> None:
        while not stop.is_set():
            for url in (f"http://127.0.0.1:{port}/{p}?span={s}" for s in SPANS for p in PATHS):
                fetch(url).read()
            zoomed = (
                f"from={time.time() - DAY / 2}&to={time.time()}"  # never the same, so not reused
            )
            fetch(f"http://127.0.0.1:{port}/api/timeline?{zoomed}").read()

    with ExitStack() as stack:
        for _ in range(STALLED_CLIENTS):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(b"GET /")
        for _ in range(LOAD_CLIENTS):
            thread = threading.Thread(target=ask)
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        yield


def measure(config: Config, port: int, gateway: psutil.Process) -> dict[str, object]:
    def cpu() -> float:
        """To the nanosecond, where psutil counts hundredths of a second."""
        threads = Path(f"/proc/{gateway.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

    figures: dict[str, object] = {"cpu_seconds_to_start": cpu()}
    time.sleep(IDLE_SECONDS / 4)  # for the first tidying
    before = cpu()
    time.sleep(IDLE_SECONDS)
    figures["idle_cpu_percent"] = 100 * (cpu() - before) / IDLE_SECONDS
    figures["idle_mb"] = gateway.memory_info().rss / 1e6
    for path in PATHS:
        before = cpu()
        fetch(f"http://127.0.0.1:{port}/{path}").read()
        time.sleep(0.1)
        figures[f"{path}_cpu_ms"] = 1000 * (cpu() - before)
    figures["mb_after_a_visit"] = gateway.memory_info().rss / 1e6
    figures["prediction_ms"] = prediction_delays(config)
    with under_load(port):
        figures["prediction_ms_under_load"] = prediction_delays(config)
    figures["mb_after_load"] = gateway.memory_info().rss / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=10)
    parser.add_argument("--frames", type=int, default=86400)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, embedded_broker() as broker:
        file, port = Path(folder) / "gateway.toml", free_port()
        sensors = (f'sensors.s{at}.topic = "s/{at}"\n' for at in range(args.sensors))
        file.write_text(CONFIG.format(broker=broker, page=port) + "".join(sensors))
        config = load_config(file)
        prepare(config, args.frames)
        with running_gateway(file):
            gateway = next(each for each in psutil.Process().children() if "run" in each.cmdline())
            print(json.dumps(measure(config, port, gateway), indent=2))


if __name__ == "__main__":
    main()
