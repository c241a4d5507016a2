"""The labelled frames that a trainer needs back before it goes on from a stored version."""

from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.layout import FrameLayout
from edge_runtime.learning.schedule import Example
from edge_runtime.store.exchange import inherited_frames
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import Labelled
from edge_runtime.store.versions import Version

REPLAYED = 4096


def recall(folder: ModelFolder, version: Version, spec: ModelSpec) -> list[Example]:
    """Oldest first: those that came with an imported model, and then this folder's own."""
    with folder.labels() as labels:
        inherited = inherited_frames(folder) if version.inherits else []
        rows = [row for row in inherited if not labels.knows(row.frame.id)]
        rows += labels.for_replay(version.cursor, spec.classes, REPLAYED)
    return [as_example(row, spec) for row in rows if row.name in spec.classes]


def as_example(row: Labelled, spec: ModelSpec) -> Example:
    inputs = row.frame.inputs_for(FrameLayout.of(spec))
    return Example(row.frame.id, inputs, spec.classes.index(row.name), row.weight)
