"""What else a user might do. Each gets every sensor's last value, and the same late labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.sensor_model import plants
from edge_runtime.harness.streams import Stream

REFIT_EVERY = 200  # rows


def _known_rows(stream: Stream, row: int) -> np.ndarray:
    """Those whose label has come before this row is answered."""
    return np.flatnonzero(stream.labelled[: max(row - stream.label_delay, 0)])


def _baseline(
    stream: Stream, truth: np.ndarray, rule: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    rows, answers = (
        np.flatnonzero(stream.labelled),
        np.full(len(truth) + stream.label_delay + 1, np.nan),
    )
    answers[rows + stream.label_delay + 1] = rule(truth[rows])
    return answers[: len(truth)]


def running_mean(stream: Stream, truth: np.ndarray, seed: int) -> np.ndarray:
    return _baseline(stream, truth, lambda labels: labels.cumsum() / np.arange(1, len(labels) + 1))


def last_reference(stream: Stream, truth: np.ndarray, seed: int) -> np.ndarray:
    return _baseline(stream, truth, lambda labels: labels)


def refitted_forest(stream: Stream, truth: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestRegressor

    held, answers = plants.held(stream.readings), np.full(len(truth), np.nan)
    for start in range(0, len(truth), REFIT_EVERY):
        if len(rows := _known_rows(stream, start)):
            forest = RandomForestRegressor(
                60, min_samples_leaf=2, max_features=0.5, random_state=seed
            )
            later = slice(start, start + REFIT_EVERY)
            answers[later] = forest.fit(held[rows], truth[rows]).predict(held[later])
    return answers


def _river(build: Callable[[int], Any]) -> Callable[[Stream, np.ndarray, int], np.ndarray]:
    def answers(stream: Stream, truth: np.ndarray, seed: int) -> Iterator[float]:
        model, rows = (
            build(seed),
            [dict(enumerate(row)) for row in plants.held(stream.readings).tolist()],
        )
        for at, row in enumerate(rows):
            yield model.predict_one(row)
            if (late := at - stream.label_delay) >= 0 and stream.labelled[late]:
                model.learn_one(rows[late], float(truth[late]))

    return lambda *arguments: np.fromiter(answers(*arguments), float)


def _linear(optimiser: str, rate: float) -> Any:
    from river import linear_model, optim, preprocessing

    regression = linear_model.LinearRegression(getattr(optim, optimiser)(rate))
    return preprocessing.TargetStandardScaler(preprocessing.StandardScaler() | regression)


def _adaptive_forest(seed: int) -> Any:
    from river import forest

    return forest.ARFRegressor(seed=seed)


PEERS = {
    "running mean": running_mean,
    "last reference": last_reference,
    "River linear, SGD": _river(lambda seed: _linear("SGD", 0.01)),
    "River linear, AdaGrad": _river(lambda seed: _linear("AdaGrad", 0.1)),
    "River forest": _river(_adaptive_forest),
    "refitted forest": refitted_forest,
}
