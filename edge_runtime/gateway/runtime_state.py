"""What a model carries over a restart besides its weights: history, gaps, state and counters.

Notes are written every few minutes. The frames stored since then bring the history up to date.
"""

import time
from typing import Any

import numpy as np

from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.sensing.frames import count_ticks, row_snapshot
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store.packing import StoredFrame

MAX_REPLAYED = 1000  # frames; the keeper writes notes before many more have passed
LOOKED_BACK = 100  # frames, for one with all its sensors that shows why the state is what it is


def take_notes(desk: LabelQueue) -> dict[str, Any]:
    model = desk.model
    history = model.pipeline.history
    rows = np.hstack([history.channels, history.memory]).tolist()
    return {
        "next_id": model.pipeline.next_id,
        "history": dict(zip(model.layout.sensors, rows, strict=True)),
        "gaps": {sensor.config.name: sensor.cadence.saved() for sensor in model.sensors},
        "labels_refused": dict(desk.refused),
        "last_refusal": desk.last_refusal,
    }


def resume(desk: LabelQueue) -> None:
    model = desk.model
    notes = model.folder.read_notes(repair=True)
    desk.refused.update(notes.get("labels_refused", {}))
    desk.last_refusal = notes.get("last_refusal")
    for sensor in model.sensors:
        sensor.cadence.restore(notes.get("gaps", {}).get(sensor.config.name, {}))
    history = model.pipeline.history
    for at, name in enumerate(model.layout.sensors):
        row = np.array(notes.get("history", {}).get(name, ()), np.float64)
        if len(row) == len(CHANNELS) + history.memory.shape[1]:
            history.channels[at], history.memory[at] = np.split(row, [len(CHANNELS)])
    frames = model.folder.frames()
    if newest := frames.newest():
        first_unnoted = notes.get("next_id", 0)
        start = min(max(first_unnoted - 1, newest.id - MAX_REPLAYED), newest.id - LOOKED_BACK)
        _replay(model, list(frames.since(start)), first_unnoted)
        _continue_from(model, newest)


def _replay(model: LiveModel, frames: list[StoredFrame], first_unnoted: int) -> None:
    every, now = model.config.every, time.monotonic()
    previous = frames[0]
    for stored in frames:
        inputs = stored.inputs_for(model.layout)
        if stored.id >= first_unnoted:
            seconds = stored.uptime - previous.uptime
            snapshot = row_snapshot(inputs.readings, stored.time, seconds)
            ticks = count_ticks(seconds, every)
            model.pipeline.history.advance(snapshot._replace(ticks=ticks))
        if stored.served is not None and stored.served == stored.state == frames[-1].state:
            model.debouncer.confirm(inputs, now)
        previous = stored


def _continue_from(model: LiveModel, newest: StoredFrame) -> None:
    classes = model.layout.classes
    model.uptime_offset += newest.uptime
    model.builder.resume(time.monotonic() - max(time.time() - newest.time, 0))
    if newest.state in classes:
        model.debouncer.state = classes.index(newest.state)
    if newest.last_label in classes:
        model.last_label = newest.last_label
