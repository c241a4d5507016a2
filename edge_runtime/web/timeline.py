"""Readings, predictions and labels over time, as lists with one entry for each sampled frame."""

from typing import Any

import numpy as np

from edge_runtime.config.records import as_reading
from edge_runtime.store.label_reader import LabelReader
from edge_runtime.web.window import Window

SAMPLES = 720
MOST_SENSORS = 12


def timeline(window: Window) -> dict[str, Any]:
    ids, times, untils, answers, rows = [], [], [], [], []
    for stored, inputs, until in window.sample(SAMPLES):
        ids.append(stored.id)
        times.append(stored.time)
        untils.append(until)
        answers.append(stored.answer)
        rows.append(inputs.readings.copy())  # a view would keep the frame's history in memory
    with LabelReader(window.folder) as labels:
        targets = labels.first_targets(ids)
    order = np.argsort(times, kind="stable").tolist()  # the clock may have been set back
    readings = np.array(rows, np.float32).reshape(len(rows), len(window.layout.sensors))
    values = window.values(readings[order])
    columns: dict[str, list[Any]] = {
        "times": times,
        "until": untils,
        "predictions": answers,
        "labels": targets,
    }
    names = [sensor.name for sensor in window.config.present_sensors]
    shown = (window.sensors or names)[:MOST_SENSORS]
    return {
        "start": window.start,
        "end": window.end,
        "oldest": window.oldest,
        **{name: [column[at] for at in order] for name, column in columns.items()},
        "sensors": [
            {
                "name": sensor.name,
                "categories": sensor.categories,
                "values": list(map(as_reading, values[:, at].tolist())),  # NaN is sent as null
            }
            for at, sensor in enumerate(window.config.sensors)
            if sensor.name in shown
        ],
    }
