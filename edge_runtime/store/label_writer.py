"""A model's label file as the gateway writes it. Every method blocks, and runs in one thread."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from edge_runtime.config.records import Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.labels import Unusable
from edge_runtime.store.folder import LABELS_SHARE, ModelFolder
from edge_runtime.store.join import join
from edge_runtime.store.labels import Labelled, LabelStore
from edge_runtime.store.salvage import is_damage, salvage
from edge_runtime.store.summary import count_labels, stored_quality


class Joined(NamedTuple):
    changed: int  # frames that got a new or a different label
    newest_id: int


class LabelWriter:
    def __init__(self, folder: ModelFolder, config: ModelConfig) -> None:
        self._folder, self._config = folder, config
        self._frames = folder.frames()
        self._store: LabelStore | None = None

    def commit(
        self, labels: Sequence[Label], uptime: float, cursor: int
    ) -> list[Joined | Unusable]:
        """One durable commit for all of `labels`. After an exception, call it again."""
        with self._opened() as store:
            store.prune(int(self._config.max_disk * LABELS_SHARE))
            with store.transaction():
                store.number_after(cursor)
                return [self._add(store, label, uptime) for label in labels]

    def summary(self, cursor: int, with_quality: bool) -> dict[str, Any]:
        classes = self._config.spec.classes
        with self._opened(write=False) as store:
            summary: dict[str, Any] = {**count_labels(store, cursor, classes)}
            if with_quality:
                summary["quality"] = stored_quality(store, classes)
            return summary

    def check(self) -> None:
        with self._opened(write=False) as store:
            store.check()

    def close(self) -> None:
        if self._store is not None:
            store, self._store = self._store, None
            store.close()

    def _add(self, store: LabelStore, label: Label, uptime: float) -> Joined | Unusable:
        newest_id = 0

        def rows() -> Iterator[Labelled]:
            nonlocal newest_id
            for row in join(label, self._frames, self._config, uptime):
                newest_id = row.frame.id
                yield row

        try:
            return Joined(store.add(rows(), corrects=not label.retained), newest_id)
        except Unusable as refusal:
            return refusal

    @contextmanager
    def _opened(self, write: bool = True) -> Iterator[LabelStore]:
        try:
            if self._store is None and not write:
                with self._folder.labels() as store:
                    yield store
            else:
                self._store = self._store or self._folder.labels(write=True)
                yield self._store
        except sqlite3.Error as error:
            if is_damage(error):
                with suppress(sqlite3.Error):
                    self.close()
                salvage(self._folder.labels_path, error)
            raise
