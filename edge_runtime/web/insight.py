"""What today's model makes of recent frames: which sensors it leans on, and where it is unsure."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Floats, Inputs, Target, stack
from edge_runtime.core.explain import explain
from edge_runtime.core.served import ServedModel
from edge_runtime.tasks import task_for
from edge_runtime.web.window import Sampled, Window

INPUTS_AT_ONCE = 256  # over all the frames of a batch, which bounds its memory
EXPLAINED_FRAMES = 60
MAX_EXPLAINED_INPUTS = 200  # the work grows with the square of this, or faster
BUDGET = 0.5  # seconds of CPU for one answer; a slow model then looks at fewer frames
CANDIDATES = 500
OFFERED = 4
APART = 1 / 40  # of the window: neighbours of one doubtful moment are the same question
SHOWN_READINGS = 8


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
    """How far, on average, the answer's probability moves when each sensor is hidden."""
    too_wide = len(window.config.spec.sensors) > MAX_EXPLAINED_INPUTS
    moved: dict[str, float] = defaultdict(float)
    frames = 0
    if window.model is not None and not too_wide:
        samples = [each.inputs for each in _with_readings(window, EXPLAINED_FRAMES)]
        random.Random(0).shuffle(samples)  # running out of time must not favour the oldest
        deadline = time.thread_time() + BUDGET
        for inputs in samples:
            _, falls = explain(_InPieces(window.model), window.config, inputs)
            if falls and np.isfinite(list(falls.values())).all():
                frames += 1
                for name, fall in falls.items():
                    moved[name] += abs(fall)
            if time.thread_time() > deadline:
                break
    ranked = sorted(moved.items(), key=lambda item: -item[1])
    sensors = [{"name": name, "influence": total / frames} for name, total in ranked]
    return {"frames": frames, "sensors": sensors, "too_wide": too_wide}


def least_certain(window: Window) -> dict[str, Any]:
    """Frames that can still be labelled and are not, with the least confident answer first."""
    offered: list[dict[str, Any]] = []
    taken: list[float] = []
    apart = (window.end - window.start) * APART
    with window.folder.labels() as labels:
        for confidence, frame_id, moment, guess in sorted(_judged(window)):
            if any(abs(moment - other) < apart for other in taken):
                continue
            taken.append(moment)  # a labelled one too: its neighbours have had their answer
            if labels.get(frame_id) is None and (readings := _readings(window, frame_id)):
                about = {"id": frame_id, "time": moment, "label": guess, "confidence": confidence}
                offered.append({**about, "readings": readings})
            if len(offered) == OFFERED:
                break
    return {"frames": offered}


def _judged(window: Window) -> Iterator[tuple[float, int, float, Target]]:
    if window.model is None or not window.config.spec.classes:
        return
    spec, oldest = window.config.spec, window.uptime - window.config.label_window
    task, count = task_for(spec), min(CANDIDATES, CANDIDATES * 20 // len(spec.sensors))
    samples = (each for each in _with_readings(window, count) if each.stored.uptime > oldest)
    while batch := list(islice(samples, max(1, INPUTS_AT_ONCE // len(spec.sensors)))):
        outputs = window.model.predict_batch(stack([each.inputs for each in batch]))
        for (stored, _, _), output in zip(batch, outputs, strict=True):
            if (answer := task.answer(output)) is not None:
                yield task.confidence(output, answer), stored.id, stored.time, answer


def _with_readings(window: Window, count: int) -> Iterator[Sampled]:
    return (each for each in window.sample(count) if not np.isnan(each.inputs.readings).all())


def _readings(window: Window, frame_id: int) -> list[dict[str, Any]]:
    """The first sensors' values in a frame, to remind a person of the moment."""
    stored = window.frames.get(frame_id)
    if stored is None:
        return []
    readings = stored.inputs_for(FrameLayout.of(window.config.spec)).readings
    parts = np.split(readings, window.first_inputs[1:])
    shown = []
    for sensor, part in islice(zip(window.config.sensors, parts, strict=True), SHOWN_READINGS):
        value: object = part[~np.isnan(part)].tolist() or None
        if value and sensor.categories:
            value = sensor.categories[np.nanargmax(part)]
        shown.append({"name": sensor.name, "value": value})
    return shown
