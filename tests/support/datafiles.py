"""Small files and configs for the tests of history files."""

import math
from datetime import UTC, datetime

from edge_runtime.config.load import load_config

START = datetime(2024, 3, 13, 10, tzinfo=UTC).timestamp()


def write(folder, text, name="data.csv"):
    path = folder / name
    path.write_bytes(text.encode())
    return path


def write_config(folder, sensors, settings='every = "10s"', classes='["empty", "occupied"]'):
    text = f"""state_dir = "state"
[models.office]
classes = {classes}
{settings}
[models.office.sensors]
{sensors}
"""
    return write(folder, text, "config.toml")


def model_with(*args, **kwargs):
    return load_config(write_config(*args, **kwargs)).models[0]


def numbers(array):
    return [None if math.isnan(value) else round(float(value), 3) for value in array]


def frames(history, start=START):
    """Each sample as (seconds after `start`, readings with None for missing, label)."""
    return [
        (round(sample.snapshot.time - start, 3), numbers(sample.snapshot.readings), sample.label)
        for sample in history.samples()
    ]
