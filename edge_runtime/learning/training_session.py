"""One model's learning from its state folder: stored labels in, versions out."""

from collections.abc import Callable
from dataclasses import replace

from edge_runtime import __version__
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.replay_restore import as_example, recall
from edge_runtime.learning.schedule import Schedule, to_examples
from edge_runtime.learning.trainer import Trainer, build_trainer
from edge_runtime.store.folder import VERSIONS_SHARE, ModelFolder
from edge_runtime.store.versions import Overtaken, Version

READ_AT_ONCE = 512


class TrainingSession:
    """Call `study` until it returns 0, and `save` whenever the result should be served."""

    number: int  # of the last version, as far as this course knows
    cursor: int  # the `seq` of the newest label in that version...
    _learned: int  # ...in the trainer...
    _read: int  # ...and in the schedule
    _schedule: Schedule
    _graph: bytes
    _inherits: bool

    def __init__(
        self,
        folder: ModelFolder,
        spec: ModelSpec,
        max_disk: int,
        export: Callable[[Trainer], bytes],
    ) -> None:
        self._folder, self._spec, self._export = folder, spec, export
        self._max_bytes = int(max_disk * VERSIONS_SHARE)
        self._resume()

    @property
    def unsaved(self) -> bool:
        """Whether an update has been made that no version holds yet."""
        return self._learned > self.cursor

    @property
    def unfinished(self) -> bool:
        """Whether any label that was read is not yet in a version."""
        return self._read > self.cursor

    def study(self) -> int:
        """Learn some of the new labels, on the trainer's schedule. Returns how many were read."""
        if self._folder.versions.last_number() != self.number:
            self._resume()
        with self._folder.labels() as labels:  # anew each time: a damaged file gets replaced
            rows = list(labels.after(self._read, READ_AT_ONCE))
        for row in rows:
            self._read = row.seq
            if row.name in self._spec.classes and self._schedule.add(as_example(row, self._spec)):
                self._learned, self._has_learned = row.seq, True
        return len(rows)

    def finish(self) -> None:
        """Learn the remainder that is too small for a scheduled update."""
        self._has_learned |= self._schedule.flush()
        self._learned = self._read

    def save(self) -> None:
        trainer = self._schedule.trainer
        version = Version(spec=self._spec, cursor=self._learned, inherits=self._inherits)
        if self._has_learned:
            self._graph = self._graph or self._export(trainer)
            version = replace(
                version, graph=self._graph, weights=trainer.weights(), state=trainer.state()
            )
        try:
            self.number = self._folder.versions.add(version, after=self.number)
        except Overtaken:  # by an import or a rollback, which wins
            return self._resume()
        self.cursor = self._learned
        self._folder.versions.prune(self._max_bytes)

    def _resume(self) -> None:
        self.number = self._folder.versions.last_number()
        version = self._folder.versions.newest(repair=True) or Version(spec=self._spec)
        trainer = build_trainer(self._spec)
        self._has_learned = version.resumes(self._spec)
        self._inherits = version.inherits and self._has_learned
        self.cursor = version.cursor_for(self._spec)
        self._read = self._learned = self.cursor
        if self._has_learned:
            trainer.restore(version.spec, version.state)
            if known := recall(self._folder, version, self._spec):
                trainer.remember(to_examples(known))
        same_graph = version.weights and (version.spec, version.software) == (
            self._spec,
            __version__,
        )
        self._graph = version.graph if same_graph else b""
        self._schedule = Schedule(trainer)
