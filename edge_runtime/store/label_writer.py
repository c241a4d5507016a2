"""Joining labels to their frames and storing them. Every method blocks, and runs in one thread."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.join import join_one, join_range, range_weight
from edge_runtime.core.stored_frame import Labelled, StoredFrame, packed_size
from edge_runtime.store.folder import LABELS_SHARE, ModelFolder
from edge_runtime.store.label_file import READ_ERRORS, is_damage
from edge_runtime.store.label_repair import reattach
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.summary import summarise_labels

T = TypeVar("T")
TURN = 0.2  # seconds of one commit, after which other models' labels get theirs
COMMIT_SHARE = 0.03  # of `max_disk`: what one commit, and so one range, may add
ROW_BYTES = 200  # besides the inputs, with the indexes


class Joined(NamedTuple):
    changed: int  # frames that got a new or a different label
    newest_id: int
    newest: StoredFrame | None  # None if nothing had to be read
    last_seq: int = 0  # the changed frames have the `seq`s up to this one


class LabelWriter:
    def __init__(self, folder: ModelFolder, config: ModelConfig, *, scratch: bool = False) -> None:
        """A `scratch` folder is neither synced nor pruned."""
        self._folder, self._config, self._scratch = folder, config, scratch
        self._frames = cache(lambda place: folder.at(place).frames())
        self._store: LabelStore | None = None
        self._commit_bytes = int(config.max_disk * COMMIT_SHARE)
        row_bytes = ROW_BYTES + packed_size(FrameLayout.of(config.spec))
        self._most_rows = max(1, self._commit_bytes // row_bytes)

    def commit(self, labels: Sequence[LabelGiven], cursor: int = 0) -> list[Joined | LabelRefused]:
        """One durable commit for the first of `labels`, and as many more as fit in a turn."""
        return self.change(lambda store: self._join_some(store, labels), cursor)

    def change(self, job: Callable[[LabelStore], T], cursor: int) -> T:
        """Run a job as one durable commit."""
        with self._opened() as store:
            if not self._scratch:
                store.prune(int(self._config.max_disk * LABELS_SHARE))
            with store.transaction():
                store.number_after(cursor)
                return job(store)

    def summary(self, cursor: int, with_quality: bool) -> dict[str, Any]:
        with self._opened(write=False) as store:
            summary = summarise_labels(self._folder, store, self._config.spec, cursor, with_quality)
            return summary | {"last_withdrawal": store.last_withdrawal()}

    def repair(self) -> None:
        """Check the whole file, and rescue what can be read if it is damaged."""
        with suppress(sqlite3.Error), self._opened(write=False) as store:
            store.check()

    def close(self) -> None:
        with suppress(sqlite3.Error), self._opened(write=False):  # one last look for its deletion
            pass
        self._drop()

    def _join_some(
        self, store: LabelStore, labels: Sequence[LabelGiven]
    ) -> list[Joined | LabelRefused]:
        outcomes: list[Joined | LabelRefused] = []
        deadline, rows = time.monotonic() + TURN, 0
        for given in labels:
            is_long = given.label.span is not None
            if rows >= self._most_rows or (is_long and rows):
                break
            try:
                outcomes.append(joined := self._join(store, given))
                rows += joined.changed
            except LabelRefused as refusal:
                outcomes.append(refusal)
            if time.monotonic() > deadline:
                break
        return outcomes

    def _join(self, store: LabelStore, given: LabelGiven) -> Joined:
        label, uptime, log = given.label, given.uptime, self._frames(given.place)
        if label.span is None:
            frame = join_one(label, log, self._config, uptime)
            changed = store.add([Labelled(frame, label.target)], corrects=label.corrects)
            return Joined(changed, frame.id, frame, store.last_seq())
        spans = join_range(label, log, self._config, uptime)
        count = sum(len(ids) for _, ids in spans)
        stride = -(-count // self._most_rows)  # past the limit, every so many stand for all
        weight, changed = range_weight(count // stride), 0
        for stretch, ids in spans:
            wanted = ids[-ids[0] % stride :: stride]
            agreeing, others = store.labelled_ids(ids, given.place, label.target)
            if others or agreeing < len(wanted):  # else it is a repeat, and no frame is read
                chosen = {*wanted, *others}
                frames = (each for each in stretch.frames(ids.start, ids.stop) if each.id in chosen)
                rows = (Labelled(frame, label.target, weight) for frame in frames)
                changed += store.add(rows, corrects=label.corrects)
        stretch, ids = spans[-1]
        newest = next(stretch.frames(ids[-1], ids.stop), None) if changed else None
        return Joined(changed, ids[-1], newest, store.last_seq())

    @contextmanager
    def _opened(self, write: bool = True) -> Iterator[LabelStore]:
        """After damage it raises once, and then has a sound file."""
        try:
            if self._store is not None and self._store.is_detached():
                reattach(self._store)
                self._store = None
                if damage := self._folder.label_damage():  # it had less in memory than was cut off
                    raise damage
            if self._store is None and not write:
                with suppress(OSError, sqlite3.OperationalError):  # a read-only disk is only read
                    self._folder.settle_labels()
                with self._folder.labels() as store:
                    yield store
                return
            if self._store is None:
                self._store = self._folder.labels(write=True)
                self._store.tune(self._commit_bytes, durable=not self._scratch)
            yield self._store
        except READ_ERRORS as error:
            if not is_damage(error):
                raise
            self._drop()
            self._folder.salvage_labels(error)
            raise sqlite3.DatabaseError(error) from None

    def _drop(self) -> None:
        if self._store is not None:
            store, self._store = self._store, None
            with suppress(sqlite3.Error):
                store.close()
