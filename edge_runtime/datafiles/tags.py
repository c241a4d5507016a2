"""Finds the tags that tell a table's series apart, such as a column that names the room.

The signs: a name that is usual for a tag, values that jump with it, or times covered twice.
"""

from collections.abc import Sequence

from edge_runtime.datafiles.cells import loose, plain_number
from edge_runtime.datafiles.column import Column, categories
from edge_runtime.datafiles.names import is_id_name, is_tag_name
from edge_runtime.sensing.turns import take_turns

Timed = Sequence[tuple[float, Sequence[str]]]  # some of a table's rows, each with its time
_ABOUT = ("unit", "units", "uom", "quality", "status", "state", "mode", "flag")  # not series


def find_tags(
    rows: Timed, free: dict[int, str], columns: list[int], value: int | None, label: int | None
) -> list[int]:
    """Of the `columns` besides the time, the `free` may be tags. `value` is the one called so."""
    named, varying, is_long = set(), [], value is not None
    numbers = {at: [plain_number(row[at].replace(",", ".")) for _, row in rows] for at in columns}
    for at, name in free.items():
        column, cells = Column(name), [row[at] for _, row in rows]
        column.survey(cells)
        others = {*columns} - {at, label}
        words = categories([column]) if at != value and others else ()
        kinds, has_words = len({*cells} - {""}), any(word[0] not in "{[" for word in words)
        is_id = all(map(str.isdigit, cells)) and (is_id_name(name) or is_tag_name(name))
        recurs = (has_words or is_id) and kinds <= len(rows) * 2 / 3 + has_words
        is_sure = is_long and loose(name) != "id"  # which may count the rows
        if is_tag_name(name) and (is_sure or (recurs and (has_words or is_id_name(name)))):
            named.add(at)
        if has_words and kinds > 1 and loose(name) not in _ABOUT:
            names_the_value = is_long and (at < (value or 0) or len(free) == 2)
            if names_the_value or any(take_turns(cells, numbers[other]) for other in others):
                named.add(at)
        if kinds > 1 and (recurs or at in named):
            varying.append(at)
    tags = [at for at in varying if at in named]
    if (overlaps := _overlaps(rows, tags)) > len(rows) / 10:
        tags += [at for at in varying if _overlaps(rows, [*tags, at]) <= overlaps / 50][:1]
    # Beside a label, "name" and "value" may be just two columns of a wide table.
    return sorted({*tags, *named}) if tags or (is_long and label is None) else []


def _overlaps(rows: Timed, tags: list[int]) -> int:
    """How many rows, copies aside, fall in a time that their series has covered already."""
    spans: dict[tuple[str, ...], tuple[float, float]] = {}
    count = 0
    for time, cells in dict.fromkeys((time, tuple(cells)) for time, cells in rows):
        first, last = spans.get(series := tuple(cells[at] for at in tags), (time, time))
        count += series in spans and first <= time <= last
        spans[series] = min(first, time), max(last, time)
    return count
