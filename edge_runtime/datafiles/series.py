"""Which files are parts of one series of frames, and which are series of their own.

Files are merged unless two give a sensor different readings for the same stretch of time, as two
rooms' do. Those would overwrite each other.
"""

from collections.abc import Sequence
from itertools import combinations, islice

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.sheet_feed import SheetFeed

COMPARED = 20_000  # readings


def stand_apart(feeds: Sequence[SheetFeed], others: int) -> bool:
    """Whether each is a series of its own. `others` counts the recordings beside them."""
    extents = {feed: feed.extents() for feed in feeds} if len(feeds) > 1 else {}
    for one, other in combinations(extents, 2):
        shared = extents[one].keys() & extents[other].keys()
        spans = {at: sorted([extents[one][at], extents[other][at]]) for at in shared}
        overlaps = {at: b[0] for at, (a, b) in spans.items() if b[0] < min(a[1], b[1])}
        if not overlaps or _are_copies(one, other, min(overlaps.values())):
            continue
        kinds = {(*sorted(each), feed.source.label is None) for feed, each in extents.items()}
        if len(kinds) == 1 and not others:
            return True
        raise InputError(
            f"{one.source.sheet.path} and {other.source.sheet.path} both give the sensor "
            f"{one.source.sensors[min(overlaps)].name!r} for the same time, and differ in their "
            "other columns. Give the files of each place to a command of their own."
        )
    return False


def _are_copies(one: SheetFeed, other: SheetFeed, start: float) -> bool:
    """Whether they have moments in common, and agree in all, as two exports of one place do."""
    ours, theirs = (set(islice(feed.readings(start), COMPARED)) for feed in (one, other))
    moments = {reading[:2] for reading in ours} & {reading[:2] for reading in theirs}
    return bool(moments) and moments == {reading[:2] for reading in ours & theirs}
