"""PM2.5 at six Beijing stations, of which two have references."""

import tempfile
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.numbers.peers import REFIT_EVERY
from benchmarks.numbers.runs import error
from benchmarks.places.site import Site
from benchmarks.sensor_model import plants
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.streams import Stream, field

STATIONS = ("Dingling", "Dongsi", "Gucheng", "Huairou", "Shunyi", "Tiantan")
PAIRS = list(combinations(STATIONS, 2))
DELAY = 60


class Result(NamedTuple):
    error: float  # at the four stations without references
    held: float
    forest: float
    differing: int


def run(folder: Path, seed: int, uptime: float, with_peer: bool = True) -> Result:
    """The seed also chooses the two stations."""
    streams, truths, taught = {}, {}, PAIRS[seed * 7 % len(PAIRS)]
    for at, name in enumerate(STATIONS):
        file = f"{name}.csv"
        values = plants.read(file, folder, lambda column: column not in ("time", "wd", "PM2.5"))
        truths[name] = plants.read(file, folder, "PM2.5".__eq__)[:, 0].astype(float)
        streams[name] = field(values, np.zeros(len(values), int), seed * 10 + at, uptime)
        streams[name].labelled[np.isnan(truths[name]) | (name not in taught)] = False
    labels = {
        name: {int(row): float(truths[name][row]) for row in np.flatnonzero(stream.labelled)}
        for name, stream in streams.items()
    }
    sensors = tuple(f"x{at}" for at in range(values.shape[1]))
    with tempfile.TemporaryDirectory() as path:
        site = Site(ModelSpec(sensors=sensors, classes=(), task="estimate"), STATIONS, Path(path))
        outputs = site.run({name: each.readings for name, each in streams.items()}, labels, DELAY)
        differing = len(site.versions.differing)
    rest = [name for name in STATIONS if name not in taught]
    truth, (value, low, high) = (
        np.array([truths[n] for n in rest]),
        np.array([outputs[n] for n in rest]).T,
    )
    is_scored = ~np.isnan(truth.T + value) & (np.arange(len(value)) >= len(value) // 10)[:, None]
    peer = refitted_forest(streams, truths, rest, seed) if with_peer else {}
    return Result(
        np.mean([error(outputs[name][:, 0], truths[name]) for name in rest]),
        ((low <= truth.T) & (high >= truth.T))[is_scored].mean(),
        np.mean([error(each, truths[name]) for name, each in peer.items()] or np.nan),
        differing,
    )


def refitted_forest(
    streams: dict[str, Stream], truths: dict[str, np.ndarray], asked: list[str], seed: int
) -> dict[str, np.ndarray]:
    """On all the references that have come, with each sensor's last value held."""
    from sklearn.ensemble import RandomForestRegressor

    held = {name: plants.held(each.readings) for name, each in streams.items()}
    answers = {name: np.full(len(truths[name]), np.nan) for name in asked}
    for start in range(REFIT_EVERY, len(truths[asked[0]]), REFIT_EVERY):
        known = {
            name: np.flatnonzero(each.labelled[: start - DELAY]) for name, each in streams.items()
        }
        x, y = (
            np.concatenate([part[n][rows] for n, rows in known.items()]) for part in (held, truths)
        )
        forest = RandomForestRegressor(60, min_samples_leaf=2, max_features=0.5, random_state=seed)
        forest.fit(x, y)
        for name in asked:
            answers[name][start:][:REFIT_EVERY] = forest.predict(held[name][start:][:REFIT_EVERY])
    return answers
