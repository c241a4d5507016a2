"""Starting a new label file from whatever a damaged one still gives up."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edge_runtime.store.files import set_aside
from edge_runtime.store.labels import Labelled, LabelStore

log = logging.getLogger(__name__)
MAX_SKIP = 2**40


def is_damage(error: Exception) -> bool:
    """As opposed to a full, locked or read-only disk, for which sqlite3 raises a subclass."""
    return type(error) is sqlite3.DatabaseError


def salvage(path: Path, cause: Exception) -> None:
    """Set the file aside, and copy its readable rows, with their `seq`, into a new one."""
    damaged = set_aside(path, cause, companions=("-wal", "-shm"))
    with LabelStore(path, write=True) as store, store.transaction():
        saved = 0
        for row in _readable_rows(damaged):
            store.number_after(row.seq - 1)
            saved += store.add([row])
    log.error("%d labels were rescued from it.", saved)


def _readable_rows(path: Path) -> Iterator[Labelled]:
    seq, skip = 0, 1
    with suppress(sqlite3.DatabaseError), LabelStore(path) as store:
        while skip < MAX_SKIP:
            try:
                for row in store.after(seq):
                    seq, skip = row.seq, 1
                    yield row
                return
            except (sqlite3.DatabaseError, ValueError, TypeError):
                seq, skip = seq + skip, skip + skip // 8 + 1  # step over the damaged pages
