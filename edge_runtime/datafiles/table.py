"""Finds the table in a delimited text file: its separator, its header and its rows.

The shape is settled from the first lines alone. Rows are streamed, and can be read many times.
"""

import csv
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import is_blank, is_value, loose
from edge_runtime.datafiles.names import is_time_name

MAX_LINE = 1_000_000  # characters
MAX_COLUMNS = 5000
HEAD_LINES = 100  # the header must be among these
SEPARATORS = "\t;,| "  # in order of preference: a comma may also be a decimal mark
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})
_ANNOTATIONS = ("#group", "#datatype", "#default")

Line = tuple[int, list[str]]  # a row's line number and its cells


class CsvTable:
    """`expected` holds column names that the caller looks for, which help to find the header."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self.path = path
        self.notes: dict[str, None] = {}  # an ordered set, since rows are read more than once
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. Name a file: it is read twice.")
        with closing(self._lines()) as lines:
            head = list(islice(filter(str.strip, lines), HEAD_LINES))
        if not head:
            raise InputError(f"{path} is empty. Export it again.")
        if head[0].strip() in ("[", "{") or head[0].lstrip().startswith(("[{", '{"')):
            raise InputError(f"{path} is JSON, and not one of our recordings. Export it as CSV.")
        self.separator = _separator(head)
        with closing(self._parse()) as rows:
            top = list(islice((row for row in rows if not _is_remark(row[1])), HEAD_LINES))
        self._read_header(top, {loose(name) for name in expected})

    def _read_header(self, top: list[Line], expected: set[str]) -> None:
        if max((len(cells) for _, cells in top), default=0) > MAX_COLUMNS:
            raise InputError(f"{self.path} has more than {MAX_COLUMNS} columns, the limit.")
        if len(top) < 2:
            raise InputError(f"{self.path} has no rows of data below a header. Export it again.")
        valued = _valued_columns([cells for _, cells in top[len(top) // 2 :]])
        at = _find_header([cells for _, cells in top[:-1]], valued, expected)
        self.has_header = at is not None
        if at is None:
            self._first_line, self.head = 0, [cells for _, cells in top]
            self._written = [str(number + 1) for number in range(max(map(len, self.head)))]
            self.notes["there is no header, so the columns are named 1, 2, 3 and so on"] = None
        else:
            self._written = top[at][1]
            if at + 2 < len(top) and _is_units(top[at + 1][1], valued):
                at += 1
                self.notes[f"line {top[at][0]} holds units, and is skipped"] = None
            self._first_line, self.head = top[at][0] + 1, [cells for _, cells in top[at + 1 :]]
        self.header = [name.strip() for name in self._written]
        self.header[0] = self.header[0].removeprefix("# ")
        if _has_row_names(self.header, self.head):
            self.header.insert(0, "")
        width = len(self.header)
        self.head = [(cells + [""] * width)[:width] for cells in self.head]

    def rows(self, sections: bool = False) -> Iterator[Line]:
        """Every row below the header, as wide as the header. Rows of bare separators are kept.

        With `sections`, rows come as they are: the caller follows a header that changes.
        """
        width, first_name = len(self.header), self._written[0]
        for line, cells in self._parse():
            if line < self._first_line or not cells:
                continue
            first = cells[0]
            if len(cells) != width or first[:1] == "#" or (first == first_name and not sections):
                if _is_remark(cells) and (len(cells) != width or "".join(cells).strip()):
                    continue
                if len(cells) != width and first.startswith("# "):
                    continue
                if self.has_header and cells == self._written and not sections:
                    continue  # files that were joined end to end
                if not sections:
                    cells = self._fit(line, cells)
            if first[:1].isalpha() and first.casefold() in _TOTALS and self._is_total(first):
                self.notes[f"the row that starts with {first!r} is skipped"] = None
                continue
            yield line, cells

    def _is_total(self, word: str) -> bool:
        """In a column of words, "average" is just another word."""
        others = [cells[0] for cells in self.head if cells[0] != word and not is_blank(cells[0])]
        is_new = all(cells[0] != word for cells in self.head[:-1])
        return is_new and (word.casefold() == "total" or all(map(is_value, others)))

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{self.path}, line {line}: {len(cells)} cells under {width} column names. "
                f"Put quotes around cells that hold {self.separator!r}, or name every column."
            )
        if any(self.header[len(cells) :]):
            self.notes["some rows end early; their last cells count as empty"] = None
        return (cells + [""] * width)[:width]

    def _parse(self) -> Generator[Line, None, None]:
        lines: Iterator[str] = self._lines()
        if self.separator == " ":
            lines = (line.strip() for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = 0
        try:
            for cells in reader:
                yield line + 1, cells
                line = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line + 1}: {error}. Look for a quote that is not closed."
            ) from None

    def _lines(self) -> Generator[str, None, None]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            try:
                while line := file.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise InputError(
                            f"{self.path} has a line of over {MAX_LINE:,} characters, the limit."
                        )
                    yield line
            except UnicodeDecodeError:
                raise InputError(
                    f"{self.path} is not UTF-8 text. Unpack it if it is compressed; "
                    'from a spreadsheet, save it as "CSV UTF-8".'
                ) from None


def _separator(head: list[str]) -> str:
    """The separator that cuts most lines, and leaves the most whole values."""
    stated = head[0].strip('"\r\n')
    if stated[:4].casefold() == "sep=" and len(stated) > 4:
        return stated[4]
    lines = [line[:2000].strip("\r\n") for line in head[len(head) // 2 :]]
    scores: dict[str, int] = {}
    for separator in SEPARATORS:
        if separator == " " and scores:
            break
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        if 2 * sum(len(cells) > 1 for cells in rows) >= len(rows):
            # A cell such as "6;1360;150" starts like a number, but was cut in the wrong place.
            cells = [cell for cells in rows for cell in cells]
            uncut = sum("\t" in cell or ";" in cell for cell in cells if is_value(cell[:1]))
            scores[separator] = sum(map(is_value, cells)) - 2 * uncut
    return max(scores, key=scores.__getitem__, default=",")


def _is_remark(cells: list[str]) -> bool:
    """An empty row, a comment, a code fence or one of InfluxDB's annotations."""
    filled = [cell for cell in cells if cell.strip()]
    if not filled or cells[0] in _ANNOTATIONS:
        return True
    if len(cells) == 1 and cells[0].startswith("#"):  # "#N/A" beside empty cells is data
        return True
    return len(filled) == 1 and cells[0].startswith(("# ", "```", "sep="))


