"""Joining a label to the frames that were really served, live and from a recording alike."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.times import format_moment
from edge_runtime.core.stored_frame import StoredFrame

RANGE_WEIGHT = 32  # a range label, however long, weighs at most as much as this many labels
LEAST_REACH = 2.0  # seconds by which a time may lie outside the frames; clocks differ a little
TRIGGER_REACH = 300.0


class Stretch(Protocol):
    """Frames whose ids count up by one."""

    def frames(self, start: int, stop: int) -> Iterator[StoredFrame]: ...

    def first_id_since(self, uptime: float) -> int: ...


class ServedFrames(Protocol):
    def oldest(self) -> StoredFrame | None: ...

    def get(self, frame_id: int) -> StoredFrame | None: ...

    def nearest(self, time: float, reach: float) -> StoredFrame | None: ...

    def spans(self, start: float, end: float) -> Sequence[tuple[Stretch, range]]: ...


def join_one(label: Label, frames: ServedFrames, model: ModelConfig, uptime: float) -> StoredFrame:
    """For a label by id or time. `uptime` is the model's, when the label arrived."""
    if label.time is None:
        frame = frames.get(label.id or 0)
    else:
        frame = frames.nearest(label.time, reach(model))
    if frame is None or uptime - frame.uptime > model.label_window:
        raise _why_not(label, frames, model, expired=frame is not None)
    return frame


def join_range(
    label: Label, frames: ServedFrames, model: ModelConfig, uptime: float
) -> list[tuple[Stretch, range]]:
    """The ids of its frames. There may be a million, so they are read only when needed."""
    assert label.span
    found = [(stretch, ids) for stretch, ids in frames.spans(*label.span) if ids]
    oldest = uptime - model.label_window
    spans = [
        (each, range(max(ids[0], each.first_id_since(oldest)), ids.stop)) for each, ids in found
    ]
    if not any(ids for _, ids in spans):
        raise _why_not(label, frames, model, expired=bool(found))
    return [(stretch, ids) for stretch, ids in spans if ids]


def range_weight(frames: int) -> float:
    """What each of so many frames weighs when one range labels them all."""
    return RANGE_WEIGHT / max(RANGE_WEIGHT, frames)


def reach(model: ModelConfig) -> float:
    return max(model.every, LEAST_REACH) if model.every else TRIGGER_REACH


def _why_not(label: Label, frames: ServedFrames, model: ModelConfig, expired: bool) -> LabelRefused:
    first = frames.oldest()
    if label.id is not None:
        which = f"with id {label.id}"
        expired |= first is not None and label.id < first.id
    else:
        start, end = label.span or (label.time or 0.0,) * 2
        which = f"at {' to '.join(dict.fromkeys(map(format_moment, (start, end))))}"
        expired |= first is not None and end < first.time
    if not expired:
        return LabelRefused("no_frame", f"no frame {which} was served, or it could not be stored.")
    kept = f"Frames are kept for {format_duration(model.label_window)} (label_window, max_disk)."
    return LabelRefused("too_old", f"a frame {which} is too old, or from before the first. {kept}")
