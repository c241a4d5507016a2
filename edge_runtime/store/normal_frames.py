"""The stored frames that a watch model's label calls normal."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Floats, Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.join import join_one, join_range
from edge_runtime.core.stored_frame import StoredFrame
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.tasks.watch.task import ALARM

MOST_FRAMES = 1024
PIECE = 32  # consecutive frames; of a longer range, so many pieces stand for all
LULL = 32  # frames without an alarm, across which two alarms count as one


class NormalFrames(NamedTuple):
    readings: Floats  # [b, n]
    newest_id: int


def normal_frames(label: Label, log: FrameLog, config: ModelConfig, uptime: float) -> NormalFrames:
    """A range means all its frames. One frame means the alarm that it is part of, if any."""
    if label.span is None:
        frame = join_one(label, log, config, uptime)
        frames, newest_id = _alarm_around(frame, log), frame.id
    else:
        spans = join_range(label, log, config, uptime)
        stride = PIECE * -(-sum(len(ids) for _, ids in spans) // MOST_FRAMES)
        frames, newest_id = [], spans[-1][1][-1]
        for stretch, ids in spans:
            for stop in ids[::-stride][::-1]:
                frames += stretch.frames(max(stop + 1 - PIECE, ids.start), stop + 1)
    layout = FrameLayout.of(config.spec)
    readings = np.array([each.inputs_for(layout).readings for each in frames], np.float32)
    return NormalFrames(readings, max(newest_id, frames[-1].id if frames else 0))


def _alarm_around(frame: StoredFrame, log: FrameLog) -> list[StoredFrame]:
    near = takewhile(
        lambda each: each.id <= frame.id + MOST_FRAMES, log.since(frame.id - MOST_FRAMES)
    )
    alarms: list[list[StoredFrame]] = []
    for each in (each for each in near if each.answer == ALARM):
        if not alarms or each.id - alarms[-1][-1].id > LULL:
            alarms.append([])
        alarms[-1].append(each)
    around = (each for each in alarms if each[0].id <= frame.id <= each[-1].id)
    return next(around, [])[-MOST_FRAMES:]
