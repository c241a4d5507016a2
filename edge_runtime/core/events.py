"""What the engine hands back. Whoever feeds it stores, publishes or scores these."""

from typing import NamedTuple

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label, Prediction, Snapshot, Target
from edge_runtime.core.stored_frame import StoredFrame


class Served(NamedTuple):
    model: str
    snapshot: Snapshot
    prediction: Prediction
    stored: StoredFrame  # what a late label is joined to
    missing: list[str]


class StateChanged(NamedTuple):
    model: str
    state: Target
    is_event: bool  # not for the first state, for "unknown", or for a return to the one before


class LabelGiven(NamedTuple):
    """A label that names its frames, and is ready to be joined."""

    model: str
    label: Label
    uptime: float
    from_device: bool = False
    was_bare: bool = False  # so its id is this engine's choice


class LabelNotUsed(NamedTuple):
    model: str
    refusal: LabelRefused


Event = Served | StateChanged | LabelGiven | LabelNotUsed