def _valued_columns(rows: list[list[str]]) -> set[int]:
    """The columns that mostly hold numbers or times."""
    votes: dict[int, int] = {}
    for cells in rows[-20:]:
        for index, cell in enumerate(cells):
            if not is_blank(cell):
                votes[index] = votes.get(index, 0) + (1 if is_value(cell) else -1)
    return {index for index, vote in votes.items() if vote >= 0}


def _find_header(rows: list[list[str]], valued: set[int], expected: set[str]) -> int | None:
    """The first row with the most names above columns of values."""

    def score(at: int) -> tuple[int, bool, bool, int]:
        cells = rows[at]
        names = {cell: index for index, cell in enumerate(cells) if _is_name(cell)}
        known = any(loose(name) in expected for name in names)
        is_timed = any(map(is_time_name, names))
        return len(valued.intersection(names.values())), known, is_timed, len(names)

    starts = [cells[:3] for cells in rows[:50]]  # InfluxDB repeats a header, with other columns
    best = max((at for at, start in enumerate(starts) if starts.index(start) == at), key=score)
    above_values, known, _, names = score(best)
    numbers = [cell.strip() for cell in rows[best] if is_value(cell)]
    if not valued or (known and len(rows[best]) > 1) or (above_values and names >= len(numbers)):
        return best
    numbers = [cell.strip() for cell in rows[0] if is_value(cell)]
    is_numbered = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    return 0 if is_numbered else None  # pandas numbers the columns that have no name


def _is_name(cell: str) -> bool:
    return not is_blank(cell) and not is_value(cell)


def _is_units(cells: list[str], valued: set[int]) -> bool:
    """Nothing but short words or dashes, and those above values."""
    above = [cell.strip() for index, cell in enumerate(cells) if index in valued]
    others = [cell.strip() for index, cell in enumerate(cells) if index not in valued]
    return (
        any(cell == "-" or _is_name(cell) for cell in above)
        and not any(map(is_value, above))
        and all(is_blank(cell) or cell[0] in "[(" for cell in others)
    )


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R writes a different name before each row, and no column name above those."""
    return (
        all(len(cells) == len(header) + 1 for cells in rows)
        and (not header[-1] or any(cells[-1].strip() for cells in rows))
        and len({cells[0] for cells in rows}) == len(rows)
        and not any(
            is_value(cells[0]) and not cells[0].removesuffix(".0").isdigit() for cells in rows
        )
    )
