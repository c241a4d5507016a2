"""What one column holds, learned in a pass over the file in a fixed amount of memory."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Gap
from edge_runtime.config.settings import MAX_CLASSES, SensorConfig
from edge_runtime.datafiles.cells import NUMBER, fold, from_text, is_blank
from edge_runtime.sensing.decoder import read_text
from edge_runtime.sensing.numbers import parse_number

MAX_CATEGORIES = 20  # a column with more different words than this is free text
_MAX_SPELLINGS = 10 * MAX_CLASSES
_ALL_PLAIN = re.compile(r"(?:-?+\d++(?:\.\d++)?+(?:[eE][+-]?\d++)?+\n|\n)*+", re.ASCII)
# "1.234" and "1,234" may be one and a bit, or over a thousand. Other numbers show their mark.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SURE_POINT = re.compile(r"\.(?!\d{3}\n)|(?<!\d)0?\.|\d{4}\.")
_GROUP_SPACE = re.compile(r"(?<=\d)[ '\u00a0\u202f](?=\d{3})")
_ANY_SENSOR = SensorConfig(name="")


class Column:
    def __init__(self, name: str) -> None:
        self.name = name
        self.cells = 0
        self.empty = 0
        self.numbers = 0
        self.words: Counter[str] = Counter()  # at most a few more than MAX_CATEGORIES
        self.word_cells = 0
        self.spellings: Counter[str] | None = None  # every cell, for the label column alone
        self.marks: dict[str, str] = {}  # a number for each decimal mark seen, or for "either"
        self.units: dict[str, str] = {}  # a cell for each unit seen
        self.has_hundreds = False  # beside 987, "1,012" may well be a thousand and twelve
        self.decimal = "."
        self._counts_rows = True
        self._start = 0

    def survey(self, cells: Sequence[str]) -> None:
        if self.spellings is not None and len(self.spellings) <= _MAX_SPELLINGS:
            self.spellings.update(cells)
        if self._counts_rows:
            self._check_counting(cells)
        self.cells += len(cells)
        self.empty += (empty := cells.count(""))
        text = "\n".join(set(cells)) + "\n"
        if _ALL_PLAIN.fullmatch(text):  # the usual case, without a step of Python for each cell
            self.numbers += len(cells) - empty
            if "." not in self.marks and "." in text:
                example = next(cell for cell in cells if "." in cell)
                self.marks.setdefault("." if _SURE_POINT.search(text) else "either", example)
            return
        for cell, count in Counter(cells).items():
            self._survey_cell(cell.strip(), count)

    def _survey_cell(self, cell: str, count: int) -> None:
        if number := NUMBER.fullmatch(cell):
            digits, unit = number["digits"], number["unit"]
            if not unit or parse_number(f"1{cell[len(digits) :]}") is not None:
                self.numbers += count
                self.marks.setdefault(_decimal_mark(digits), cell)
                if _GROUP_SPACE.search(digits):
                    self.marks["spaced"] = cell
                self.has_hundreds |= len(digits) == 3 and digits.isdigit()
                if unit and len(self.units) < 2:
                    self.units.setdefault(unit.casefold(), cell)
                return
        if is_blank(cell) or cell.casefold() == "unknown":
            return
        self.word_cells += count
        word = fold(from_text(cell))
        if word in self.words or len(self.words) <= MAX_CATEGORIES:
            self.words[word] += count

    def _check_counting(self, cells: Sequence[str]) -> None:
        try:
            self._start = self._start if self.cells else int(float(cells[0]))
            first = self._start + self.cells
            self._counts_rows = all(float(cell) == n for n, cell in enumerate(cells, first))
        except (ValueError, OverflowError):
            self._counts_rows = False

    @property
    def is_row_number(self) -> bool:
        return self._counts_rows and self.cells >= 10

    def cleaner(self) -> Callable[[str], str] | None:
        """What respells this column's numbers with a decimal point, if they need it."""
        clean = self._mark_cleaner()
        if "spaced" not in self.marks:
            return clean
        return lambda cell: _GROUP_SPACE.sub("", clean(cell) if clean else cell)

    def _mark_cleaner(self) -> Callable[[str], str] | None:
        if self.decimal == ",":
            return lambda cell: cell.replace(".", "").replace(",", ".")
        if self.decimal == "both":
            return lambda cell: cell.replace(",", ".")
        if "grouped" in self.marks or "," in self.marks.get("either", ""):
            return lambda cell: cell.replace(",", "")
        return None


def categories(columns: Sequence[Column]) -> tuple[str, ...]:
    """The words of a column that holds words; nothing if it holds numbers or on and off."""
    words = sorted({word for column in columns for word in column.words})
    numbers = sum(column.numbers for column in columns)
    if numbers and len(words) == 1:  # a sensor that mostly reports its one error
        return ()
    if numbers * 4 >= sum(column.word_cells for column in columns):
        return ()
    readings = [read_text(word, _ANY_SENSOR) for word in words]
    if all(isinstance(reading, float) or reading is Gap.MISSING for reading in readings):
        return ()
    return tuple(words)


def _decimal_mark(digits: str) -> str:
    if _EITHER.fullmatch(digits):
        return "either"
    marks = [character for character in digits if character in ".,"]
    if not marks:
        return "whole"
    if len(marks) > 1 and marks[-1] == marks[0]:  # 1.234.567 or 1,234,567
        return "," if marks[0] == "." else "grouped"
    return "grouped" if marks[0] == "," and marks[-1] == "." else marks[-1]


def settle_decimals(
    path: Path, separator: str, columns: Iterable[Column], used: Iterable[Column], mark: str | None
) -> None:
    """Gives each used column its decimal mark: its own, `mark`, or else the rest of the file's."""
    in_file = {found for column in columns for found in _sure_marks(column)}
    for column in used:
        sure, either = _sure_marks(column), column.marks.get("either")
        place = f"{path}, column {column.name!r}"
        if len(column.units) > 1:
            raise InputError(
                f"{place} mixes units ({' and '.join(column.units.values())}). "
                'Export plain numbers (in Grafana, turn "Formatted data" off), or --ignore it.'
            )
        if len(sure) == 2 and not either and "grouped" not in column.marks:
            column.decimal = "both"
        elif len(sure) == 1:
            column.decimal = sure.pop()
        elif mark:
            column.decimal = mark
        elif (
            either
            and len(in_file) == 1
            and not (in_file == {","} <= {*either} and column.has_hundreds)
        ):
            column.decimal = next(iter(in_file))
        elif sure or (either and ("," in either or separator == ";" or in_file)):
            raise InputError(
                f"{place}: the number {either or column.marks[',']} is ambiguous. Add "
                "`--decimal point` if 1.5 is one and a half, or `--decimal comma` if 1,5 is."
            )


def _sure_marks(column: Column) -> set[str]:
    if column.word_cells > column.numbers:
        return set()
    return {"." if mark == "grouped" else mark for mark in column.marks} & {".", ","}
