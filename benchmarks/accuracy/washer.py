"""One recorded wash, taught by four ranges through `train`, and then run longer, shorter and
with other power through `evaluate --trained`."""

import csv
import json
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy import forest
from edge_runtime.cli.main import main
from edge_runtime.config.load import load_config
from edge_runtime.config.records import Floats, Frame, Prediction
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.samples import open_file
from edge_runtime.tasks.classify.debounce import Debouncer

SEEDS = 5
CLASSES = ("idle", "running", "finished")
START, STOP, UNLOADED = (
    datetime.fromisoformat(f"2025-09-17T{time}Z").timestamp()
    for time in ("16:33:16", "18:53:14", "19:08:00")
)
VARIANTS = list(product((1, 0.85, 1.2), (1, 0.9, 1.1)))  # of the cycle's length, and its power
CONFIG = """[models.washer]
classes = {classes}
seed = {seed}
sensors.power = {{ topic = "washer/power", column = "sensor.washing_machine_power" }}
"""


def run(learner: str, seed: int, folder: Path) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        config = Path(scratch, "config.toml")
        config.write_text(CONFIG.format(classes=json.dumps(CLASSES), seed=seed))
        files = [_write_cycle(folder, Path(scratch), *variant) for variant in VARIANTS]
        score = _forest if learner == "forest" else _ours
        accuracies, changes = zip(*score(config, files, seed), strict=True)
    return {
        "taught": accuracies[0],
        "worst": min(accuracies),
        "three_changes": changes.count(3) / len(changes),
    }


def _ours(config: Path, files: list[tuple[Path, Path]], seed: int) -> list[tuple[float, int]]:
    def command(*arguments: object) -> Any:
        with redirect_stdout(printed := StringIO()), redirect_stderr(complaint := StringIO()):
            status = main([*map(str, arguments), "--json"])
        assert status == 0, complaint.getvalue()
        return json.loads(printed.getvalue())

    command("train", config, files[0][0], "--labels", files[0][1])
    results = (
        command("evaluate", history, "--labels", labels, "--config", config, "--trained")
        for history, labels in files
    )
    return [(each["accuracy"], each["state_changes"]) for each in results]


def _forest(config: Path, files: list[tuple[Path, Path]], seed: int) -> list[tuple[float, int]]:
    """On our own history channels, and through our own debouncing."""
    model = load_config(config).models[0]

    def read(history: Path, labels: Path) -> tuple[list[Frame], Floats, Any]:
        file = open_file(history, model=model, options=FileOptions(labels=labels), as_live=True)
        engine, samples = ModelEngine(model), [each for each in file.samples() if each.truth]
        frames = [engine.frame(each.snapshot) for each in samples]
        features = np.array([each.inputs.history.ravel() for each in frames])
        return frames, features, np.array([CLASSES.index(str(each.truth)) for each in samples])

    results, (_, lessons, taught) = [], read(*files[0])
    for frames, exam, truth in (read(*each) for each in files):
        odds, debouncer = forest.odds(lessons, taught, exam, len(CLASSES), seed), Debouncer(CLASSES)
        changes = sum(
            debouncer.step(Prediction(frame, CLASSES[output.argmax()], output, 1))
            for frame, output in zip(frames, odds, strict=True)
        )
        results.append((float((odds.argmax(1) == truth).mean()), changes - 1))
    return results


def _write_cycle(folder: Path, scratch: Path, length: float, power: float) -> tuple[Path, Path]:
    def moved(time: float) -> str:
        time += (length - 1) * (min(max(time, START), STOP) - START)
        return datetime.fromtimestamp(time, UTC).isoformat()

    source = datasets.find("home_assistant_history.csv", folder)
    header, *rows = csv.reader(source.read_text().splitlines())
    times = [datetime.fromisoformat(row[2]).timestamp() for row in rows]
    readings = [
        (entity, f"{float(watts) * power:.3f}", moved(time))
        for (entity, watts, _), time in zip(rows, times, strict=True)
    ]
    edges = pairwise(map(moved, (times[0], START, STOP, UNLOADED, times[-1])))
    ranges = [(*ends, name) for ends, name in zip(edges, (*CLASSES, "idle"), strict=True)]
    paths = scratch / f"history-{length}-{power}.csv", scratch / f"labels-{length}-{power}.csv"
    for path, table in zip(
        paths, ([header, *readings], [("from", "to", "label"), *ranges]), strict=True
    ):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(table)
    return paths
