"""Labels for stretches of time, from a file of from, to and label."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Rejected, Sample, Target
from edge_runtime.core.join import range_weight
from edge_runtime.datafiles.cells import DATE, loose
from edge_runtime.datafiles.clock import Clock
from edge_runtime.datafiles.labels import Classes, Labels
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.table import CsvTable

MAX_SPANS = 200_000  # they are held in memory
_DAY = 86_400.0
_COLUMNS = (
    ("from", "start", "begin", "starttime", "since"),
    ("to", "end", "stop", "endtime", "until"),
    ("label", "class", "state", "activity", "value"),
)


class Span(NamedTuple):
    """Both ends belong to it. Where two meet, the one that starts later has the moment."""

    start: float
    end: float
    label: Target


def label_spans(spans: list[Span], samples: Callable[[], Iterable[Sample]]) -> Iterator[Sample]:
    """The samples, with these labels in place of any other. A first pass counts them."""

    def find(sample: Sample) -> Span | None:
        after = bisect_right(spans, sample.snapshot.time, key=attrgetter("start"))
        return spans[after - 1] if after and sample.snapshot.time <= spans[after - 1].end else None

    sizes = Counter(map(find, samples()))
    for sample in samples():
        if span := find(sample):
            weight = range_weight(sizes[span])
            sample = sample._replace(truth=span.label, label=span.label, weight=weight)
        yield sample


def read_spans(path: Path, options: FileOptions, classes: Labels) -> list[Span]:
    table = CsvTable(path, [name for names in _COLUMNS for name in names])
    is_bare = not table.has_header and len(table.header) == len(_COLUMNS)
    columns = [0, 1, 2] if is_bare else [_find_column(table, names) for names in _COLUMNS]
    filled = ((line, cells) for line, cells in table.rows() if any(cells))
    rows = [(n, [cells[at].strip() for at in columns]) for n, cells in islice(filled, MAX_SPANS)]
    if next(filled, None):
        raise InputError(f"{path} has more than {MAX_SPANS:,} rows, the limit. Use a label column.")
    clock = Clock(path, options, table.caption(columns[:1]))
    clock.survey(time for _, (start, end, _) in rows for time in (start, end))
    clock.settle()
    if isinstance(classes, Classes):
        classes.add(Counter(label for _, (_, _, label) in rows), str(path))
    found = []
    for line, (start_text, end_text, spelling) in rows:
        start, written_end = (clock.read(text, line, line) for text in (start_text, end_text))
        is_whole_day = len(end_text) <= 10 and DATE.match(end_text)
        end = written_end + _DAY - 0.001 if is_whole_day else written_end
        if end < start:
            raise InputError(f"{path}, line {line}: `to` is before `from`. Swap or correct them.")
        if isinstance(label := classes.read(spelling), Rejected):
            raise InputError(f"{path}, line {line}: {label.reason}")
        if label is not None:
            found.append((Span(start, end, label), written_end, line))
    return _without_overlaps(path, sorted(found))


def _find_column(table: CsvTable, names: tuple[str, ...]) -> int:
    header = [loose(name) for name in table.header]
    if present := [header.index(name) for name in names if name in header]:
        return present[0]
    raise InputError(f"{table.path} has no column {names[0]!r}. Its header must be: from,to,label")


def _without_overlaps(path: Path, found: list[tuple[Span, float, int]]) -> list[Span]:
    spans: list[Span] = []
    reach = float("-inf"), 0  # the latest end so far, as written, and its line
    for span, written_end, line in found:
        if span.start >= reach[0]:
            spans.append(span)
        elif span.label == spans[-1].label:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        else:
            raise InputError(
                f"{path}: lines {reach[1]} and {line} give {spans[-1].label!r} and "
                f"{span.label!r} for the same time. Make one end before the other starts."
            )
        reach = max(reach, (written_end, line))
    return spans
