"""What today's model makes of recent frames: which sensors it leans on, and where it is unsure."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice
from operator import itemgetter
from typing import Any

import numpy as np

from edge_runtime.config.records import Floats, Inputs, as_reading, stack
from edge_runtime.core.explain import explain
from edge_runtime.core.served import ServedModel
from edge_runtime.store.label_reader import LabelReader
from edge_runtime.tasks import task_for
from edge_runtime.web.window import Sampled, Window

INPUTS_AT_ONCE = 256  # over all the frames of a batch, which bounds its memory
EXPLAINED_FRAMES = 60
MAX_EXPLAINED_INPUTS = 200  # the work grows with the square of this, or faster
BUDGET = 0.5  # seconds of CPU for one answer; a slow model then looks at fewer frames
CANDIDATES = 500
OFFERED = 4
APART = 1 / 40  # of the window: neighbours of one doubtful moment are the same question


class _InPieces(ServedModel):
    """The same model, taking a large batch a little at a time."""

    def __init__(self, whole: ServedModel) -> None:
        self._whole = whole

    def predict_batch(self, inputs: Inputs) -> Floats:
        rows, count = inputs.readings.shape
        step = max(1, INPUTS_AT_ONCE // count)
        pieces = (Inputs(*(part[at : at + step] for part in inputs)) for at in range(0, rows, step))
        return np.concatenate([self._whole.predict_batch(piece) for piece in pieces])


def influence(window: Window) -> dict[str, Any]:
    """How far the answer moves when each sensor is hidden, on average while it has a reading."""
    too_wide = len(window.config.spec.sensors) > MAX_EXPLAINED_INPUTS
    names = [sensor.name for sensor in window.config.sensors]
    moves: dict[str, list[float]] = defaultdict(list)
    frames = 0
    if window.model is not None and not too_wide:
        deadline = time.thread_time() + BUDGET
        for inputs in _most_complete(window):
            _, falls = explain(_InPieces(window.model), window.config, inputs)
            if falls and np.isfinite(list(falls.values())).all():
                frames += 1
                for name in compress(names, ~window.missing(inputs.readings)):
                    moves[name].append(abs(falls[name]))
            if time.thread_time() > deadline:
                break
    means = {name: sum(moves[name]) / len(moves[name]) for name in names if name in moves}
    ranked = sorted(means, key=lambda name: -means[name])
    sensors = [{"name": name, "influence": means[name]} for name in ranked]
    return {"frames": frames, "sensors": sensors, "too_wide": too_wide}


def least_certain(window: Window) -> dict[str, Any]:
    """Frames that can still be labelled and are not, with the least confident answer first."""
    offered: list[dict[str, Any]] = []
    taken: list[float] = []
    window = replace(window, seconds=min(window.seconds, window.config.label_window))
    apart = (window.end - window.start) * APART
    with LabelReader(window.folder) as labels:
        for _, frame in sorted(_judged(window), key=itemgetter(0)):
            moment = frame["time"]
            if any(abs(moment - other) < apart for other in taken):
                continue
            taken.append(moment)  # a labelled one too: its neighbours have had their answer
            if not labels.around(moment, apart / 2, window.folder.place):
                offered.append({**frame, "readings": _readings(window, frame["readings"])})
            if len(offered) == OFFERED:
                break
    return {"frames": offered}


def _most_complete(window: Window) -> list[Inputs]:
    """Labelled frames count too: a sensor that has been dead for days still shows in them."""
    samples = [each.inputs for each in _with_readings(window, EXPLAINED_FRAMES)]
    with LabelReader(window.folder) as labels:
        rows = labels.with_seqs(labels.spread_seqs(EXPLAINED_FRAMES))
    samples += [row.frame.inputs_for(window.layout) for row in rows]
    random.Random(0).shuffle(samples)  # running out of time must not favour the oldest
    samples.sort(key=lambda inputs: int(window.missing(inputs.readings).sum()))
    return samples[:EXPLAINED_FRAMES]


def _judged(window: Window) -> Iterator[tuple[float, dict[str, Any]]]:
    """Each frame with how sure today's model is of it."""
    if window.model is None:
        return
    spec, oldest = window.config.spec, window.uptime - window.config.label_window
    task, count = task_for(spec), min(CANDIDATES, CANDIDATES * 20 // len(spec.sensors))
    samples = (each for each in _with_readings(window, count) if each.stored.uptime > oldest)
    while batch := list(islice(samples, max(1, INPUTS_AT_ONCE // len(spec.sensors)))):
        outputs = window.model.predict_batch(stack([each.inputs for each in batch]))
        for (stored, inputs, _), output in zip(batch, outputs, strict=True):
            if (answer := task.answer(output)) is None:
                continue
            frame: dict[str, Any] = {"id": stored.id, "time": stored.time, "label": answer}
            frame |= {"confidence": task.confidence(output, answer), "readings": inputs.readings}
            if spec.classes:
                yield frame["confidence"], frame
            else:
                _, low, high = output.tolist()
                yield low - high, frame | {"range": [low, high]}


def _with_readings(window: Window, count: int) -> Iterator[Sampled]:
    return (each for each in window.sample(count) if not np.isnan(each.inputs.readings).all())


def _readings(window: Window, readings: Floats) -> list[dict[str, Any]]:
    """The sensors' values in a frame, to remind a person of the moment."""
    shown = []
    values = window.values(readings[None])[0].tolist()
    for sensor, number in zip(window.config.sensors, values, strict=True):
        value: object = None
        if not math.isnan(number):
            value = sensor.categories[int(number)] if sensor.categories else as_reading(number)
        if sensor.name not in window.config.without:
            shown.append({"name": sensor.name, "value": value})
    return shown
