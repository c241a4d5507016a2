"""What the engine hands back. Whoever feeds it stores, publishes or scores these.

Each has the title of the place that it comes from: NAME, or NAME/PLACE.
"""

from typing import NamedTuple

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label, Prediction, Snapshot, Target
from edge_runtime.core.stored_frame import StoredFrame


class Served(NamedTuple):
    title: str
    snapshot: Snapshot
    prediction: Prediction
    stored: StoredFrame  # what a late label is joined to
    missing: list[str]


class StateChanged(NamedTuple):
    title: str
    state: Target
    is_event: bool  # not for the first state, for "unknown", or for a return to the one before


class LabelGiven(NamedTuple):
    """A label that names its frames, and is ready to be joined."""

    title: str
    label: Label
    uptime: float
    from_device: bool = False
    was_bare: bool = False  # so its id is this engine's choice
    place: str = ""


class LabelNotUsed(NamedTuple):
    title: str
    refusal: LabelRefused


Event = Served | StateChanged | LabelGiven | LabelNotUsed
