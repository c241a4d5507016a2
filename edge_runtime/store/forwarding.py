"""Keeping a learner's label file up to date with another gateway's.

A label file is its own outbox: its labels, corrections and withdrawals are numbered by `seq`. The
learner notes how far it has got in the commit that stores them, so none is lost or taken twice.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_runtime.core.stored_frame import Labelled
from edge_runtime.store.labels import LabelStore

MOST_UNDONE = 1000  # at once
OURSELVES = ""  # among the senders: how far this file has been offered to a learner


class Changes(NamedTuple):
    """All that happened in the sender's file after one `seq`, and up to another."""

    sender: str
    after: int
    up_to: int
    last: int  # the file's last `seq`
    rows: list[Labelled]
    withdrawn: list[tuple[int, str, float]]  # `seq`, place and time


class Undone(NamedTuple):
    """Withdrawals in the learner's file `file`, up to a `seq`, for followers to make as well."""

    file: str = ""
    up_to: int = 0
    frames: Sequence[tuple[str, float]] = ()  # the place and the time
    is_all: bool = True


class Taken(NamedTuple):
    received: int  # the sender's `seq` up to which all is here
    newest_seq: int  # ours: a version that has learned so far has learned all of that
    labels: int = 0
    withdrawn: int = 0
    undone: Undone = Undone()


def read_changes(labels: LabelStore, gateway: str, after: int, limit: int) -> Changes:
    """Within a transaction. `after` is where the learner says that it has got to."""
    last, (offered, _) = labels.last_seq(), labels.received_from(OURSELVES) or (0, 0)
    if after > offered:  # this file is a restored copy, whose numbers now mean other labels
        labels.change_id()
        after = 0
    rows, withdrawn = list(labels.after(after, limit + 1)), labels.withdrawn_after(after, limit + 1)
    seqs = sorted([*(row.seq for row in rows), *(each[0] for each in withdrawn)])
    up_to = after if not limit else seqs[limit] - 1 if len(seqs) > limit else last
    if up_to > offered:
        labels.note_received(OURSELVES, up_to, 0)
    rows = [row for row in rows if row.seq <= up_to]
    withdrawn = [  # a frame that has been labelled again is a correction
        (seq, place, time)
        for seq, place, time in withdrawn
        if seq <= up_to and not labels.around(time, 0, place)
    ]
    return Changes(f"{gateway} {labels.id}", after, up_to, last, rows, withdrawn)


def take_changes(labels: LabelStore, changes: Changes, version: int) -> Taken:
    """Within a transaction. `version` is for withdrawals. Changes after a gap are not taken."""
    received, backlog = labels.received_from(changes.sender) or (0, changes.last)
    if not changes.after <= received < changes.up_to:
        return Taken(received, labels.newest_seq())
    withdrawn = sum(
        labels.withdraw(time, time, place, version)
        for seq, place, time in changes.withdrawn
        if seq > received
    )
    stored = labels.write(_news(labels, [r for r in changes.rows if r.seq > received], backlog))
    labels.note_received(changes.sender, changes.up_to, backlog)
    return Taken(changes.up_to, labels.newest_seq(), stored, withdrawn)


def read_undone(labels: LabelStore, file: str, after: int) -> Undone:
    """Those after the last that a follower has heard of, but for frames that have a label again."""
    after = after if file == labels.id else 0
    found = labels.withdrawn_after(after, MOST_UNDONE)
    frames = [(place, time) for _, place, time in found if not labels.around(time, 0, place)]
    return Undone(labels.id, found[-1][0] if found else after, frames, len(found) < MOST_UNDONE)


def take_undone(labels: LabelStore, undone: Undone, received: int) -> int:
    """Within a transaction. A label that the learner has not yet `received` is newer, and stays."""
    return sum(
        labels.withdraw(time, time, place, 0)
        for place, time in undone.frames
        if all(row.seq <= received for row in labels.around(time, 0, place))
    )


def _news(labels: LabelStore, rows: list[Labelled], backlog: int) -> Iterator[Labelled]:
    for row in rows:
        if (old := _stored(labels, row)) is not None:
            if (old.target, old.frame.packed) != (row.target, row.frame.packed):
                yield row._replace(seq=old.seq, number=old.number)
        # What is only being sent again must not undo a withdrawal that was made here.
        elif row.seq > backlog or not labels.was_withdrawn(row.frame.id, row.frame.place):
            yield row._replace(seq=0, number=0)


def _stored(labels: LabelStore, row: Labelled) -> Labelled | None:
    frame = row.frame
    if frame.id:
        return labels.get(frame.id, frame.place)
    for each in labels.around(frame.time, 0, frame.place):
        is_same_row = _file(each) == _file(row) and each.frame.step == frame.step
        if not each.frame.id and (is_same_row or each.frame.packed == frame.packed):
            return each
    return None


def _file(row: Labelled) -> str:
    return row.source.partition(":")[0]
