"""One CSV file as named series, whatever its layout. Opening it reads it through once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.clock import Clock
from edge_runtime.datafiles.column import Column
from edge_runtime.datafiles.layout import HOME_ASSISTANT, INFLUX, INFLUX_1, TableLayout, find_layout
from edge_runtime.datafiles.names import find_name, is_id_name
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.table import MAX_COLUMNS, CsvTable

BATCH_CELLS = 20_000
_SECTIONED = (INFLUX, INFLUX_1)  # each of their tables has its own header

SeriesNames = tuple[str, ...]
Row = tuple[int, str, SeriesNames, Sequence[str]]  # line, time as written, series, their cells


class Sheet:
    """`labels` are the names that the label column may have, the likeliest first."""

    def __init__(
        self, path: Path, options: FileOptions, labels: Sequence[str], sensors: Collection[str]
    ) -> None:
        self.path = path
        self.table = CsvTable(path, [*labels, *sensors])
        self.clock = Clock(path, options.dates, options.zone)
        self.columns: dict[str, Column] = {}
        self.row_count = 0
        self._options, self._labels = options, labels
        self.layout = self._find_layout(self.table.header, self.table.head)
        header = {name.casefold() for name in self.table.header}
        if {"entity_id", "state"} <= header and len(header) <= 3 and not self.layout.time:
            raise InputError(f"{path} has no times. Home Assistant puts them in `last_changed`.")
        self.names = self._value_names()
        # Where rows have no time or id, bare separators are a row in which nothing was known.
        self._keeps_bare_rows = not (self.layout.time or any(map(is_id_name, self.names)))
        self._keeps_bare_tail = False
        self._survey()

    @property
    def time_columns(self) -> list[str]:
        return [self.table.header[index] for index in self.layout.time]

    def rows(self) -> Iterator[Row]:
        return self._long_rows() if self.layout.keys else self._wide_rows()

    def _find_layout(self, header: list[str], head: list[list[str]]) -> TableLayout:
        label = self._labels[0] if self._labels else None
        return find_layout(header, head, self._options.time, label)

    def _value_names(self) -> SeriesNames:
        header = self.table.header
        for index in self.layout.values[:]:
            if not header[index]:
                self.layout.values.remove(index)
                if any(cells[index].strip() for cells in self.table.head):
                    self.layout.skipped[f"column {index + 1}"] = "has no name"
        names = tuple(header[index] for index in self.layout.values)
        if not names:
            raise InputError(f"{self.path} has no column of readings, only {', '.join(header)}.")
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{self.path} has {count} columns called {name!r}. Rename them.")
        return names

    def _wide_rows(self) -> Iterator[Row]:
        names, times, values = self.names, self.layout.time, self.layout.values
        pick = itemgetter(*values) if len(values) > 1 else lambda cells: (cells[values[0]],)
        bare: Sequence[str] = ("",) * len(names)
        waiting = last = 0
        for line, cells in self.table.rows():
            if not cells[0] and not any(cells):
                waiting += self._keeps_bare_rows
                continue
            if waiting:
                yield from ((last + 1 + ahead, "", names, bare) for ahead in range(waiting))
                waiting = 0
            last = line
            time = " ".join([cells[index] for index in times]) if times else ""
            yield line, time, names, pick(cells)
        if self._keeps_bare_tail:
            yield from ((last + 1 + ahead, "", names, bare) for ahead in range(waiting))

    def _long_rows(self) -> Iterator[Row]:
        layout, header = self.layout, self.table.header
        sectioned = layout.kind in _SECTIONED
        known: dict[SeriesNames, SeriesNames] = {}
        rows = self.table.rows(sectioned)
        for line, cells in rows:
            if sectioned and (cells[1:3] == ["result", "table"] or cells[:3] == header[:3]):
                header, known = cells, {}
                layout = self._find_layout(header, [self._time_example(header)])
                continue
            if not any(cells):
                continue
            if len(cells) != len(header) or layout.kind != self.layout.kind:
                raise InputError(
                    f"{self.path}, line {line} does not fit the header above it. Export it again."
                )
            key = tuple([cells[index] for index in layout.keys])
            if key not in known:
                known[key] = _series_names(key, layout, header)
            time = " ".join([cells[index] for index in layout.time])
            yield line, time, known[key], [cells[index] for index in layout.values]

    def _time_example(self, header: list[str]) -> list[str]:
        """A row for a later header, whose time columns are those of the first."""
        first = dict(zip(self.table.header, self.table.head[0], strict=True))
        return [first[name] if name in self.time_columns else "" for name in header]

    def _survey(self) -> None:
        rows = self.rows()
        size = max(20, BATCH_CELLS // len(self.table.header))
        with progress(f"reading {self.path.name}", "rows") as bar:
            while batch := list(islice(rows, size)):
                self._survey_batch(batch)
                bar.update(len(batch))
        if not self.row_count:
            raise InputError(f"{self.path} has no rows of data below a header. Export it again.")
        self.clock.settle()
        if self.layout.kind in (HOME_ASSISTANT, INFLUX_1):  # columns that only some series fill
            self.columns = {n: c for n, c in self.columns.items() if c.empty < c.cells}
        self._count_bare_tail()

    def _survey_batch(self, batch: list[Row]) -> None:
        self.row_count += len(batch)
        self.clock.survey(row[1] for row in batch)
        groups: dict[SeriesNames, list[Sequence[str]]] = defaultdict(list)
        if self.layout.keys:
            for _, _, names, cells in batch:
                groups[names].append(cells)
        else:
            groups[self.names] = [row[3] for row in batch]
        for names, group in groups.items():
            for name, cells in zip(names, zip(*group, strict=True), strict=True):
                if name not in self.columns:
                    self._add_column(name)
                self.columns[name].survey(cells)

    def _add_column(self, name: str) -> None:
        if len(self.columns) == MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS} series, the limit.")
        self.columns[name] = Column(name)
        if any(find_name(label, [name]) for label in self._labels):
            self.columns[name].spellings = Counter()

    def _count_bare_tail(self) -> None:
        """Bare separators below a table are a spreadsheet's, unless every column has gaps."""
        if self._keeps_bare_rows and all(column.empty for column in self.columns.values()):
            self._keeps_bare_tail = True
            self.row_count = sum(1 for _ in self.rows())


def _series_names(key: Iterable[str], layout: TableLayout, header: list[str]) -> SeriesNames:
    if layout.kind == INFLUX_1:
        name, tags = key
        key = [name, *(tag.partition("=")[2] for tag in tags.split(","))]
    series = ".".join(part.strip() for part in key if part.strip())
    own = {layout.main: series, layout.label: header[layout.label or 0]}
    return tuple(own.get(index) or f"{series}.{header[index]}" for index in layout.values)
