"""Which files are parts of one series of frames, and which are series of their own.

Files with different sensors, or different times, are merged. Two that give the same sensor at the
same time, as two rooms' do, would overwrite each other's readings.
"""

from collections.abc import Sequence
from itertools import combinations

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.sheet_feed import SheetFeed


def stand_apart(feeds: Sequence[SheetFeed], sensors: Sequence[SensorConfig], others: int) -> bool:
    """Whether each is a series of its own. `others` counts the recordings beside them."""
    extents = {feed: feed.extents() for feed in feeds} if len(feeds) > 1 else {}
    for one, other in combinations(extents, 2):
        for at in extents[one].keys() & extents[other].keys():
            (start, end), (other_start, other_end) = extents[one][at], extents[other][at]
            if max(start, other_start) >= min(end, other_end):
                continue
            kinds = {(*sorted(each), feed.source.label is None) for feed, each in extents.items()}
            if len(kinds) == 1 and not others:
                return True
            raise InputError(
                f"{one.source.sheet.path} and {other.source.sheet.path} both give the sensor "
                f"{sensors[at].name!r} for the same time, and the files differ in their other "
                "columns. Give the files of each place to a command of their own."
            )
    return False
