"""Thirty days of a gateway in virtual time, on a real disk: memory, disk use and bytes written.

    python -m benchmarks.soak [--days 30] [--folder FOLDER]

24 noisy sensors report each second, there is a frame a second, and 100 labels a day come an hour
late. The gateway's own parts run, without a broker, and a version is saved for every label. The
learner runs in this process, so its writes and its memory are counted too.
"""

import argparse
import asyncio
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.speed.traffic import CLASSES, readings
from edge_runtime.config.settings import BrokerConfig, ModelConfig, SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.engine import Engine
from edge_runtime.gateway.housekeeping import PlaceHousekeeping
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.learning.training import export_trainer
from edge_runtime.learning.training_session import TrainingSession
from edge_runtime.store.folder import StateFolder

DAY, LATE, LABEL_EVERY, SENSORS = 86_400, 3600, 864, 24
MB = 1e6


async def soak(path: Path, days: int) -> None:
    names = tuple(f"s{at}" for at in range(SENSORS))
    config = ModelConfig(
        name="plant",
        spec=ModelSpec(sensors=names, classes=tuple(CLASSES)),
        sensors=tuple(SensorConfig(name=name, topic=name) for name in names),
        every=1.0,
    )
    values, truths = readings(10_007, SENSORS)
    rows = values.tolist()
    second, start, process = 0, time.time(), psutil.Process()
    with patch("time.monotonic", lambda: float(second)), patch("time.time", lambda: start + second):
        problems, folder = Problems(), StateFolder(path).model(config.name)
        link = SensorLink(BrokerConfig(), "unconnected", problems, Engine(), lambda events: None)
        model = LiveModel(config, folder, problems, ThreadPoolExecutor(1), lambda model: None)
        model.places[""] = place = LivePlace(config, model, link, problems)
        housekeeping = PlaceHousekeeping(place, problems)
        folder.labels(write=True).close()
        session = TrainingSession(folder, config.spec, config.max_disk, export_trainer)
        written = process.io_counters().write_bytes
        print("day  memory MB  disk MB  written MB  labels")
        for second in range(1, days * DAY + 1):
            for sensor, value in zip(place.engine.sensors, rows[second % len(rows)], strict=True):
                sensor.take(value, second, start + second)
            place.tick()
            if second % 2 == 0:
                await housekeeping.tidy()
            if second % LABEL_EVERY == 0 and second > LATE:
                truth = truths[(second - LATE) % len(rows)]
                place.take_label(
                    b'{"time": %f, "label": "%s"}' % (start + second - LATE, truth.encode()), None
                )
                await model.labels.commit()
                session.learn_pending()
                session.finish()
                session.save()
                await model.versions.refresh()
            if second % DAY == 0:
                await model.labels.refresh_summary()
                learned = model.labels.summary["labels_learned"]
                before, written = written, process.io_counters().write_bytes
                disk = sum(file.stat().st_size for file in path.rglob("*"))
                print(
                    f"{second // DAY:3}  {process.memory_info().rss / MB:9.1f}  {disk / MB:7.1f}"
                    f"  {(written - before) / MB:10.1f}  {learned:6}",
                    *problems.messages(),
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--folder", default=".", help="on the disk to measure; not a tmpfs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        asyncio.run(soak(Path(folder), args.days))


if __name__ == "__main__":
    main()
