"""What the first lines of a table say: its separator, its header, and what its columns hold."""

import csv
from collections import Counter
from collections.abc import Callable, Collection
from itertools import pairwise

from edge_runtime.datafiles.cells import DATE, is_blank, is_name, is_time, is_value, loose
from edge_runtime.datafiles.names import is_time_name

SEPARATORS = "\t;,| "  # in order of preference: a comma may also be a decimal mark
MAX_TITLES = 50  # rows above the header
Rows = list[list[str]]


def find_separator(head: list[str]) -> str:
    """The separator that cuts enough lines, and leaves the most whole values."""
    lines = [line[:2000].strip("\n") for line in head[len(head) // 4 :][-30:]]
    scores: dict[str, int] = {}
    for separator in SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        is_cut = 3 * sum(len(cells) > 1 for cells in rows) >= len(rows)
        if is_cut and not (separator == " " and scores):
            # A cell such as "6;1360;150" starts like a number, but was cut in the wrong place.
            cells = [cell.rstrip(",;") for cells in rows for cell in cells]
            uncut = sum("\t" in cell or ";" in cell for cell in cells if is_value(cell[:1]))
            scores[separator] = sum(map(is_value, cells)) - 2 * uncut
    return max(scores, key=scores.__getitem__, default=",")


def columns_of(kind: Callable[[str], object], rows: Rows) -> set[int]:
    """The columns whose cells are mostly of a kind."""
    rows = [cells for cells in rows[-30:] if any(map(is_value, cells))]
    votes: Counter[int] = Counter()
    for cells in rows[(len(rows) + 1) // 3 :]:
        votes.update({n: 1 if kind(c) else -1 for n, c in enumerate(cells) if not is_blank(c)})
    return {index for index, vote in votes.items() if vote >= 0}


def find_header(rows: Rows, valued: set[int], expected: Collection[str]) -> int:
    """The first row with the most names above columns of values, or -1."""
    wanted = {loose(name) for name in expected}
    dated, counts = columns_of(is_time, rows), Counter(cell for cells in rows for cell in cells)

    def score(at: int) -> tuple[int, bool, bool, int]:
        cells = enumerate(rows[at])  # a time above plain numbers names its column too
        names = {c: n for n, c in cells if is_name(c) or (is_time(c) and n not in dated)}
        known = any(loose(name) in wanted and counts[name] == 1 for name in names)
        return len(valued & {*names.values()}), known, any(map(is_time_name, names)), len(names)

    best = max(range(min(len(rows) - 1, MAX_TITLES)), key=score, default=0)
    # A time's name above a time is surer: columns may have numbers, or a later part more of them.
    for at, (row, below) in enumerate(pairwise(rows[: best + 2])):
        if any(is_time_name(a) and is_time(b) for a, b in zip(row, below, strict=False)):
            return at
    above_values, known, _, names = score(best)
    numbers = [cell.strip() for cell in rows[best] if is_value(cell) and not is_time(cell)]
    if not valued or (known and len(rows[best]) > 1) or (above_values and names >= len(numbers)):
        return best
    numbers = [cell.strip() for cell in rows[0] if is_value(cell)]
    is_numbered = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    return 0 if is_numbered else -1  # pandas numbers the columns that have no name


def find_time(header: list[str], rows: Rows) -> str | None:
    """The column by which a row is known: one that is named like a time, or else holds dates."""
    for at, name in sorted(enumerate(header), key=lambda pair: not is_time_name(pair[1])):
        kind = is_value if is_time_name(name) else DATE.match
        if 4 * sum(1 for cells in rows if at < len(cells) and kind(cells[at])) > len(rows):
            return name
    return None


def has_row_names(header: list[str], rows: Rows) -> bool:
    """R writes a different name before each row, and no column name above those."""
    firsts = {cells[0].removesuffix(".0") for cells in rows if len(cells) == len(header) + 1}
    is_padding = header[-1] and not any(cells[-1].strip() for cells in rows)
    are_names = all(first.isdigit() or not is_value(first) for first in firsts)
    return len(firsts) == len(rows) and are_names and not is_padding
