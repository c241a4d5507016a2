"""A classifier's errors while the sensor that matters most is wrong."""

from pathlib import Path

import numpy as np

from benchmarks import datasets
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.online import OnlineModel
from edge_runtime.sensing.frames import row_snapshot

DATA = {"occupancy": (2, 10_808), "weather": (2, 6000)}  # the column, and the rows taught
PEERS = ("believing every sensor",)
ROWS, LABEL_RATE = 4000, 0.1


def run(data: str, learner: str, seed: int, folder: Path) -> dict[str, float]:
    (values, targets, classes), (column, taught) = datasets.load(data, folder), DATA[data]
    sensors = tuple(f"x{at}" for at in range(values.shape[1]))
    model = OnlineModel(
        ModelSpec(sensors=sensors, classes=classes, seed=seed, mask_suspects=learner not in PEERS)
    )
    for row, is_labelled in enumerate(np.random.default_rng(seed).random(taught) < LABEL_RATE):
        prediction = model.predict(row_snapshot(values[row], row))
        if is_labelled:
            model.learn(prediction.frame, classes[targets[row]])
    model.flush()
    before, later = values[:taught, column], slice(taught, taught + ROWS)
    true = values[later, column]
    errors, engine = {}, model.engine
    for fault, column_then in {
        "healthy": true,
        "dead": np.nan,
        "3 deviations too high": true + 3 * before.std(),
        "stuck at its 90th percentile": np.percentile(before, 90),
        "1,000 times too large": true * 1000,
    }.items():
        readings = values[later].copy()
        readings[:, column] = column_then
        with engine.trial(ROWS):
            answers = [
                engine.predict(engine.frame(row_snapshot(row, 0))).answer for row in readings
            ]
        errors[fault] = float(np.mean(np.array(answers) != np.array(classes)[targets[later]]))
    return errors
