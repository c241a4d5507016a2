"""`demo`: a broker, failing sensors, and the real gateway and learner, in a temporary folder."""

import argparse
import importlib.util
import json
import math
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edge_runtime.cli.simulate import positive
from edge_runtime.cli.status import read_status
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import Config
from edge_runtime.gateway.client import connected
from edge_runtime.harness.faults import LateLabels, Malformed, Outage, Scale, Scenario, Spike
from edge_runtime.harness.faults.virtual import steps_of
from edge_runtime.harness.live.child import Child, running_gateway
from edge_runtime.harness.live.encoder import PayloadEncoder
from edge_runtime.harness.live.player import Player
from edge_runtime.harness.live.tally import Tally
from edge_runtime.harness.report.page import percent
from edge_runtime.harness.simulated import ROOM_CLASSES, ROOM_SENSORS, simulated_samples

LIAR, LIE_BEGINS, LIE_LASTS, LIE_EVERY = "co2", 400, 300, 900  # frames
LIES = [
    Scale(sensors=(LIAR,), size=10.0, start=start, end=start + LIE_LASTS)
    for start in range(LIE_BEGINS, 20 * LIE_EVERY, LIE_EVERY)
]
FAULTS = (
    Outage(rate=0.25, length=50),
    Spike(rate=0.005),
    *LIES,
    Malformed(rate=0.01),
    LateLabels(by=10),
)
WINDOW = 200  # the answers that the accuracy covers
STATUS_SECONDS = 0.5
CONFIG = """
[broker]
port = {broker_port}

[page]
enabled = true
port = {page_port}

[models.room]
classes = {classes}
every = "50ms"
warm_up = "300 frames"

[models.room.sensors]
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seconds", type=positive, default=math.inf, metavar="N", help="default: until Ctrl-C")
    add("--seed", type=int, default=0, help="of the room and its faults")
    add("--json", action="store_true", help="print the final figures as JSON")


def run(args: argparse.Namespace) -> int:
    from edge_runtime.harness.broker import embedded_broker, free_port  # needs the demo extra

    if not importlib.util.find_spec("torch"):
        raise ModuleNotFoundError(name="torch")
    with (
        _signals_interrupt(),
        tempfile.TemporaryDirectory(prefix="edge-runtime-demo-") as folder,
        embedded_broker() as port,
    ):
        file = _write_config(Path(folder), port, free_port())
        config = load_config(file)
        with running_gateway(file) as gateway:
            figures = _watch(args, config, gateway)
        figures |= _learning(config)
    print(json.dumps(figures) if args.json else _in_words(figures))
    return 0


def _write_config(folder: Path, broker_port: int, page_port: int) -> Path:
    classes = json.dumps(ROOM_CLASSES)
    text = CONFIG.format(broker_port=broker_port, page_port=page_port, classes=classes)
    for sensor in ROOM_SENSORS:
        text += (
            f'{sensor.name} = {{ topic = "{sensor.topic}", max_age = "120ms", stand_in = true }}\n'
        )
    file = folder / "demo.toml"
    file.write_text(text)
    return file


def _watch(args: argparse.Namespace, config: Config, gateway: Child) -> dict[str, Any]:
    from rich.console import Console

    from edge_runtime.harness.demo_view import DemoView

    assert config.page
    page = f"http://{config.page.host}:{config.page.port}/"
    model, names = config.models[0], [sensor.name for sensor in ROOM_SENSORS]
    healthy = steps_of(simulated_samples(seed=args.seed), model.sensors)
    steps = Scenario(FAULTS, args.seed).apply(healthy, names, ROOM_CLASSES)
    tally = Tally(ROOM_CLASSES, answered_only=True)
    start, next_status = time.monotonic(), 0.0
    figures: dict[str, Any] = {"accuracy_window": WINDOW, "frames_with_suspects": Counter()}

    def measure() -> None:
        figures["seconds"] = round(time.monotonic() - start, 1)
        figures["predictions"] = tally.frames
        figures["unanswered"] = tally.unanswered
        recent = tally.accuracies(last=WINDOW)
        figures["accuracy"], figures["baseline_accuracy"] = recent["model"], recent["majority"]

    with (
        suppress(KeyboardInterrupt),
        connected(config.broker) as client,
        DemoView(Console(stderr=args.json), names, page, WINDOW) as view,
    ):
        player = Player(client, PayloadEncoder(model.sensors).encode, model, math.inf, tally.teach)
        for step, answer in player.play(steps, args.seconds):
            tally.add(step, answer)
            measure()
            if time.monotonic() >= next_status:
                gateway.check()
                figures.update(_learning(config))
                next_status = time.monotonic() + STATUS_SECONDS
            if answer:
                figures["frames_with_suspects"].update(answer.suspects)
                view.show(step, answer, figures)
    measure()
    return figures


def _learning(config: Config) -> dict[str, Any]:
    status = read_status(config)["models"]["room"]
    return {key: status[key] for key in ("labels_learned", "model_version")}


def _in_words(figures: dict[str, Any]) -> str:
    done = f"{figures['predictions']:,} predictions, {figures['labels_learned']:,} labels learned."
    if figures["accuracy"] is None:
        return f"{done} The model had not answered yet: give it more --seconds."
    return (
        f"{done}\nRecent accuracy {percent(figures['accuracy'])}, "
        f"against {percent(figures['baseline_accuracy'])} for the majority class."
    )


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """SIGTERM and a closed terminal act as Ctrl-C does, so that everything is cleaned up."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
