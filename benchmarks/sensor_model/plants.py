"""The unlabelled data sets, with outages, and the sensor model run over them."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.datasets import find
from edge_runtime.config.records import Assessment, Floats
from edge_runtime.config.settings import ModelConfig, WarmUpLength
from edge_runtime.config.spec import WATCH_STATES, ModelSpec
from edge_runtime.harness.streams import field
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.sensing.sensor_model.model import SensorModel

UPTIME = 0.9


@cache
def _table(name: str, folder: Path) -> dict[str, list[str]]:
    with find(name, folder).open(encoding="utf-8-sig", newline="") as file:
        return {title: cells for title, *cells in zip(*csv.reader(file), strict=True)}


def read(name: str, folder: Path, wanted: Callable[[str], bool]) -> Floats:
    columns = [cells for title, cells in _table(name, folder).items() if wanted(title)]
    cells = [["nan" if cell in ("", "NA") else cell for cell in each] for each in columns]
    return np.array(cells, np.float32).T


def with_outages(values: Floats, seed: int) -> Floats:
    return field(values, np.zeros(len(values), int), seed, UPTIME).readings


def held(readings: Floats) -> Floats:
    """Each gap has the last reading, and before the first it has 0."""
    rows = np.arange(len(readings))[:, None] * ~np.isnan(readings)
    return np.nan_to_num(np.take_along_axis(readings, np.maximum.accumulate(rows), 0))


def watch(readings: Floats, warm_up: int = 500) -> Iterator[Assessment]:
    names = tuple(f"x{at}" for at in range(readings.shape[1]))
    config = ModelConfig.for_rows(ModelSpec(sensors=names, classes=WATCH_STATES, task="watch"))
    model = SensorModel(replace(config, warm_up=WarmUpLength(warm_up)))
    return (model.step(row_snapshot(row, at)) for at, row in enumerate(readings))
