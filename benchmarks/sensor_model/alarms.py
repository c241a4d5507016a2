"""Alarms without labels, row by row at the default threshold."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.sensor_model import plants
from edge_runtime.config.records import Floats
from edge_runtime.tasks.watch.scores import AlarmScores


class Plant(NamedTuple):
    runs: list[tuple[str, ...]]  # each run's files
    warm_up: int
    rows_a_day: int


_TEP_FAULTS = (1, 4, 5, 10, 11, 16, 19, 20)
DATA = {
    "tep": Plant([("normal_train.csv", f"test_{n:02}.csv") for n in _TEP_FAULTS], 500, 480),
    "batadal": Plant([("normal.csv", "test_2017.csv")], 8761, 24),
    "gecco": Plant([("gecco.csv",)], 14_400, 1440),
}
PERCENTILE, ROWS_ABOVE = 99.9, 3


def hotelling(scaled: Floats, warm_up: int, seed: int) -> Floats:
    precision = np.linalg.pinv(np.cov(scaled[:warm_up].T))
    return ((scaled @ precision) * scaled).sum(1)


def isolation_forest(scaled: Floats, warm_up: int, seed: int) -> Floats:
    from sklearn.ensemble import IsolationForest

    return -IsolationForest(random_state=seed).fit(scaled[:warm_up]).score_samples(scaled)


def nearest_neighbours(scaled: Floats, warm_up: int, seed: int) -> Floats:
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=5).fit(scaled[:warm_up])
    return np.vstack([index.kneighbors()[0], index.kneighbors(scaled[warm_up:])[0]]).mean(1)


def half_space_trees(scaled: Floats, warm_up: int, seed: int) -> Floats:
    from river.anomaly import HalfSpaceTrees

    trees, scores = HalfSpaceTrees(seed=seed), []
    low, span = scaled[:warm_up].min(0), np.ptp(scaled[:warm_up], axis=0) + 1e-9
    for row in ((scaled - low) / span).tolist():
        scores.append(trees.score_one(named := dict(enumerate(row))))
        trees.learn_one(named)
    return np.array(scores)


PEERS: dict[str, Callable[[Floats, int, int], Floats]] = {
    "largest z-score": lambda scaled, *_: np.abs(scaled).max(1),
    "Hotelling's T²": hotelling,
    "isolation forest": isolation_forest,
    "nearest neighbours": nearest_neighbours,
    "half-space trees": half_space_trees,
}


def detect(learner: str, readings: Floats, warm_up: int, seed: int) -> tuple[Floats, Floats]:
    """Each row's score and alarm."""
    if learner not in PEERS:
        scores, alarms = np.array([each[:2] for each in plants.watch(readings, warm_up)]).T
        return scores, alarms > 0
    centre, scale = np.nanmean(readings[:warm_up], 0), np.nanstd(readings[:warm_up], 0)
    scaled = plants.held((readings - centre) / np.where(scale > 1e-9, scale, 1)).astype(float)
    scores = PEERS[learner](scaled, warm_up, seed)
    is_above = scores > np.percentile(scores[:warm_up], PERCENTILE)
    return scores, np.convolve(is_above, np.ones(ROWS_ABOVE))[: len(scores)] == ROWS_ABOVE


def run(data: str, learner: str, seed: int, folder: Path) -> dict[str, float]:
    from sklearn.metrics import average_precision_score

    plant, totals, truths, all_scores = DATA[data], AlarmScores(), [], []
    for files in plant.runs:
        values, labels = (
            np.vstack([plants.read(file, folder, wanted) for file in files])
            for wanted in (lambda c: c not in ("time", "anomaly"), lambda c: c == "anomaly")
        )
        found = detect(learner, plants.with_outages(values, seed), plant.warm_up, seed)
        truth, scores, alarms = (each[plant.warm_up :] for each in (labels[:, 0] > 0, *found))
        for is_fault, is_alarm in zip(truth.tolist(), alarms.tolist(), strict=True):
            totals.add(is_fault, is_alarm)
        totals.add(None, False)  # an alarm does not last into the next run
        truths += truth.tolist()
        all_scores += scores.tolist()
    summary = totals.summary()
    return {
        "F1": summary["f1"],
        "false alarms": summary["false_alarm_rate"],
        "events caught": summary["events_caught"],
        "of": summary["events"],
        "delay, rows": np.nan if summary["median_delay"] is None else summary["median_delay"],
        "stray alarms a day": summary["stray_alarms"] * plant.rows_a_day / truths.count(False),
        "average precision": float(average_precision_score(truths, all_scores)),
    }
