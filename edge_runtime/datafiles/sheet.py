"""One CSV file as named series, whatever its layout. Opening it reads it through."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import compress, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path
from zlib import crc32

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import is_blank, loose
from edge_runtime.datafiles.clock import Clock
from edge_runtime.datafiles.column import Column
from edge_runtime.datafiles.layout import DUMP, SeriesNames, find_layout
from edge_runtime.datafiles.names import find_name, is_id_name
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.table import MAX_COLUMNS, CsvTable

BATCH_CELLS = 20_000
SAMPLE_ROWS = 400

# The line, the time as written, the series, their cells, and the whole row.
Row = tuple[int, str, SeriesNames, Sequence[str], Sequence[str]]


class Sheet:
    """`labels` are the names that the label column may have, the likeliest first."""

    def __init__(
        self, path: Path, options: FileOptions, labels: list[str], sensors: list[str]
    ) -> None:
        self.path, self._labels = path, labels
        self.table = table = CsvTable(path, [*labels, *sensors, "entity_id", "value"])
        named = {loose(name) for name in (*labels, *sensors)}
        lay_out = partial(find_layout, table, options, labels[0], named)
        self.layout = lay_out(list(enumerate(table.head)))
        self.time_columns = [table.header[index] for index in self.layout.time]
        sample = self._survey(options)
        if self.clock.stated_zone:
            table.notes[f"the file's own zone, {self.clock.stated_zone}, beats --timezone"] = None
        if sample and self.layout.kind != DUMP:
            layout = lay_out([(time, row[4]) for time, row in sample])
            if {*layout.keys} - {*self.layout.keys}:  # the first rows were all of one series
                self.layout = layout
                sample = self._survey(options)
            self._check_repeats(sample, is_vouched_for=bool(options.series))

    def rows(self) -> Iterator[Row]:
        return islice(self._all_rows(), self.row_count)

    def _all_rows(self) -> Iterator[Row]:
        layout, names = self.layout, self.layout.names
        times, keys, values = layout.time, layout.keys, layout.values
        pick = itemgetter(*values) if len(values) > 1 else lambda cells: (cells[values[0]],)
        names_of = cache(layout.series_names)
        # Where rows have no time or id, bare separators are a row in which nothing was known.
        keeps_bare = not (times or any(map(is_id_name, names)))
        for line, cells in self.table.rows():
            if cells[0] or keeps_bare or any(cells):
                time = cells[times[0]] if len(times) == 1 else " ".join([cells[n] for n in times])
                series = names_of(*[cells[n] for n in keys]) if keys else names
                yield line, time, series, pick(cells), tuple(cells)

    def _survey(self, options: FileOptions) -> list[tuple[float, Row]]:
        """Gives a sample of the rows, each with its time."""
        self.columns: dict[str, Column] = {}
        self.clock = Clock(self.path, options, self.table.caption(self.layout.time))
        self.row_count = bare_tail = 0
        rows, size = self._all_rows(), max(20, BATCH_CELLS // len(self.table.header))
        sample: list[Row] = []
        with progress(f"reading {self.path.name}", "rows") as bar:
            while batch := list(islice(rows, size)):
                self._survey_batch(batch)
                if self.layout.time:
                    sample = _drawn(sample, batch, min(size, SAMPLE_ROWS))
                bar.update(len(batch))
                blank = next((at for at, row in enumerate(batch[::-1]) if any(row[4])), len(batch))
                bare_tail = blank + bare_tail * (blank == len(batch))
        # Bare separators below a table are a spreadsheet's, unless every column has other gaps.
        if any(c.cells - c.numbers - c.word_cells <= bare_tail for c in self.columns.values()):
            self.row_count -= bare_tail
        sample.sort()
        self.clock.settle(row[:2] for row in sample)
        return [(self.clock.read(row[1], row[0], row[2]), row) for row in sample]

    def _survey_batch(self, batch: list[Row]) -> None:
        self.row_count += len(batch)
        self.clock.survey(map(itemgetter(1), batch))
        groups: dict[SeriesNames, list[Sequence[str]]] = defaultdict(list)
        for names, run in groupby(batch, itemgetter(2)):
            groups[names] += map(itemgetter(3), run)
        for names, group in groups.items():
            for name, column in zip(names, zip(*group, strict=True), strict=True):
                if self.layout.keys and not any(column):  # only other series fill it
                    continue
                if name not in self.columns:
                    is_label = any(find_name(label, [name]) for label in self._labels)
                    self.columns[name] = Column(name, Counter() if is_label else None)
                self.columns[name].survey(column)
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS} series, the limit.")

    def _check_repeats(self, sample: list[tuple[float, Row]], is_vouched_for: bool) -> None:
        """One time with different values is the sign of series that nothing tells apart."""
        firsts: dict[object, Row] = {}
        clashes = []
        for time, row in sample:
            first = firsts.setdefault((time, row[2]), row)
            differ = ((n, a, b) for n, a, b in zip(row[2], first[3], row[3], strict=True) if a != b)
            if not all(is_id_name(name) or is_blank(a) or is_blank(b) for name, a, b in differ):
                clashes.append(f"lines {first[0]} and {row[0]} give different values for one time")
        # Or the logger is faster than its times are fine, as when a spreadsheet drops the seconds.
        finest = 60 if sample[0][1][1].count(":") == 1 else 1
        step = min((b - a for a, b in pairwise(sorted({time for time, _ in sample}))), default=0)
        if len(clashes) >= max(2, len(sample) / 4) and not (0 < step <= finest or is_vouched_for):
            raise InputError(
                f"{self.path}: {clashes[0]}, as many do. Add `--time DATE,TIME` if the time is in "
                "two columns, `--series COLUMN` if that tells series apart, or `--series none`."
            )
        if clashes:
            self.table.notes[f"{clashes[0]}. Check that it is one series, and its zone"] = None


def _drawn(sample: list[Row], batch: list[Row], size: int) -> list[Row]:
    """The first rows, and those whose times have the least checksums: all series' alike."""
    limit = crc32(sample[-1][1].encode()) if len(sample) == size else 2**32
    sums = map(crc32, map(str.encode, map(itemgetter(1), batch)))
    rows = [*sample, *compress(batch, map(limit.__gt__, sums))]
    return sorted(rows, key=lambda row: row[0] > size / 4 and crc32(row[1].encode()))[:size]
