"""What one column holds, learned in a pass over the file in a fixed amount of memory."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Gap
from edge_runtime.config.settings import MAX_CLASSES, SensorConfig
from edge_runtime.datafiles.cells import NUMBER, fold, from_text, is_blank, plain_number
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


@dataclass
class Column:
    name: str
    spellings: Counter[str] | None = None  # every cell, for the label column alone
    cells: int = 0
    numbers: int = 0
    word_cells: int = 0
    words: Counter[str] = field(default_factory=Counter)  # at most one more than MAX_CATEGORIES
    marks: dict[str, str] = field(default_factory=dict)  # a number for each decimal mark seen
    units: dict[str, str] = field(default_factory=dict)  # a cell for each unit seen
    decimal: str = "."
    counts_rows: bool = True
    _start: float = 0

    def survey(self, cells: Sequence[str]) -> None:
        if self.spellings is not None and len(self.spellings) <= _MAX_SPELLINGS:
            self.spellings.update(cells)
        if self.counts_rows:
            self._start = self._start if self.cells else (plain_number(cells[0]) or 0) // 1
            numbered = enumerate(cells, self.cells)
            self.counts_rows = all(plain_number(cell) == self._start + n for n, cell in numbered)
        self.cells += len(cells)
        text = "\n".join(set(cells)) + "\n"
        if _ALL_PLAIN.fullmatch(text):  # the usual case, without a step of Python for each cell
            self.numbers += len(cells) - cells.count("")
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
                if unit and len(self.units) < 2:
                    self.units.setdefault(unit.casefold(), cell)
                return
        if is_blank(cell) or cell.casefold() == "unknown":
            return
        self.word_cells += count
        word = fold(from_text(cell))
        if word in self.words or len(self.words) <= MAX_CATEGORIES:
            self.words[word] += count

    def cleaner(self) -> Callable[[str], str] | None:
        """What respells this column's numbers with a decimal point, if they need it."""
        is_grouped = "grouped" in self.marks or "," in self.marks.get("either", "")
        drop = "." if self.decimal == "," else "," if self.decimal == "." and is_grouped else ""
        if "spaced" in self.marks:
            return lambda cell: _GROUP_SPACE.sub("", cell).replace(drop, "").replace(",", ".")
        is_plain = self.decimal == "." and not drop
        return None if is_plain else lambda cell: cell.replace(drop, "").replace(",", ".")


def categories(columns: Sequence[Column]) -> tuple[str, ...]:
    """The words of a column that holds words; nothing if it holds numbers or on and off."""
    words = sorted({word for column in columns for word in column.words})
    numbers = sum(column.numbers for column in columns)
    # One word among numbers is a sensor that mostly reports its one error.
    if (numbers and len(words) == 1) or numbers * 4 >= sum(each.word_cells for each in columns):
        return ()
    readings = [read_text(word, _ANY_SENSOR) for word in words]
    are_readings = all(isinstance(each, float) or each is Gap.MISSING for each in readings)
    return () if are_readings else tuple(words)


def _decimal_mark(digits: str) -> str:
    if _EITHER.fullmatch(digits):
        return "either"
    marks = re.sub("[^.,]", "", digits)
    if marks.startswith((",,", ",.")):  # 1,234,567 or 1,234.5
        return "grouped"
    return "," if marks.startswith("..") else marks[-1:]


def settle_decimals(
    path: Path, separator: str, columns: dict[str, Column], used: list[str], mark: str | None
) -> None:
    """Gives each used column its decimal mark: its own, `mark`, or else the rest of the file's."""
    in_file = {found for column in columns.values() for found in _sure_marks(column)}
    for column in map(columns.__getitem__, used):
        sure, either = _sure_marks(column), column.marks.get("either", "")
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
        elif mark or (either and len(in_file) == 1):
            column.decimal = mark or min(in_file)
        elif sure or (either and ("," in either or separator == ";" or in_file)):
            raise InputError(
                f"{place}: the number {either or column.marks[',']} is ambiguous. Add "
                "`--decimal point` if 1.5 is one and a half, or `--decimal comma` if 1,5 is."
            )


def _sure_marks(column: Column) -> set[str]:
    marks = {"." if mark == "grouped" else mark for mark in column.marks} & {".", ","}
    return marks if column.numbers >= column.word_cells else set()
