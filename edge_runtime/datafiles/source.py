"""A sheet together with what its cells mean: the one way from a cell to a reading or a label."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from edge_runtime.config.records import Reading, Rejected, Target
from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.cells import fold, from_text
from edge_runtime.datafiles.column import settle_decimals
from edge_runtime.datafiles.labels import Classes, Labels
from edge_runtime.datafiles.layout import TAGGED, SeriesNames
from edge_runtime.datafiles.sheet import Sheet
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


@dataclass
class Source:
    sheet: Sheet
    sensors: Sequence[SensorConfig]
    series: dict[int, str]  # what each sensor reads, by its position
    label: str  # the series, or ""
    classes: Labels
    decimal: str | None

    def __post_init__(self) -> None:
        self.rejected: dict[str, tuple[int, str]] = {}  # series: how many cells, and the first
        self.plan = cache(self._plan)
        self.has_classes = isinstance(self.classes, Classes)  # one lasts; a number is of its moment
        sheet, columns = self.sheet, self.sheet.columns
        readers = ((name, self.sensors[at]) for at, name in self.series.items())
        numbers = [name for name, sensor in readers if not (sensor.map or sensor.max_length)]
        numbers += [self.label] if self.label and not self.has_classes else []
        settle_decimals(sheet.path, sheet.table.separator, columns, numbers, self.decimal)
        self._cleaners = {name: columns[name].cleaner() for name in numbers}
        clean = self._cleaners.get(self.label) or str
        self._read_label = lru_cache(1024)(lambda cell: self.classes.read(clean(cell)))

    def label_of(self, cell: str, line: int) -> Target | None:
        label = self._read_label(cell)
        if isinstance(label, Rejected):
            self.reject(self.label, line, label)
            return None
        return label

    def reject(self, name: str, line: int, why: Rejected) -> None:
        count, first = self.rejected.get(name, (0, f"line {line}: {why.reason}"))
        self.rejected[name] = count + 1, first

    def _plan(self, names: SeriesNames) -> Plan:
        cells = {name: index for index, name in enumerate(names)}
        sensors = [(cells[n], at, self._reader(at)) for at, n in self.series.items() if n in cells]
        # The label in a row of another room is about that room.
        layout = self.sheet.layout
        is_foreign = layout.kind == TAGGED and layout.label is not None and not sensors
        return Plan(sensors, None if is_foreign else cells.get(self.label))

    def _reader(self, at: int) -> CellReader:
        read = text_reader(self.sensors[at])
        if spelled := {fold(word): word for word in self.sensors[at].map}:
            return lru_cache(256)(lambda c: read(spelled.get(fold(from_text(c.strip())), c) or c))
        clean = self._cleaners.get(self.series[at])
        return (lambda cell: read(clean(cell))) if clean else read
