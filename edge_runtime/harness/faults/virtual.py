"""Rows to steps and back, in virtual time, through the gateway's own decoder and frame builder."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import orjson
from numpy.typing import ArrayLike

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Floats, Sample, Snapshot
from edge_runtime.config.settings import SensorConfig
from edge_runtime.harness.faults.scenario import Scenario
from edge_runtime.harness.faults.steps import Content, Length, Message, Step
from edge_runtime.sensing.decoder import decoder_for
from edge_runtime.sensing.frames import FrameBuilder, row_snapshot


def steps_of(
    samples: Iterable[Sample], sensors: Sequence[SensorConfig], label_wait: Length = 0
) -> Iterator[Step]:
    """One step a row, with one message from each sensor that has a reading in it."""
    ends = np.cumsum([len(sensor.inputs) for sensor in sensors]).tolist()
    places = list(zip(sensors, [0, *ends], ends, strict=False))
    elapsed = 0.0
    for frame, sample in enumerate(samples):
        elapsed += max(sample.snapshot.seconds, 0.0) if frame else 0.0
        row = sample.snapshot.readings.tolist()
        messages = [
            Message(sensor.name, _content(sensor, row[first:end]))
            for sensor, first, end in places
            if not math.isnan(row[first])
        ]
        yield Step(frame, elapsed, messages, sample.label, label_wait, sample)


def _content(sensor: SensorConfig, cells: list[float]) -> Content:
    if sensor.max_length:
        return tuple(cell for cell in cells if not math.isnan(cell))
    return sensor.categories[cells.index(max(cells))] if sensor.map else cells[0]


class Receiver:
    """Turns a step's messages into a snapshot. As in a file, a reading lasts for its own row."""

    def __init__(self, sensors: Sequence[SensorConfig]) -> None:
        plain = [
            SensorConfig(
                name=sensor.name,
                map={str(at): name for at, name in enumerate(sensor.categories)},
                missing_values=() if sensor.map else sensor.missing_values,
                range=sensor.range,
                max_length=sensor.max_length,
                max_age=0.5,  # this clock counts frames
            )
            for sensor in sensors
        ]
        self.builder = FrameBuilder(plain)
        self._inlets = {
            sensor.config.name: (sensor, decoder_for([sensor.config]))
            for sensor in self.builder.sensors
        }
        self._owners = [sensor.name for sensor in sensors for _ in sensor.inputs]

    def receive(self, step: Step) -> Snapshot:
        for name, value, payload in step.messages:
            sensor, decode = self._inlets[name]
            if isinstance(value, str):
                value = sensor.config.categories.index(value)
            sensor.take(decode(payload or orjson.dumps(value))[0], step.frame, step.elapsed)
        built = self.builder.snapshot(step.frame, step.elapsed)
        if step.origin is None:
            return built
        # A row may also know of pulses between rows. They stay where no fault struck.
        original = step.origin.snapshot
        struck = np.array([name in step.faults for name in self._owners])
        return original._replace(
            readings=built.readings,
            low=np.where(struck, built.low, original.low),
            high=np.where(struck, built.high, original.high),
        )


def inject(
    readings: ArrayLike, scenario: Scenario, sensors: Sequence[str] = (), seconds: float = 1.0
) -> Floats:
    """A table [rows, sensors] as a gateway would see it under the faults, with NaN for missing.

    Rows are `seconds` apart. Without names, the columns are called "0", "1" and so on.
    """
    table = np.asarray(readings, np.float32)
    if table.ndim != 2 or not table.shape[1]:
        raise InputError(f"readings must have the shape [rows, sensors], not {list(table.shape)}.")
    names = list(sensors) or [str(column) for column in range(table.shape[1])]
    if not len(set(names)) == len(names) == table.shape[1]:
        raise InputError(f"give {table.shape[1]} different sensor names, one for each column.")
    configs = [SensorConfig(name=name) for name in names]
    rows = (Sample(row_snapshot(row, 0.0, seconds), None, None) for row in table)
    receiver = Receiver(configs)
    damaged = np.empty_like(table)
    for step in scenario.apply(steps_of(rows, configs), names):
        damaged[step.frame] = receiver.receive(step).readings
    return damaged
