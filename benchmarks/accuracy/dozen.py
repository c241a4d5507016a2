"""Six labels a class in a stream's first half, and none after. The second half is scored."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy import forest
from benchmarks.accuracy.runs import OURS, SENSOR_DATA, UNSEEN, answers, repeat_gaps
from edge_runtime.harness import streams

DATA = (*SENSOR_DATA, *UNSEEN)
WAYS = ("scattered", "sitting")
FOREST = "forest"
LEARNERS = (OURS, FOREST)
SEEDS = 10
ROWS, LABELS, SITTING = 12_000, 6, 60
SURE = 0.9
CLASSES = ("first", "other")


def stream(data: str, way: str, seed: int, folder: Path) -> streams.Stream:
    values, targets, _ = datasets.load(data, folder)
    targets = (targets[:ROWS] > 0).astype(np.int64)  # a room count becomes occupied or not
    random, labelled = np.random.default_rng([seed, 1]), np.zeros(len(targets), bool)
    for target in (0, 1):
        rows = np.flatnonzero(targets[: len(targets) // 2] == target)
        if way == "sitting":  # it lasts longer only if it would hold too few of a rare class
            distance = np.abs(rows - random.choice(rows))
            rows = rows[distance <= max(SITTING, np.sort(distance)[LABELS - 1])]
        labelled[random.choice(rows, LABELS, replace=False)] = True
    return replace(streams.field(values[:ROWS], targets, seed), labelled=labelled, label_delay=0)


def run(data: str, way: str, learner: str, seed: int, folder: Path) -> dict[str, float]:
    rows = stream(data, way, seed, folder)
    half = len(rows.targets) // 2
    if learner == OURS:
        given = repeat_gaps(answers(OURS, rows, CLASSES, seed), len(CLASSES))
        odds = np.array(list(islice(given, half, None)))
    else:
        values, taught = forest.held(rows.readings), rows.labelled
        odds = forest.odds(values[taught], rows.targets[taught], values[half:], len(CLASSES), seed)
    truth = rows.targets[half:]
    wrong, sure = odds.argmax(1) != truth, odds.max(1) >= SURE
    return {
        "error": float(np.mean([wrong[truth == target].mean() for target in (0, 1)])),
        "sure": float(sure.mean()),
        "sure_and_wrong": float((sure & wrong).mean()),
    }
