"""Joining a label to the frames that were really served."""

from collections.abc import Iterator

from edge_runtime.config.durations import format_duration
from edge_runtime.config.records import Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.times import format_moment
from edge_runtime.core.labels import Unusable
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.labels import Labelled
from edge_runtime.store.packing import StoredFrame

RANGE_WORTH = 32  # a range label, however long, weighs at most as much as this many labels
LEAST_REACH = 2.0  # seconds by which a time may lie outside the frames; clocks differ a little
TRIGGER_REACH = 300.0


def join(label: Label, frames: FrameLog, model: ModelConfig, uptime: float) -> Iterator[Labelled]:
    """The labelled frames, or Unusable if there is none. `uptime` is the gateway's, now."""
    found: Iterator[StoredFrame | None]
    weight = 1.0
    if label.span is not None:
        spans = frames.spans(*label.span)
        weight = RANGE_WORTH / max(RANGE_WORTH, sum(len(ids) for _, ids in spans))
        found = (frame for segment, ids in spans for frame in segment.frames(ids.start, ids.stop))
    elif label.time is not None:
        found = iter([frames.nearest(label.time, reach(model))])
    else:
        found = iter([frames.get(label.id or 0)])
    joined = expired = False
    for frame in filter(None, found):
        if uptime - frame.uptime > model.label_window:
            expired = True
        else:
            joined = True
            yield Labelled(frame, label.name, weight)
    if not joined:
        raise _why_not(label, frames, model, expired)


def reach(model: ModelConfig) -> float:
    return max(model.every, LEAST_REACH) if model.every else TRIGGER_REACH


def _why_not(label: Label, frames: FrameLog, model: ModelConfig, expired: bool) -> Unusable:
    first = next((segment.first for segment in frames.segments()), None)
    if label.id is not None:
        place = f"with id {label.id}"
        expired |= first is not None and label.id < first.id
    else:
        start, end = label.span or (label.time or 0.0,) * 2
        place = f"at {' to '.join(dict.fromkeys(map(format_moment, (start, end))))}"
        expired |= first is not None and end < first.time
    if not expired:
        return Unusable("no_frame", f"no frame {place} was served, or it could not be stored.")
    kept = f"Frames are kept for {format_duration(model.label_window)} (label_window, max_disk)."
    return Unusable("too_old", f"a frame {place} is too old, or from before the first. {kept}")
