"""What SenML, line protocol and Sparkplug share: a message is a batch of named, timed values."""

from collections.abc import Mapping
from typing import NamedTuple

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.values import Json


class Point(NamedTuple):
    value: Json
    time: float  # in the sender's unit; only the order is certain
    tags: Mapping[str, Json]  # what `match` looks at


class Batch(NamedTuple):
    points: dict[str, list[Point]]  # by field, in the order sent
    damage: Rejected | None = None  # why a part of the message could not be read
