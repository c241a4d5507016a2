"""One sample of each figure. Each function starts a contender afresh, and stops it."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.speed.peer import MODELS
from benchmarks.speed.rig import OURS, TIMER, TORCH, TRIGGER, Rig, rig, wait_until
from benchmarks.speed.traffic import CLASSES, packets, readings
from edge_runtime.config.load import load_config
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.harness.broker import free_port
from edge_runtime.learning.online import OnlineModel
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.store.folder import StateFolder

Figures = dict[str, float]
TAUGHT = 1000  # labels that every contender has learned before it is timed
MB = 1e6
FLOOR = 20_000.0  # messages a second; the search for the highest rate starts here


def steady(
    port: int, kind: str, seconds: float, taught: int = TAUGHT, sensors: int = 24, models: int = 1
) -> Figures:
    """24 topics, 1,000 messages, 10 frames and 1 label a second."""
    with rig(port, kind, sensors, models) as contender:
        _start_taught(contender, TIMER, taught)
        values, truths = readings(500, contender.sensors, seed=1)
        messages = [message for row in values for message in packets(row)]
        stop = threading.Event()
        labeller = threading.Thread(target=_label_each_second, args=(contender, truths, stop))
        labeller.start()
        contender.sender.stream(messages, 1000, 5)  # the learner starts in this time
        before, began = contender.cpu_seconds(), time.monotonic()
        contender.sender.stream(messages, 1000, seconds)
        cpu = (contender.cpu_seconds() - before) / (time.monotonic() - began)
        stop.set()
        labeller.join()
        figures = {"cpu": 100 * cpu, "memory": _peak_memory(contender.process)}
        for learner in contender.process.children()[:1]:
            figures["learner_memory"] = _peak_memory(learner)
        return figures


def highest_rate(port: int, kind: str) -> Figures:
    """Found by bisection: every message read, and the backlog gone 0.2 s after a 3 s stream."""
    with rig(port, kind) as contender:
        _start_taught(contender, TIMER, 200)
        messages = [message for row in readings(500, 24)[0] for message in packets(row)]
        low, high = FLOOR, 10 * FLOOR
        for _ in range(6):
            rate = (low * high) ** 0.5
            before, began = contender.counts()["received"], time.monotonic()
            sent = contender.sender.stream(messages, rate, 3)
            time.sleep(max(0, began + 3.2 - time.monotonic()))
            received = contender.counts()["received"]
            kept_up = received == before + sent and time.monotonic() < began + 3.25
            low, high = (rate, high) if kept_up else (low, rate)
            while received != (received := contender.counts()["received"]):
                time.sleep(0.2)
        return {"rate": low}


def latency(port: int, kind: str) -> Figures:
    """Up to 100 triggers a second, each after its readings, and every frame labelled."""
    with rig(port, kind) as contender:
        _start_taught(contender, TRIGGER, 300)
        values, truths = readings(1000, 24, seed=2)
        chance, delays, end = np.random.default_rng(0), [], time.monotonic() + 8
        for row, truth in zip(values, truths, strict=True):
            if time.monotonic() > end:
                break
            *others, trigger = packets(row)
            contender.sender.send(others)
            time.sleep(chance.uniform(0.002, 0.008))
            sent = time.perf_counter()
            contender.sender.send([trigger])
            arrived, prediction = contender.next_prediction()
            delays.append(arrived - sent)
            time.sleep(0.005)
            contender.label(prediction["id"], truth)
        return {
            "p50": 1000 * float(np.median(delays)),
            "p99": 1000 * float(np.percentile(delays, 99)),
        }


def idle(port: int, kind: str, seconds: float) -> Figures:
    """No messages, a frame every 10 s, and the page on for ours."""
    with rig(port, kind) as contender:
        page = f"[page]\nport = {free_port()}\n[learner]\nidle_exit = '1s'"
        _start_taught(contender, 'every = "10s"', 200 if kind == OURS else 0, page)
        wait_until(lambda: not contender.process.children())
        time.sleep(3)
        before = contender.cpu_seconds()
        time.sleep(seconds)
        cpu = (contender.cpu_seconds() - before) / seconds
        return {"cpu": 100 * cpu, "memory": _peak_memory(contender.process)}


def frame_to_probabilities(kind: str, sensors: int = 24) -> Figures:
    values, truths = readings(2000, sensors)
    names = [f"s{at}" for at in range(sensors)]
    if kind == OURS:
        model = OnlineModel(ModelSpec(sensors=tuple(names), classes=tuple(CLASSES)))
        frames = [model.engine.frame(row_snapshot(row, 0)) for row in values]
        for frame, truth in zip(frames[:300], truths, strict=False):
            model.learn(frame, truth)
        return {"us": _microseconds_each(model.engine.predict, frames)}
    peer = MODELS[kind](names, CLASSES)
    rows = [dict(zip(names, row.tolist(), strict=True)) for row in values]
    for row, truth in zip(rows[:300], truths, strict=False):
        peer.learn(row, truth)
    return {"us": _microseconds_each(peer.predict, rows)}


def backlog(port: int, kind: str, labels: int = 30_000, sensors: int = 24) -> Figures:
    """Ours: from the gateway's start, torch's import included. Peers: their learning call alone."""
    if kind != OURS:
        names = [f"s{at}" for at in range(sensors)]
        values, truths = readings(300 if kind == TORCH else labels // 5, sensors)
        rows = [dict(zip(names, row.tolist(), strict=True)) for row in values]
        peer = MODELS[kind](names, CLASSES)
        each = _microseconds_each(lambda at: peer.learn(rows[at], truths[at]), range(len(rows)))
        return {"rate": 1e6 / each}
    with rig(port, kind, sensors) as contender:
        contender.configure(TIMER)
        _store_labels(contender, labels)
        began = time.monotonic()
        contender.start()
        wait_until(lambda: contender.counts()["labels_learned"] == labels, pause=0.1)
        return {"rate": labels / (time.monotonic() - began)}


def start(port: int, labels: int) -> Figures:
    """From launch to a prediction with a label at a subscriber, with `labels` already learned."""
    with rig(port, OURS) as contender:
        _start_taught(contender, TIMER, labels)
        stop, row = threading.Event(), packets(readings(1, 24)[0][0])

        def send_readings() -> None:
            while not stop.wait(0.02):
                contender.sender.send(row)

        (sensors := threading.Thread(target=send_readings)).start()
        times = []
        for _ in range(3):
            contender.stop()
            began = time.perf_counter()
            contender.start(wait=False)
            while (arrival := contender.next_prediction())[1]["label"] is None:
                pass
            times.append(arrival[0] - began)
        stop.set()
        sensors.join()
        return {"seconds": float(np.median(times))}


def _start_taught(contender: Rig, frames: str, labels: int, extra: str = "") -> None:
    contender.configure(frames, extra)
    if contender.kind == OURS:
        _store_labels(contender, labels)
    contender.start(teach=labels)
    if contender.kind == OURS:
        wait_until(lambda: contender.counts()["labels_learned"] == labels, pause=0.2)


def _store_labels(contender: Rig, count: int) -> None:
    config = load_config(contender.config)
    values, truths = readings(count, contender.sensors)
    engine = ModelEngine(config.models[0])
    stored = [
        StoredFrame(id_, time, engine.layout, pack(inputs), CLASSES[0], step=step)
        for id_, time, inputs, step, _ in map(engine.frame, map(row_snapshot, values, range(count)))
    ]
    for model in config.models:
        folder = StateFolder(config.state_dir).model(model.name)
        with folder.labels(write=True) as labels, labels.transaction():
            labels.add(map(Labelled, stored, truths))


def _label_each_second(contender: Rig, truths: list[str], stop: threading.Event) -> None:
    for truth in truths:
        if stop.wait(0.95):
            return
        contender.skip_predictions()
        contender.label(contender.next_prediction()[1]["id"], truth)


def _peak_memory(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB


def _microseconds_each(call: Callable[[Any], object], items: Sequence[Any]) -> float:
    began = time.process_time()
    for item in items:
        call(item)
    return 1e6 * (time.process_time() - began) / len(items)
