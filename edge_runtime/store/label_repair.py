"""Opening the label file for writing, and what is done when it is old, damaged or gone.

A new file is always made whole beside the old one before it takes its place. Every loss leaves a
note, which the status shows.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from edge_runtime.core.stored_frame import Labelled
from edge_runtime.store import format1
from edge_runtime.store.checked_json import read_json
from edge_runtime.store.files import locked, note_loss, set_aside, sync
from edge_runtime.store.label_file import COMPANIONS, is_damage, receipt_path
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.names import Names

MAX_SKIP = 2**40
KEEPS = "The model keeps what it has learned."


def open_for_writing(path: Path, names: Names, learned: Callable[[], int]) -> LabelStore:
    """`learned` gives the newest `seq` that the model has learned."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        store = LabelStore(path, names, write=True)
        try:
            if store.is_format_1:
                _migrate(store, names)
                store = LabelStore(path, names, write=True)
            elif loss := find_loss(store, learned):
                note_loss(path, f"{loss} {KEEPS}")
                with store.transaction():
                    store.change_id()
                    store.number_after(learned())
            store.write_receipt()
        except BaseException:
            store.close()
            raise
        return store


def find_loss(store: LabelStore, learned: Callable[[], int]) -> str | None:
    if store.receipt is None and not store.last_seq() and (count := learned()):
        return f"{store.path.name} was deleted or emptied, after about {count:,} labels."
    return store.shortfall()


def salvage(path: Path, names: Names, cause: Exception) -> None:
    """Set the file aside, and copy its readable rows, with their numbers, into a new one."""
    with locked(path.parent):
        expected = (read_json(receipt_path(path)) or {}).get("stored")
        with LabelStore(_draft(path), names, write=True) as new, new.transaction():
            saved, old = 0, None
            with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
                old = LabelStore(path, names, salvaging=True)
            if old is not None:
                with old:
                    saved = new.copy_rows(_readable_rows(old))
                    with suppress(sqlite3.DatabaseError):
                        expected = expected or old.counts().stored
                        new.copy_history(old)
        rescued = f"{saved:,}" if expected is None else f"{saved:,} of its {expected:,}"
        note_loss(
            path, f"{path.name} was damaged ({cause}). {rescued} labels were rescued. {KEEPS}"
        )
        set_aside(path, cause, COMPANIONS)
        _put_in_place(path)


def reattach(store: LabelStore) -> None:
    """An open connection can still read a file that was deleted, so it is written out again."""
    path = store.path
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        store.copy_to(_draft(path))
        store.close()
        fault = "was deleted, cut short or replaced while in use"
        set_aside(path, f"it {fault}", COMPANIONS)
        _put_in_place(path)
        note_loss(path, f"{path.name} {fault}. The gateway wrote it again from its open copy.")


def _migrate(old: LabelStore, names: Names) -> None:
    with old, LabelStore(_draft(old.path), names, write=True) as new:
        old.check()
        with new.transaction():
            new.copy_rows(old.after(0))
            new.copy_history(old)
            new.change_id(prefix=format1.LABELS_ID)
        old.empty_the_log()
    _put_in_place(old.path)


def _draft(path: Path) -> Path:
    draft = path.with_name("draft.db")
    for ending in ("", *COMPANIONS):
        Path(f"{draft}{ending}").unlink(missing_ok=True)
    receipt_path(draft).unlink(missing_ok=True)
    return draft


def _put_in_place(path: Path) -> None:
    draft = path.with_name("draft.db")
    for ending in COMPANIONS:
        Path(f"{path}{ending}").unlink(missing_ok=True)
    draft.replace(path)
    with suppress(FileNotFoundError):
        receipt_path(draft).replace(receipt_path(path))
    sync(path.parent)


def _readable_rows(store: LabelStore) -> Iterator[Labelled]:
    seq, skip, limit = 0, 1, -1
    while skip < MAX_SKIP:
        start = seq
        try:
            for row in store.after(seq, limit, skip_damaged=True):
                seq, skip = max(seq, row.seq), 1
                yield row
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        else:
            if limit < 0:
                return
        # Near damage, rows are asked for singly: a longer query reads ahead, and loses the last.
        if limit > 0 and seq == start:
            seq, skip, limit = seq + skip, skip + skip // 8 + 1, -1
        else:
            limit = 1
