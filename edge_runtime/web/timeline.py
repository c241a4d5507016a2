"""Predictions and outages over time, as runs of columns that are ready to draw."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.web.window import Window

COLUMNS = 720
MAX_SENSOR_ROWS = 12
NO_ANSWER, NO_FRAME = -1, -2  # beside the classes' indexes


def timeline(window: Window) -> dict[str, Any]:
    config = window.config
    index: dict[object, int] = {name: at for at, name in enumerate(config.spec.classes)}
    width = (window.end - window.start) / COLUMNS
    answers = np.full(COLUMNS, NO_FRAME)
    missing = np.zeros((COLUMNS, len(config.sensors)), bool)
    for stored, inputs, until in window.sample(COLUMNS):
        # A frame is drawn until the next one paints over it, or until that is overdue.
        first, last = (int((moment - window.start) / width) for moment in (stored.time, until))
        columns = slice(max(first, 0), last + 1)
        answers[columns] = (
            0
            if isinstance(stored.answer, float) and not index
            else index.get(stored.answer, NO_ANSWER)
        )
        missing[columns] = window.missing(inputs.readings)
    shares = missing.sum(0) / max(1, np.count_nonzero(answers != NO_FRAME))
    worst = np.argsort(-shares, kind="stable")[: min(MAX_SENSOR_ROWS, np.count_nonzero(shares))]
    return {
        "start": window.start,
        "end": window.end,
        "columns": COLUMNS,
        "predictions": [run for run in _runs(answers) if run[2] != NO_FRAME],
        "outages": [
            {
                "sensor": config.sensors[at].name,
                "share": float(shares[at]),
                "runs": [run[:2] for run in _runs(missing[:, at]) if run[2]],
            }
            for at in sorted(worst)
        ],
        "more_outages": int(np.count_nonzero(shares)) - len(worst),
    }


def _runs(values: NDArray[Any]) -> list[tuple[int, int, int]]:
    """The first column, the length and the value of each run of equal values."""
    runs, first = [], 0
    for value, equal in groupby(values.tolist()):
        length = len(list(equal))
        runs.append((first, length, value))
        first += length
    return runs
