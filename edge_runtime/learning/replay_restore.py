"""A trainer as it was when a version was saved, with its replay memory filled again."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from edge_runtime.config.layout import FrameLayout, RearrangeInputs
from edge_runtime.config.records import Examples, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.stored_frame import Labelled
from edge_runtime.learning.schedule import Example, to_examples
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.store import format1
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import Version
from edge_runtime.tasks import task_for

REPLAYED = 4096
_COLUMNS = ("readings", "history", "targets", "weights")


class Restored(NamedTuple):
    trainer: Trainer
    inherited: str | None  # the file of made-up frames that still serves...
    made_up: Version | None  # ...or new ones, to be stored with the next version
    inherited_at: int


def restore_trainer(
    folder: ModelFolder, labels: LabelStore, version: Version, spec: ModelSpec
) -> Restored:
    trainer = build_trainer(spec)
    trainer.restore(version.spec, format1.upgrade_trainer_state(version.state, labels.number_of))
    own = labels.for_replay(version.cursor, REPLAYED)
    frames = folder.versions.inherited(version)
    restored = Restored(trainer, version.inherited, None, version.inherited_at)
    if not labels.holds_all_of(version.labels_id) or (version.inherited and not frames):
        known = sum(row.weight for row in own) if version.labels_id else 0.0
        examples = trainer.make_up_examples(known)
        frames = _as_version(examples, spec) if examples else None
        restored = Restored(trainer, None, frames, version.cursor)
    inherited = list(_inherited_examples(frames, labels, spec)) if frames else []
    remembered = [
        *as_examples((row for row in own if row.seq <= restored.inherited_at), spec),
        *inherited,
        *as_examples((row for row in own if row.seq > restored.inherited_at), spec),
    ]
    if remembered:
        trainer.remember(to_examples(remembered), sum(each.weight for each in inherited))
    return restored


def as_examples(rows: Iterable[Labelled], spec: ModelSpec) -> Iterator[Example]:
    """Those whose target this model still has."""
    task, layout = task_for(spec), FrameLayout.of(spec)
    for frame, target, weight, _, _, number in rows:
        if (encoded := task.encode(target)) is not None:
            yield Example(number, frame.inputs_for(layout), encoded, weight, frame.step)


def _as_version(examples: Examples, spec: ModelSpec) -> Version:
    columns: list[Any] = [*examples.inputs, examples.targets, examples.weights]
    return Version(spec=spec, state=dict(zip(_COLUMNS, columns, strict=True)))


def _inherited_examples(frames: Version, labels: LabelStore, spec: ModelSpec) -> Iterator[Example]:
    """They are numbered below every label, since no label can correct them."""
    old_task, task = task_for(frames.spec), task_for(spec)
    rearrange = RearrangeInputs(FrameLayout.of(frames.spec), FrameLayout.of(spec))
    columns: list[Any] = [frames.state[name] for name in _COLUMNS]
    ids: Any = frames.state.get("ids")  # format 1 carried real frames, which may be here too
    for at, (readings, history, target, weight) in enumerate(zip(*columns, strict=True)):
        encoded = task.encode(old_task.decode(target))
        is_here = ids is not None and (
            labels.get(int(ids[at])) or labels.was_withdrawn(int(ids[at]))
        )
        if encoded is not None and not is_here:
            yield Example(-1 - at, rearrange(Inputs(readings, history)), encoded, weight, at)
