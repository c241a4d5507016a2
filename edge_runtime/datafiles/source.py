"""A sheet together with what its cells mean: the one way from a cell to a reading or a label."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from edge_runtime.config.records import Reading, Rejected, Target
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.cells import fold, from_text
from edge_runtime.datafiles.classes import Classes
from edge_runtime.datafiles.column import Column, settle_decimals
from edge_runtime.datafiles.numbers import NumberLabels
from edge_runtime.datafiles.sheet import SeriesNames, Sheet
from edge_runtime.sensing.decoder import text_reader

CellReader = Callable[[str], Reading]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


@dataclass(frozen=True)
class Plan:
    """How to read the cells of rows that hold the same series."""

    sensors: list[tuple[int, int, CellReader]]  # the cell's position, the sensor's, its reader
    label: int | None


class Source:
    def __init__(
        self,
        sheet: Sheet,
        sensors: Sequence[SensorConfig],
        series: dict[int, str],
        label: str | None,
        classes: Classes | NumberLabels,
        decimal: str | None,
    ) -> None:
        self.sheet = sheet
        self.label = label
        self.rejected: dict[str, tuple[int, str]] = {}  # series: how many cells, and the first
        self._sensors, self._series = sensors, series
        self._plans: dict[SeriesNames, Plan] = {}
        numbers = [sheet.columns[name] for at, name in series.items() if self._is_number(at)]
        numbers += [sheet.columns[label]] if label and isinstance(classes, NumberLabels) else []
        settle_decimals(sheet.path, sheet.table.separator, sheet.columns.values(), numbers, decimal)
        self.has_classes = isinstance(classes, Classes)  # one lasts; a number is of its moment
        self._read_label = self._label_reader(classes)

    def label_of(self, cell: str, line: int) -> Target | None:
        label = self._read_label(cell)
        if isinstance(label, Rejected):
            self.reject(self.label or "", line, label)
            return None
        return label

    @cached_property
    def digest(self) -> str:
        return file_digest(self.sheet.path)

    def plan(self, names: SeriesNames) -> Plan:
        if names not in self._plans:
            cells = {name: index for index, name in enumerate(names)}
            self._plans[names] = Plan(
                [(cells[n], at, self._reader(at)) for at, n in self._series.items() if n in cells],
                cells.get(self.label or ""),
            )
        return self._plans[names]

    def reject(self, name: str, line: int, why: Rejected) -> None:
        count, first = self.rejected.get(name, (0, f"line {line}: {why.reason}"))
        self.rejected[name] = count + 1, first

    def _label_reader(
        self, classes: Classes | NumberLabels
    ) -> Callable[[str], Target | Rejected | None]:
        column = self.sheet.columns[self.label] if self.label else Column("")
        if isinstance(classes, Classes):
            return {spelling: classes.find(spelling) for spelling in column.spellings or ()}.get
        clean = column.cleaner() or str
        return lambda cell: classes.read(clean(cell))

    def _is_number(self, at: int) -> bool:
        return not (self._sensors[at].map or self._sensors[at].max_length)

    def _reader(self, at: int) -> CellReader:
        read = text_reader(self._sensors[at])
        if words := self._sensors[at].map:
            spelled = {fold(word): word for word in words}

            @lru_cache(256)
            def read_word(cell: str) -> Reading:
                return read(spelled.get(fold(from_text(cell.strip())), cell))

            return read_word
        clean = self.sheet.columns[self._series[at]].cleaner() if self._is_number(at) else None
        if clean is None:
            return read
        return lambda cell: read(clean(cell))
