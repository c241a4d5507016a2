"""A trainer as it was when a version was saved, with its replay memory filled again."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.config.layout import FrameLayout, RearrangeInputs
from edge_runtime.config.records import Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import read_adaptations
from edge_runtime.core.served import ServedModel
from edge_runtime.core.stored_frame import Labelled
from edge_runtime.learning.frame_sample import SampleFrames
from edge_runtime.learning.schedule import Example, Schedule, to_examples
from edge_runtime.learning.trainer import build_trainer
from edge_runtime.store import format1
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.loading import open_network
from edge_runtime.store.versions import Version
from edge_runtime.tasks import task_for

REPLAYED = 4096
_COLUMNS = ("readings", "history", "targets", "weights")


class Restored(NamedTuple):
    schedule: Schedule  # with the trainer, and what it was taught
    inherited: str | None = None  # the file of made-up frames that still serves...
    made_up: Version | None = None  # ...or new ones, to be stored with the next version
    inherited_at: int = 0


def restore_trainer(
    folder: ModelFolder, labels: LabelStore, version: Version, spec: ModelSpec, recent: SampleFrames
) -> Restored:
    """A version of an earlier design gives a new trainer, which has learned its labels."""
    trainer, state = build_trainer(spec), version.state
    if version.is_outdated:
        state = format1.summary_of_edge_state(state, len(version.spec.sensors))
    trainer.restore(version.spec, state)
    own = labels.for_replay(version.cursor, REPLAYED, read_adaptations(version.state))
    frames = folder.versions.inherited(version)
    schedule = Schedule(trainer, recent)
    restored = Restored(schedule, version.inherited, None, version.inherited_at)
    if not labels.holds_all_of(version.labels_id) or (version.inherited and not frames):
        known = sum(row.weight for row in own) if version.labels_id else 0.0
        made_up = trainer.make_up_frames(known)
        frames = _labelled_by(version, *made_up, spec) if made_up else None
        restored = Restored(schedule, None, frames, version.cursor)
    remembered = _in_order(own, frames, restored.inherited_at, labels, spec)
    if version.is_outdated:
        schedule.learn_all(remembered)
        return restored
    schedule.taught |= {
        name: None for name in version.targets if name in spec.classes or not spec.classes
    }
    if remembered:
        trainer.remember(to_examples(remembered))
    return restored


def relearn(
    folder: ModelFolder,
    labels: LabelStore,
    restored: Restored,
    cursor: int,
    but: Collection[str],
    recent: SampleFrames,
) -> Restored:
    """With a new trainer, which has learned the labels up to `cursor` but for some places'."""
    spec = restored.schedule.trainer.spec
    stored = folder.versions.inherited(Version(spec=spec, inherited=restored.inherited))
    own, frames = labels.for_replay(cursor, REPLAYED, but), restored.made_up or stored
    schedule = Schedule(build_trainer(spec), recent)
    schedule.learn_all(_in_order(own, frames, restored.inherited_at, labels, spec))
    return restored._replace(schedule=schedule)


def as_examples(rows: Iterable[Labelled], spec: ModelSpec) -> Iterator[Example]:
    """Those whose target this model still has."""
    task, layout = task_for(spec), FrameLayout.of(spec)
    for frame, target, weight, _, _, number in rows:
        if (encoded := task.encode(target)) is not None:
            yield Example(
                number, frame.inputs_for(layout), encoded, weight, frame.step, frame.place
            )


def _in_order(
    own: list[Labelled], frames: Version | None, at: int, labels: LabelStore, spec: ModelSpec
) -> list[Example]:
    """Inherited `frames` came after the label `at`."""
    return [
        *as_examples((row for row in own if row.seq <= at), spec),
        *(_inherited_examples(frames, labels, spec) if frames else []),
        *as_examples((row for row in own if row.seq > at), spec),
    ]


def _labelled_by(version: Version, inputs: Inputs, weight: float, spec: ModelSpec) -> Version:
    model = ServedModel(open_network(version), version.spec, spec, version.number, ())
    task = task_for(spec)
    answers = [task.answer(model.predict_values(Inputs(*row))) for row in zip(*inputs, strict=True)]
    targets = np.array(list(map(task.encode, answers)))
    columns: list[Any] = [*inputs, targets, np.full(len(targets), weight, np.float32)]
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
