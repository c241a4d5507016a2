"""Invented sensors: a hidden class that changes now and then, and readings that follow it."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.frames import row_snapshot

ROOM_CLASSES = ("empty", "working", "meeting")
# Each sensor's usual reading in each class, and its noise. No single one tells all three apart.
ROOM_LEVELS = {
    "temperature": ((20.0, 21.0, 21.8), 0.7),
    "humidity": ((40.0, 42.0, 47.0), 3.0),
    "co2": ((560.0, 760.0, 1100.0), 120.0),
    "light": ((140.0, 430.0, 380.0), 55.0),
    "noise": ((36.0, 42.0, 58.0), 4.5),
    "power": ((110.0, 320.0, 220.0), 45.0),
}
ROOM_SENSORS = tuple(SensorConfig(name=name, topic=f"sim/{name}") for name in ROOM_LEVELS)
MEAN_STAY = 12  # frames from one draw of the class to the next
WRONG_CATEGORY = 0.15


def simulated_samples(
    sensors: Sequence[SensorConfig] = ROOM_SENSORS,
    classes: Sequence[str] = ROOM_CLASSES,
    seed: int = 0,
    seconds: float = 1.0,
) -> Iterator[Sample]:
    """An endless stream, one row every `seconds`: a room, or values that suit the sensors given."""
    random = np.random.default_rng(seed % 2**64)
    is_room = tuple(classes) == ROOM_CLASSES
    levels = [_levels(sensor, len(classes), is_room, random) for sensor in sensors]
    state = 0
    for frame in itertools.count():
        if random.random() < 1 / MEAN_STAY:
            state = int(random.integers(len(classes)))
        cells = [
            cell
            for sensor, (means, noise) in zip(sensors, levels, strict=True)
            for cell in _cells(sensor, means[state], noise, random)
        ]
        snapshot = row_snapshot(np.array(cells, np.float32), frame * seconds, seconds)
        yield Sample(snapshot, classes[state], classes[state])


def _levels(
    sensor: SensorConfig, classes: int, is_room: bool, random: np.random.Generator
) -> tuple[NDArray[np.floating[Any]], float]:
    if sensor.map:
        return random.permutation(classes) % len(sensor.categories) * 1.0, WRONG_CATEGORY
    if is_room and sensor.name in ROOM_LEVELS and not sensor.range:
        means, noise = ROOM_LEVELS[sensor.name]
        return np.array(means), noise
    low, high = np.clip(sensor.range or (0.0, 100.0), -1e9, 1e9)
    shares = random.permutation(np.linspace(0.35, 0.65, classes))
    return low + shares * (high - low), (high - low) / 10


def _cells(
    sensor: SensorConfig, mean: float, noise: float, random: np.random.Generator
) -> list[float]:
    count = len(sensor.inputs)
    if sensor.map:
        category = random.integers(count) if random.random() < noise else mean
        return [float(index == category) for index in range(count)]
    values = random.normal(mean, noise, count)
    return list(values.clip(*sensor.range) if sensor.range else values)
