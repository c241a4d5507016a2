"""The table in a delimited text file. Rows are streamed, and can be read many times.

A line is a row, a header, or neither. Headers further down, as in files that were joined, add
their columns to the first. Lines that are not rows are skipped, and noted.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles import heading
from edge_runtime.datafiles.cells import CLOCK, is_name, is_time, is_value, plain_number
from edge_runtime.datafiles.names import is_time_name
from edge_runtime.datafiles.text import find_encoding, read_blocks

MAX_COLUMNS = 5000
HEAD_LINES = 100  # the shape is settled from these
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "average", "mean", "min", "max"})
_FLUX = ("#group", "#datatype", "#default")
# A setting, with its value behind or below it, or "times are UTC". Other prose is not trusted.
_ZONE = re.compile(r"(?i)(?:time.?zone|zone *[:=]|(?<=utc.)offset|times (?:are|in) (?=UTC)).*\n?.*")

Line = tuple[int, list[str]]  # a row's line number and its cells


class CsvTable:
    """`expected` holds column names that the caller looks for, which help to find the header."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self.path = path
        self.notes: dict[str, None] = {}  # an ordered set, since rows are read more than once
        self.header: list[str] = []
        self._unfinished = 0  # the last line, if it has no line end. Known once it has been read
        self._encoding, self.separator = find_encoding(path), ""
        head = list(islice(filter(str.strip, self._lines()), HEAD_LINES))
        if not head:
            raise InputError(f"{path} is empty. Export it again.")
        if re.match(r'.*[\1-\10\21]|\s*([\[{]\s*$|\[{|{"|<[?!a-z])', head[0]):
            raise InputError(f"{path} is JSON, XML or binary, and no recording. Save it as CSV.")
        self.separator = heading.find_separator(head)
        top = (row for row in self._parse() if not _is_remark(row[1]))
        self._read_header(list(islice(top, HEAD_LINES)) or [(1, ["empty"])], expected)
        if self._time and self.has_header:
            self._add_later_columns(self._time.lower())
        self.head = list(islice(filter(any, (cells for _, cells in self.rows())), HEAD_LINES))
        if not self.head:
            raise InputError(f"{path} has no rows of data below a header. Export it again.")

    def rows(self) -> Iterator[Line]:
        """Every row, as wide as the header. Rows of bare separators are kept."""
        names, time = self._first_names, self._time_in(self._first_names)
        skipped, first = 0, ""
        for line, cells in self._parse(self._header_line):
            is_whole = len(cells) == len(names) and line != self._unfinished
            is_usual = is_whole and cells[time][:1].isdigit() and cells.count("") < len(cells) - 1
            if is_usual and names == self.header:
                yield line, cells
            elif cells == [""] * len(names) or is_usual or self._is_row(cells, names, line):
                yield line, self._under_header(line, cells, names)
            elif self._zones and cells not in self._titles and _ZONE.search(",".join(cells)):
                raise self._fault(line, "the zone changes here. Give each part its own file.")
            elif not _is_remark(cells):
                skipped, first = skipped + 1, first or f"line {line}: {','.join(cells)[:50]!r}"
                names = self._names(cells) if self._is_header(cells) else names
                time = self._time_in(names)
        if skipped:
            self.notes[f"lines skipped, not being rows of data: {skipped:,}. First {first}"] = None

    def caption(self, columns: list[int]) -> str:
        """What the top of the file says of its time columns: names, units, and titles on zones."""
        said = [c for cells in (self.header, *self._units) for n in columns for c in cells[n:][:1]]
        return "\n".join([*said, self._zones]) if columns else ""

    def _read_header(self, top: list[Line], expected: Collection[str]) -> None:
        rows = [cells for _, cells in top]
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS} columns, the limit.")
        self._valued = heading.columns_of(is_value, rows)
        at = heading.find_header(rows, self._valued, expected)
        self.has_header = at >= 0
        self._header_line, self._body = top[at][0], rows[at + 1 :]
        if not self.has_header:
            self._header_line, written = 0, [str(n + 1) for n in range(max(map(len, rows)))]
            self.notes["there is no header, so the columns are named 1, 2, 3 and so on"] = None
        elif sum(map(is_time, written := rows[at])) > 1:
            raise self._fault(top[at][0], "the times run across. Transpose it: they must run down.")
        self._titles = [c for _, c in takewhile(lambda r: r[0] <= self._header_line, self._parse())]
        self._zones = "\n".join(_ZONE.findall("\n".join(map(",".join, self._titles[:-1]))))
        self._row_names = [""] * heading.has_row_names(written, self._body)
        self._first_names = self._names(written)
        self.header += self._first_names
        self._time = heading.find_time(self.header, self._body)
        is_row = partial(self._is_row, names=self.header, line=-1)
        self._units = list(takewhile(lambda r: {*r} <= {"-", ""} or not is_row(r), self._body))
        self._titles += self._units

    def _time_in(self, names: list[str]) -> int:
        named = (at for at, name in enumerate(names) if self._time and is_time_name(name))
        return names.index(self._time) if self._time in names else next(named, 0)

    def _names(self, cells: list[str]) -> list[str]:
        """A header's names, spelled as in the first. Twins become "power (1)" and "power (2)"."""
        names = [*self._row_names, cells[0].strip().removeprefix("# "), *map(str.strip, cells[1:])]
        counts, seen = Counter(filter(None, names)), Counter[str]()
        for at, name in enumerate(names):
            seen[name] += 1
            names[at] = f"{name} ({seen[name]})" if counts[name] > 1 else name
        known = {name.casefold(): name for name in self.header} | {n: n for n in self.header}
        return [known.get(name) or known.get(name.casefold(), name) for name in names]

    def _add_later_columns(self, time_name: str) -> None:
        for block in (block for block in self._blocks() if time_name in block.lower()):
            for text in {line: None for line in block.split("\n") if time_name in line.lower()}:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
                if self._is_header(cells) and time_name in map(str.lower, self._names(cells)):
                    self.header += sorted({*self._names(cells)} - {*self.header, ""})

    def _is_row(self, cells: list[str], names: list[str], line: int) -> bool:
        if _is_remark(cells) or (line == self._unfinished and self._is_torn(cells, len(names))):
            return False
        return self._is_timed_row(cells, names) if self._time else self._is_untimed_row(cells)

    def _is_timed_row(self, cells: list[str], names: list[str]) -> bool:
        """Readings beside a time that cannot be read count as a row, so that it is refused."""
        time = self._time_in(names)
        when, others = "".join(cells[time : time + 1]).strip(), cells[:time] + cells[time + 1 :]
        if is_time(when) or plain_number(when) is not None:
            return bool(others)
        has_readings = any(is_value(cell) and not is_time(cell) for cell in others)
        resembles_time = when[:1].isdigit() or bool(CLOCK.search(when) and when[0] != "#")
        is_full = all(cells) and len(cells) == len(self.header) and sum(map(is_name, cells)) > 1
        return has_readings and (resembles_time or is_full)

    def _is_untimed_row(self, cells: list[str]) -> bool:
        if (word := cells[0].casefold()) in _TOTALS:  # in a column of words, it is just a word
            is_new = word == "total" and all(row[0] != cells[0] for row in self._body[:-1])
            return not (0 in self._valued or is_new)
        if cells in self._titles or word.startswith("# "):
            return False
        if any(map(is_value, cells)):
            return True
        # Words where only values belong are units or a footer.
        strays = [n in self._valued or c[0] in "[(" for n, c in enumerate(cells) if is_name(c)]
        return not (strays and all(strays)) and not self._is_header(cells)

    def _is_header(self, cells: list[str]) -> bool:
        """Whether it repeats most of the first header, or starts another table with times."""
        if any(map(is_time, cells)) or _is_remark(cells):
            return False
        names = {name for name in self._names(cells) if is_name(name)}
        if 2 * len(names & {*self.header}) > len(cells):
            return True
        is_all_names = len(names) == len(cells) >= max(3, len(self.header))
        names_a_time = len(names) > 1 and any(map(is_time_name, names))
        return bool(self._time) and (is_all_names or names_a_time) and cells not in self._titles

    def _is_torn(self, cells: list[str], width: int) -> bool:
        """Whether cells are missing, or the last word or date is only the start of those above."""
        shape, *shapes_above = (re.sub(r"\d", "0", row[-1]) for row in (cells, *self._body[:-1]))
        is_new = shape not in (*shapes_above, "") and plain_number(shape) is None
        return len(cells) < width or (is_new and any(s.startswith(shape) for s in shapes_above))

    def _under_header(self, line: int, cells: list[str], names: list[str]) -> list[str]:
        """The cells, which stand under `names`, in the order of the table's header."""
        has_extra, ends_early = "".join(cells[len(names) :]).strip(), any(names[len(cells) :])
        # Where spaces separate, an empty cell leaves no trace, and those after it move up.
        if has_extra or (ends_early and self.separator == " " and self.has_header):
            advice = f"Name every column. Quote cells that are empty or hold {self.separator!r}."
            raise self._fault(line, f"{len(cells)} cells under {len(names)} column names. {advice}")
        if not {*names} <= {*self.header, ""}:
            raise self._fault(line, "this row is in another table. Give that its own file.")
        if ends_early:
            self.notes["some rows end early; their last cells count as empty"] = None
        by_name = dict(zip(names, cells, strict=False))
        return [by_name.get(name, "") for name in self.header]

    def _fault(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def _parse(self, after: int = 0) -> Iterator[Line]:
        lines: Iterator[str] = islice(self._lines(), after, None)
        lines = map(str.strip, lines) if self.separator == " " else lines
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = after + 1
        try:
            for cells in reader:
                yield line, cells
                line = after + reader.line_num + 1
        except csv.Error as error:
            if line != self._unfinished:
                raise self._fault(line, f"{error}. Look for a quote that is not closed.") from None
            self.notes[f"line {line} is cut short, and skipped"] = None

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(map(io.StringIO, self._blocks()))

    def _blocks(self) -> Iterator[str]:
        # A spreadsheet that expected another separator pads the lines with that one.
        padding, lines = ";" if self.separator == "," else ",", 1
        for block in read_blocks(self.path, self._encoding):
            lines += block.count("\n")
            self._unfinished = self._unfinished if block.endswith("\n") else lines
            is_padded = self.separator and padding in block and f"{padding}\n" in block
            yield re.sub(rf"(?m)(?<!{padding}){padding}+$", "", block) if is_padded else block


def _is_remark(cells: list[str]) -> bool:
    """An empty row, a comment, a code fence or one of InfluxDB's annotations."""
    filled = [cell for cell in cells if cell.strip()]
    marks = ("#" if len(cells) == 1 else "# ", "```", "sep=")  # "#N/A" beside empty cells is data
    return not filled or cells[0].startswith(marks if len(filled) == 1 else ()) or cells[0] in _FLUX
