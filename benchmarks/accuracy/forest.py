"""The peer that is not online: scikit-learn's random forest, fitted afresh on all labels so far."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from edge_runtime.config.records import Floats
from edge_runtime.harness.streams import Stream

NAME = "refitted forest"
TREES = 60
GROWTH = 1.05  # of the labels, between two fits
RECENT = 32  # rows, for each sensor's trend and spread


def held(readings: Floats) -> Floats:
    """Each sensor's last value."""
    rows = np.where(np.isnan(readings), 0, np.arange(len(readings))[:, None])
    return np.take_along_axis(readings, np.maximum.accumulate(rows), 0)


def with_trend_and_spread(readings: Floats) -> Floats:
    values = held(readings)
    padded = np.pad(values, [(RECENT - 1, 0), (0, 0)], "edge")
    recent = np.lib.stride_tricks.sliding_window_view(padded, RECENT, 0)
    return np.hstack([values, values - recent.mean(2), recent.std(2)])


def odds(
    lessons: Floats, targets: NDArray[np.int64], exam: Floats, classes: int, seed: int
) -> Floats:
    forest = RandomForestClassifier(TREES, random_state=seed).fit(lessons, targets)
    result = np.zeros((len(exam), classes), np.float32)
    result[:, forest.classes_] = forest.predict_proba(exam)
    return result


def answers(stream: Stream, classes: int, seed: int) -> Iterator[Floats | None]:
    features, rows = with_trend_and_spread(stream.readings), np.flatnonzero(stream.labelled)
    usable_from = np.append(rows + stream.label_delay + 1, len(features)).clip(max=len(features))
    yield from [None] * usable_from[0]
    count = 1
    while usable_from[count - 1] < len(features):
        more = min(max(count + 1, int(count * GROWTH)), len(rows) + 1)
        exam = features[usable_from[count - 1] : usable_from[more - 1]]
        yield from odds(features[rows[:count]], stream.targets[rows[:count]], exam, classes, seed)
        count = more
