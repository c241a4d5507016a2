"""The targets, and one learner's answers to one of them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.sensor_model import plants
from edge_runtime.config.records import Sample
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.evaluation import LearningEvaluation
from edge_runtime.harness.streams import Stream, field
from edge_runtime.sensing.frames import row_snapshot

ROWS = 12_000


class Target(NamedTuple):
    file: str
    column: str
    is_input: Callable[[str], bool]


def _gas_sensor(column: str) -> bool:
    return column.startswith("PT08") or column in ("T", "RH", "AH")


def _all_but(*names: str) -> Callable[[str], bool]:
    return lambda column: column not in (*names, "time", "wd", "anomaly")


TARGETS = {
    "CO": Target("air_quality.csv", "CO(GT)", _gas_sensor),
    "NO2": Target("air_quality.csv", "NO2(GT)", _gas_sensor),
    "turbine NOX": Target("gas_turbine.csv", "NOX", _all_but("CO", "NOX")),
    "appliances": Target("appliances.csv", "Appliances", lambda column: column[-1].isdigit()),
    "PM2.5": Target("Tiantan.csv", "PM2.5", _all_but("PM2.5")),
    # Added after the constants were chosen. Water temperature then shaped the last-label rule.
    "turbine CO": Target("gas_turbine.csv", "CO", _all_but("CO", "NOX")),
    "ozone": Target("Dingling.csv", "O3", _all_but("O3")),
    "water temperature": Target("gecco.csv", "Tp", _all_but("Tp")),
    "lights": Target("appliances.csv", "lights", lambda column: column[-1].isdigit()),
}


def stream_of(name: str, folder: Path, seed: int) -> tuple[Stream, np.ndarray]:
    """The rows with their outages, and the truth, which is NaN where there is no reference."""
    file, column, is_input = TARGETS[name]
    values = plants.read(file, folder, is_input)[:ROWS]
    truth = plants.read(file, folder, column.__eq__)[:ROWS, 0].astype(float)
    stream = field(values, np.zeros(len(values), int), seed)
    stream.labelled[np.isnan(truth)] = False
    return stream, truth


def ours(stream: Stream, truth: np.ndarray, seed: int) -> Iterator[tuple[float, ...]]:
    """The value, the range's ends, and the value from the sensors alone."""
    sensors = tuple(f"x{at}" for at in range(stream.readings.shape[1]))
    evaluation = LearningEvaluation(
        ModelSpec(sensors=sensors, classes=(), task="estimate", seed=seed)
    )
    samples = (
        Sample(
            row_snapshot(readings, row), None, float(truth[row]) if stream.labelled[row] else None
        )
        for row, readings in enumerate(stream.readings)
    )
    for _, prediction in evaluation.run(samples, stream.label_delay):
        has_answer = prediction.output is not None
        yield (*prediction.output, prediction.sensors_output[0]) if has_answer else (np.nan,) * 4


def error(answers: np.ndarray, truth: np.ndarray) -> float:
    """After the first tenth. No answer counts as the one before."""
    misses = np.abs(plants.held(answers[:, None])[:, 0] - truth)
    return float(np.nanmean(misses[len(truth) // 10 :]))
