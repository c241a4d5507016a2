"""Wall time and peak memory of the commands, on small and large generated inputs.

    python -m benchmarks.commands [--rows 1000000]

Each is a fresh process, run once. The river row is a ten-line script on the same file.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.mosquitto import Mosquitto
from benchmarks.speed.traffic import Sender, packet, readings

SENSORS = 6
RIVER = """
import csv, sys
from river import forest
model = forest.ARFClassifier(seed=0)
for row in csv.DictReader(open(sys.argv[1])):
    label, _ = row.pop("label"), row.pop("time")
    x = {name: float(value) for name, value in row.items()}
    model.predict_one(x)
    model.learn_one(x, label)
"""
RIVER_TREES = """
import csv, sys
from river import anomaly, preprocessing
model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
for row in csv.DictReader(open(sys.argv[1])):
    x = {name: float(value) for name, value in row.items() if name not in ("label", "time")}
    model.score_one(x)
    model.learn_one(x)
"""


def timed(title: str, folder: Path, *arguments: str) -> None:
    command = arguments if arguments[0] == "-c" else ("-m", "edge_runtime", *arguments)
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, *command], cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{title}: {log.read().decode()}")
    seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
    print(f"| {title} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


def write_inputs(folder: Path, rows: int) -> None:
    names = [f"s{at}" for at in range(SENSORS)]
    with (folder / "rows.csv").open("w") as file:
        print("time", *names, "label", sep=",", file=file)
        for start in range(0, rows, 1000):  # in parts: a child's peak memory starts from ours
            for at, (row, label) in enumerate(zip(*readings(1000, SENSORS, start), strict=True)):
                cells = (f"{value:.3f}" for value in row.tolist())
                print(1_700_000_000 + 10 * (start + at), *cells, label, sep=",", file=file)
    sensors = "".join(f'sensors.{name}.topic = "{name}"\n' for name in names)
    model = f'[models.plant]\nclasses = ["calm", "busy"]\ntrigger = ["s0"]\n{sensors}'
    (folder / "plant.toml").write_text(model)


def time_file_commands(folder: Path, rows: int, with_peer: bool) -> None:
    write_inputs(folder, rows)
    size, file = f"{rows:,} rows", ("rows.csv", "--label", "label")
    timed(f"`evaluate`, {size}", folder, "evaluate", *file)
    if with_peer:
        timed(f"River's adaptive forest, {size}", folder, "-c", RIVER, "rows.csv")
        report = ("--loss", "0.3", "--report", "report.html")
        timed(f"`evaluate --report`, {size}", folder, "evaluate", *file, *report)
    unlabelled = ("rows.csv", "--task", "watch", "--ignore", "label", "--warm-up", "2000")
    timed(f"`evaluate --task watch`, {size}", folder, "evaluate", *unlabelled)
    if with_peer:
        timed(f"River's half-space trees, {size}", folder, "-c", RIVER_TREES, "rows.csv")
    timed(f"`train`, {size}", folder, "train", "plant.toml", *file)
    for command, *rest in [
        ("status",),
        ("export", "-o", "plant.onnx"),
        ("import", "plant.onnx"),
        ("rollback",),
        ("backup", "copy"),
        ("dump", "-o", "dump.csv"),
    ]:
        timed(f"`{command}` after that", folder, command, "plant.toml", *rest)


def time_discover(folder: Path, topics: int) -> None:
    with Mosquitto() as broker:
        port = broker.port
        messages = [packet(b"site/%d" % at, b'{"temperature": 21.5}') for at in range(topics)]
        sender = Sender(port)
        traffic = threading.Thread(target=sender.stream, args=(messages, 10_000, 4))
        traffic.start()
        listen = ("--port", str(port), "--seconds", "3", "-o", f"found-{topics}.toml")
        timed(f"`discover --seconds 3`, {topics:,} topics", folder, "discover", *listen)
        traffic.join()
        sender.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    largest = parser.parse_args().rows
    print("| command | seconds | peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        timed("`--help`", Path(name), "--help")
        timed("`decode`", Path(name), "decode")
        for topics in (100, 10_000):
            time_discover(Path(name), topics)
    for rows in (20_000, largest):
        with tempfile.TemporaryDirectory() as name:
            time_file_commands(Path(name), rows, with_peer=rows < largest)


if __name__ == "__main__":
    main()
