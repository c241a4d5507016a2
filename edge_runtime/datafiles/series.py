"""Which files are parts of one series of frames, and which are series of their own.

Files are merged unless two give a sensor different readings for the same stretch of time, as two
rooms' do. Those would overwrite each other.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, groupby, repeat

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.sheet_feed import SheetFeed


def stand_apart(feeds: Sequence[SheetFeed], sensors: Sequence[SensorConfig], others: int) -> bool:
    """Whether each is a series of its own. `others` counts the recordings beside them."""
    extents = {feed: feed.extents() for feed in feeds} if len(feeds) > 1 else {}
    for one, other in combinations(extents, 2):
        shared = extents[one].keys() & extents[other].keys()
        spans = {at: list(zip(extents[one][at], extents[other][at], strict=True)) for at in shared}
        overlaps = {at: (max(a), min(b)) for at, (a, b) in spans.items() if max(a) < min(b)}
        if not overlaps or _are_copies(one, other, overlaps):
            continue
        kinds = {(*sorted(each), feed.source.label is None) for feed, each in extents.items()}
        if len(kinds) == 1 and not others:
            return True
        raise InputError(
            f"{one.source.sheet.path} and {other.source.sheet.path} both give the sensor "
            f"{sensors[min(overlaps)].name!r} for the same time, and the files differ in their "
            "other columns. Give the files of each place to a command of their own."
        )
    return False


def _are_copies(one: SheetFeed, other: SheetFeed, overlaps: dict[int, tuple[float, float]]) -> bool:
    """Whether they have moments in common, and agree in all, as two exports of one place do."""
    start, end = min(min(overlaps.values())), max(map(max, overlaps.values()))
    streams = [zip(feed.readings(start, end), repeat(feed)) for feed in (one, other)]
    agree = False
    for _, moment in groupby(
        heapq.merge(*streams, key=lambda row: row[0][0]), lambda row: row[0][0]
    ):
        said: defaultdict[int, defaultdict[SheetFeed, set[object]]] = defaultdict(
            lambda: defaultdict(set)
        )
        for (_, at, reading), feed in moment:
            said[at][feed].add(reading)
        for by_feed in (each for each in said.values() if len(each) == 2):
            if by_feed[one].isdisjoint(by_feed[other]):
                return False
            agree = True
    return agree
