"""Labels for stretches of time, from a file of from, to and label."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Sample, Target
from edge_runtime.core.join import range_weight
from edge_runtime.datafiles.cells import DATE, loose
from edge_runtime.datafiles.classes import Classes
from edge_runtime.datafiles.clock import Clock
from edge_runtime.datafiles.numbers import NumberLabels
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
    start: float
    end: float
    label: Target


class Spans:
    """Both ends belong to a span. Where two meet, the one that starts later has the moment."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self.spans = sorted(spans)
        self._starts = [span.start for span in self.spans]

    def label(self, samples: Callable[[], Iterable[Sample]]) -> Iterator[Sample]:
        """The samples, with these labels in place of any other. A first pass counts them."""
        sizes = Counter(self._find(sample.snapshot.time) for sample in samples())
        for sample in samples():
            if (at := self._find(sample.snapshot.time)) is not None:
                label = self.spans[at].label
                sample = sample._replace(truth=label, label=label, weight=range_weight(sizes[at]))
            yield sample

    def _find(self, time: float) -> int | None:
        at = bisect_right(self._starts, time) - 1
        return at if at >= 0 and time <= self.spans[at].end else None


def read_spans(path: Path, options: FileOptions, classes: Classes | NumberLabels) -> Spans:
    table = CsvTable(path, [name for names in _COLUMNS for name in names])
    columns = _find_columns(table)
    filled = ((line, cells) for line, cells in table.rows() if any(cells))
    rows = [(n, [cells[at].strip() for at in columns]) for n, cells in islice(filled, MAX_SPANS)]
    if next(filled, None):
        raise InputError(f"{path} has more than {MAX_SPANS:,} rows, the limit. Use a label column.")
    clock = Clock(path, options.dates, options.zone)
    clock.survey(time for _, (start, end, _) in rows for time in (start, end))
    clock.settle()
    classes.add(Counter(label for _, (_, _, label) in rows), str(path))
    found = []
    for line, (start_text, end_text, spelling) in rows:
        clock.rewind()
        start, end = clock.read(start_text, line), clock.read(end_text, line)
        if end + (_DAY - 0.001) * _is_day(end_text) < start:
            raise InputError(f"{path}, line {line}: `to` is before `from`. Swap or correct them.")
        if (label := classes.find(spelling)) is not None:
            found.append((Span(start, end, label), _is_day(end_text), line))
    return Spans(_without_overlaps(path, sorted(found)))


def _find_columns(table: CsvTable) -> list[int]:
    header = [loose(name) for name in table.header]
    if not table.has_header and len(header) == len(_COLUMNS):
        return [0, 1, 2]
    columns = []
    for names in _COLUMNS:
        present = [header.index(name) for name in names if name in header]
        if not present:
            raise InputError(
                f"{table.path} has no column {names[0]!r}. Its header must be: from,to,label"
            )
        columns.append(present[0])
    return columns


def _is_day(text: str) -> bool:
    return ":" not in text and len(text) <= 10 and bool(DATE.match(text))


def _without_overlaps(path: Path, found: list[tuple[Span, bool, int]]) -> list[Span]:
    spans: list[Span] = []
    reach, reach_line = float("-inf"), 0  # the latest end so far, as written
    for span, to_end_of_day, line in found:
        end = span.end + (_DAY - 0.001) * to_end_of_day
        if span.start >= reach:
            spans.append(span._replace(end=end))
        elif span.label == spans[-1].label:
            spans[-1] = spans[-1]._replace(end=max(end, spans[-1].end))
        else:
            raise InputError(
                f"{path}: lines {reach_line} and {line} give {spans[-1].label!r} and "
                f"{span.label!r} for the same time. Make one end before the other starts."
            )
        if span.end > reach:
            reach, reach_line = span.end, line
    return spans
