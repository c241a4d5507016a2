"""The values that pass between packages.

In every array NaN is the mask: it means "missing", and no other non-finite value occurs.
Shapes use n for a model's inputs, k for its outputs, h for history channels and b for a batch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Arrays = dict[str, NDArray[np.generic]]
Target = str | float  # what a label or an answer says: a class's name, or a number


class Gap(Enum):
    MISSING = "missing"  # the device says that it has no value
    NO_UPDATE = "no update"  # the message is about something else


@dataclass(frozen=True, slots=True)
class Rejected:
    reason: str


# A number, a category's index in `SensorConfig.categories`, or a list sensor's items.
Value = float | tuple[float, ...]


Outcome = Value | Gap | Rejected


class Clock(Enum):
    UNIX = "Unix seconds"
    OWN = "without a zone, or since boot"  # it gives the order of readings, and not their age
    SENDING = "seconds from when the message was sent"


@dataclass(slots=True)  # a frozen one takes twice as long to make
class Stamped:
    """An outcome with the time at which the device says it was measured."""

    value: Outcome
    time: float
    clock: Clock = Clock.UNIX


# What one message says about one sensor.
Reading = Outcome | Stamped


class Snapshot(NamedTuple):
    """The sensors at one moment, before history is added."""

    time: float  # Unix seconds; a file without times counts its rows
    readings: Floats  # [n]
    low: Floats  # [n] least and greatest value since the previous snapshot, `readings` included
    high: Floats
    seconds: float = 1.0  # since the previous snapshot, by a clock that never jumps
    ticks: float = 1.0  # the same span in frame periods: 1 unless frames were skipped
    for_label: bool = False  # taken between two frames, so it leaves no mark on the history
    overdue: tuple[int, ...] = ()  # inputs that still have a reading, but should have had a new one


class Inputs(NamedTuple):
    """All that a model sees, for one frame or with a leading batch axis."""

    readings: Floats  # [n] fresh, unscaled values
    history: Floats  # [n, h] see sensing/history.py


class Estimate(NamedTuple):
    """What a sensor should read, with a 90% range. It is never a reading."""

    value: float
    low: float
    high: float


class Assessment(NamedTuple):
    """What the sensor model makes of a frame. Inputs are given by their place."""

    score: float = 0.0  # over 1 is a departure from normal
    is_alarm: bool = False
    warm_up: float = 0.0  # the share of it that is done
    lying: Mapping[int, str] = {}  # how: stuck, unit, high or low
    departing: Mapping[int, str] = {}  # the others that an alarm is about: high, low or erratic
    estimates: Mapping[int, Estimate] = {}


class LabelledGroups(NamedTuple):
    """A model's labelled frames, as g groups of like ones."""

    centres: Floats  # [g, n] mean readings
    targets: NDArray[np.int64]  # [g]
    weights: Floats  # [g]


class Frame(NamedTuple):
    id: int
    time: float
    inputs: Inputs
    step: int = 0  # how many frames came before it in its stream
    assessment: Assessment = Assessment()


class Prediction(NamedTuple):
    frame: Frame
    answer: Target | None
    output: Floats | None  # [k] from which the task made the answer
    model_version: int
    reason: str | None = None  # why there is no answer
    is_unfamiliar: bool = False  # unlike any labelled frame
    overruled: Floats | None = None  # the network's own output, where a recent label outweighs it

    @property
    def sensors_output(self) -> Floats | None:
        return self.output if self.overruled is None else self.overruled


@dataclass(frozen=True, slots=True)
class Label:
    """The truth about the frame `id`, the frame nearest `time`, or the frames in `span`."""

    target: Target
    id: int | None = None
    time: float | None = None
    span: tuple[float, float] | None = None
    corrects: bool = True  # whether it may replace a label that the frame has, or once had

    @property
    def is_bare(self) -> bool:
        return self.id is None and self.time is None and self.span is None


class Examples(NamedTuple):
    """Labelled frames, in the order in which their labels arrived."""

    numbers: NDArray[np.int64]  # [b] they rise, and one that was seen before is a correction
    inputs: Inputs
    targets: NDArray[Any]  # [b] as the task encodes them
    weights: Floats  # [b] 1, or less for frames that share one long range label
    steps: NDArray[np.int64]  # [b] each frame's `step`, which counts within its place
    places: NDArray[np.int64]  # [b] a number that stands for each frame's place


class Sample(NamedTuple):
    """One step of an offline stream."""

    snapshot: Snapshot
    truth: Target | None  # what the prediction is scored against
    label: Target | None  # what the model is taught: the truth, unless labels are sparse or wrong
    weight: float = 1.0
    file_digest: str = ""  # of the file that it was read from
    frame_id: int | None = None  # as a dump or a recording names it; 0 in a dump that does not


def stack(frames: Sequence[Inputs]) -> Inputs:
    return Inputs(*(np.array(parts, np.float32) for parts in zip(*frames, strict=True)))


def as_reading(number: SupportsFloat) -> float:
    """Without the digits that a float32 only seems to have."""
    return float(f"{float(number):.7g}")
