"""One model's learning from its state folder: stored labels in, versions out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from edge_runtime import __version__
from edge_runtime.config.records import Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.frame_sample import SampleFrames, served_frames
from edge_runtime.learning.places.differences import Differences
from edge_runtime.learning.replay_restore import Restored, as_examples, relearn, restore_trainer
from edge_runtime.learning.schedule import Schedule
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.store.folder import VERSIONS_SHARE, ModelFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import Overtaken, Version
from edge_runtime.tasks import task_for

READ_AT_ONCE = 512
WORTH_RELEARNING = 0.005  # of all labels; fewer do less harm than starting over would


class TrainingSession:
    """Call `learn_pending` until it returns 0, and `save` whenever the result should be served."""

    number: int  # of the last version, as far as this session knows
    cursor: int  # the `seq` of the newest label in that version...
    _learned: int  # ...in the trainer...
    _read: int  # ...and in the schedule
    _schedule: Schedule
    _restored: Restored
    _is_relearned: bool  # by a new trainer, so the last version is no longer its past
    _differences: Differences
    _graph: bytes
    _labels_id: str
    _last_withdrawal: int

    def __init__(
        self,
        folder: ModelFolder,
        spec: ModelSpec,
        max_disk: int,
        export: Callable[[Trainer], bytes],
        recent: SampleFrames | None = None,
    ) -> None:
        """`recent` gives unlabelled frames. By default they are those that the gateway served."""
        self._recent = recent or served_frames(folder, spec)
        self._folder, self._spec, self._export = folder, spec, export
        self._task = task_for(spec)
        self._max_bytes = int(max_disk * VERSIONS_SHARE)
        with folder.labels() as labels:
            self._resume(labels)

    @property
    def unsaved(self) -> bool:
        """Whether an update has been made that no version holds yet."""
        return self._learned > self.cursor or self._is_relearned

    @property
    def unfinished(self) -> bool:
        """Whether any label that was read is not yet in a version."""
        return self._read > self.cursor or self._is_relearned

    def learn_pending(self) -> int:
        """Learn some of the new labels, on the trainer's schedule. Returns how many were read."""
        with self._folder.labels() as labels:  # anew each time: a damaged file gets replaced
            if self._is_overtaken(labels):
                self._resume(labels)
            rows = list(labels.after(self._read, READ_AT_ONCE))
            if changed := self._differences.review(labels, (row.frame.place for row in rows)):
                self._follow_verdicts(labels, changed)
        differing = self._differences.differing
        usable = [row for row in rows if self._task.encode(row.target) is not None]
        usable = [row for row in usable if row.frame.place not in differing]
        examples = dict(
            zip((row.seq for row in usable), as_examples(usable, self._spec), strict=True)
        )
        for row in rows:
            if row.frame.place in differing and not self._schedule.waiting:
                self._learned = row.seq  # its adaptation is fitted with the next version
            elif row.seq in examples and self._schedule.add(examples[row.seq]):
                self._learned, self._has_learned = row.seq, True
        self._read = rows[-1].seq if rows else self._read
        return len(rows)

    def finish(self) -> None:
        """Learn the remainder that is too small for a scheduled update."""
        self._has_learned |= self._schedule.flush()
        self._learned = self._read

    def save(self) -> bool:
        """False if an import, a rollback or a withdrawal came first. The session starts over."""
        with self._folder.labels() as labels:
            if self._is_overtaken(labels):
                self._resume(labels)
                return False
            places = self._differences.arrays(labels, self._outputs) if self._has_learned else {}
        schedule, inherited, made_up, inherited_at = self._restored
        trainer = schedule.trainer
        version = Version(
            spec=self._spec,
            cursor=self._learned,
            taught=tuple(schedule.taught),
            labels_id=self._labels_id,
            inherited=inherited,
            inherited_at=inherited_at,
        )
        if self._has_learned:
            self._graph = self._graph or self._export(trainer)
            version = replace(
                version,
                graph=self._graph,
                weights=trainer.weights(),
                state=trainer.state() | places,
            )
        try:
            version = self._folder.versions.add(version, after=self.number, inherited=made_up)
        except Overtaken:
            with self._folder.labels() as labels:
                self._resume(labels)
            return False
        self.number, self.cursor, self._is_relearned = version.number, self._learned, False
        self._restored = Restored(schedule, version.inherited, None, inherited_at)
        self._folder.versions.prune(self._max_bytes)
        return True

    def _follow_verdicts(self, labels: LabelStore, changed: set[str]) -> None:
        """What these places have taught is unlearned, or what they were kept from is learned."""
        counts = labels.places()
        concerned = sum(
            counts.get(each, 0) for each in changed if labels.first_of(each) <= self._read
        )
        if concerned > WORTH_RELEARNING * sum(counts.values()):
            but = self._differences.differing
            self._restored = relearn(
                self._folder, labels, self._restored, self._read, but, self._recent
            )
            self._schedule, self._learned = self._restored.schedule, self._read
            self._has_learned, self._is_relearned = bool(self._schedule.taught), True

    def _outputs(self, inputs: Inputs) -> Floats:
        readings = self._spec.adapter.arrange(inputs.readings)
        output, _ = self._schedule.trainer.served(*map(torch.tensor, (readings, inputs.history)))
        return np.asarray(output.numpy())

    def _is_overtaken(self, labels: LabelStore) -> bool:
        found = self._folder.versions.last_number(), labels.id, labels.last_withdrawal()
        return found != (self.number, self._labels_id, self._last_withdrawal)

    def _resume(self, labels: LabelStore) -> None:
        spec = self._spec
        self.number, self._labels_id = self._folder.versions.last_number(), labels.id
        self._last_withdrawal = labels.last_withdrawal()
        version = self._folder.versions.newest(repair=True) or Version(spec=spec)
        self._has_learned = version.resumes(spec)
        self._read = self._learned = self.cursor = version.cursor_for(spec)
        self._is_relearned = self._has_learned and version.is_outdated
        if self._has_learned:
            self._restored = restore_trainer(self._folder, labels, version, spec, self._recent)
        else:
            self._restored = Restored(Schedule(build_trainer(spec), self._recent))
        self._schedule = self._restored.schedule
        self._differences = Differences(
            spec, version.spec, version.state if self._has_learned else {}
        )
        same_graph = (version.spec, version.software) == (spec, __version__)
        same_graph &= version.weights.keys() == self._schedule.trainer.weights().keys()
        self._graph = version.graph if same_graph else b""
