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
from itertools import chain, islice, repeat, takewhile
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
        names, skipped, first = self._first_names, 0, ""
        width, time, is_arranged = len(names), self._time_in(names), names == self.header
        for line, cells in self._parse(self._header_line):
            # The usual row is whole, and has a number where its time is.
            is_whole = len(cells) == width and (cells[-1] or cells.count("") < width - 1)
            is_usual = is_whole and cells[time][:1].isdigit() and line != self._unfinished
            if not is_usual and cells != [""] * width:
                if _is_remark(cells):
                    continue
                is_torn = line == self._unfinished and self._is_torn(cells, width)
                if is_torn or not self._is_row(cells, time):
                    if not is_torn and self._is_header(cells):
                        names = self._names(cells)
                        width, time = len(names), self._time_in(names)
                        is_arranged = names == self.header
                    skipped, first = skipped + 1, first or f"line {line}: {','.join(cells)[:50]!r}"
                    continue
                cells = self._fit(line, cells, names)
            if not is_arranged:
                if not {*names} <= {*self.header, ""}:
                    raise self._fault(line, "this row is in another table. Give that its own file.")
                cells = list(map(dict(zip(names, cells, strict=True)).get, self.header, repeat("")))
            yield line, cells
        if skipped:
            self.notes[f"lines skipped, not being rows of data: {skipped:,}. First {first}"] = None

    def caption(self, columns: list[int]) -> str:
        """What the top of the file says of its time columns: names, units, and titles on zones."""
        said = [c for cells in (self.header, *self._units) for n in columns for c in cells[n:][:1]]
        titles = "".join(islice(self._lines(), max(self._header_line - 1, 0)))
        return "\n".join(
            said + re.findall(r"(?i)(?:zone|\btimes).*\n?.*", titles if columns else "")
        )

    def _read_header(self, top: list[Line], expected: Collection[str]) -> None:
        rows = [cells for _, cells in top]
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS} columns, the limit.")
        self._valued = heading.columns_of(is_value, rows)
        at = heading.find_header(rows, self._valued, expected)
        self.has_header = at >= 0
        self._header_line, self._titles, self._body = top[at][0], rows[: at + 1], rows[at + 1 :]
        if not self.has_header:
            self._header_line, written = 0, [str(n + 1) for n in range(max(map(len, rows)))]
            self.notes["there is no header, so the columns are named 1, 2, 3 and so on"] = None
        elif sum(map(is_time, written := rows[at])) > 1:
            raise self._fault(top[at][0], "the times run across. Transpose it: they must run down.")
        self._row_names = [""] * heading.has_row_names(written, self._body)
        self._first_names = self._names(written)
        self.header += self._first_names
        self._time = heading.find_time(self.header, self._body)
        is_row = partial(self._is_row, time=self._time_in(self.header))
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

    def _is_row(self, cells: list[str], time: int) -> bool:
        if self._time is not None:
            when = "".join(cells[time : time + 1]).strip()
            if is_time(when) or plain_number(when) is not None:
                return len(cells) > 1
            # A row that is sound but for its time is kept, so that the time is refused.
            is_full = all(cells) and len(cells) == len(self.header) and sum(map(is_name, cells)) > 1
            is_sound = is_full or when[:1].isdigit() or (CLOCK.search(when) and when[0] != "#")
            others = cells[:time] + cells[time + 1 :]
            return bool(is_sound) and any(is_value(cell) and not is_time(cell) for cell in others)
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
        names = {name for name in self._names(cells) if is_name(name)}
        is_like_first = 2 * len(names & {*self.header}) > len(cells)
        is_full = len(names) == len(cells) >= max(3, len(self.header))
        is_timed = len(names) > 1 and any(map(is_time_name, names))
        is_other = bool(self._time) and (is_full or is_timed) and cells not in self._titles
        return (is_like_first or is_other) and not (any(map(is_time, cells)) or _is_remark(cells))

    def _is_torn(self, cells: list[str], width: int) -> bool:
        """Whether cells are missing, or the end of the last word or date is."""
        last, *ends = (re.sub(r"\d", "0", row[-1]) for row in (cells, *self._body[:-1]))
        is_start = last not in (*ends, "") and any(end.startswith(last) for end in ends)
        return len(cells) < width or (is_start and plain_number(last) is None)

    def _fit(self, line: int, cells: list[str], names: list[str]) -> list[str]:
        if "".join(cells[len(names) :]).strip():
            advice = f"Put quotes around cells that hold {self.separator!r}, or name every column."
            raise self._fault(line, f"{len(cells)} cells under {len(names)} column names. {advice}")
        if any(names[len(cells) :]):
            self.notes["some rows end early; their last cells count as empty"] = None
        return (cells + [""] * len(names))[: len(names)]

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
