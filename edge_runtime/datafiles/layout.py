"""Which columns of a table hold the time, which name a series, and which hold values.

A wide table has a column for each sensor. A long one names the sensor in its `keys` columns.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import CLOCK, DATE, fold, is_blank, loose
from edge_runtime.datafiles.clock import is_numeric_time
from edge_runtime.datafiles.names import find_name, is_time_name, required
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.table import CsvTable
from edge_runtime.datafiles.tags import Timed, find_tags

WIDE, LONG, DUMP = "wide table", "one row per reading", "stored frames"
TAGGED, HOME_ASSISTANT = "several series", "Home Assistant history"
INFLUX, INFLUX_1 = "InfluxDB", "InfluxDB 1"
DUMP_COLUMNS = ["frame_id", "time"]
DUMP_ANSWERS = ["prediction", "confidence"]
_VALUE_NAMES = ("value", "val", "varvalue", "reading", "wert")
_ZONE_NAMES = ("timezone", "tz", "tzcd", "utcoffset", "gmtoffset", "tzoffset")
_ZONE = re.compile(r"[A-Z]{1,5}|(UTC|GMT)?[+-]\d\d?(:\d\d)?|[+-][01]\d[03]0|\w+/[\w/-]+")
_MENTIONS_TIME = re.compile(r"(?i)time|date|zeit|datum|\(\d+\)$")  # or is a twin
_FLUX_COLUMNS = ("", "result", "table", "start", "stop")

SeriesNames = tuple[str, ...]


@dataclass
class TableLayout:
    header: list[str]
    kind: str = WIDE
    time: list[int] = field(default_factory=list)  # no column, one, or a date and a time of day
    keys: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    main: int | None = None  # the value column that the keys alone name
    label: int | None = None  # a column that labels its row, whichever series that is about
    frame_id: int | None = None  # a dump's column of ids
    skipped: dict[str, str] = field(default_factory=dict)  # column: why
    _spelled: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> SeriesNames:
        return tuple(self.header[index] for index in self.values)

    def series_names(self, *key: str) -> SeriesNames:
        if self.kind == INFLUX_1:
            key = (key[0], *(tag.partition("=")[2] for tag in key[1].split(",")))
        series = ".".join(part.strip() for part in key if part.strip())
        series = self._spelled.setdefault(fold(series), series)  # "Hall" is "hall"
        own = {self.main: series, self.label: self.header[self.label or 0]}
        return tuple(own.get(index) or f"{series}.{self.header[index]}" for index in self.values)


def dump_column(sensor: str) -> str:
    """A sensor's column in a dump, which must differ from the dump's own columns."""
    is_taken = sensor.casefold() in (*DUMP_COLUMNS, *DUMP_ANSWERS, "label")
    return f"sensor.{sensor}" if is_taken else sensor


def find_layout(
    table: CsvTable, options: FileOptions, label: str, named: set[str], rows: Timed
) -> TableLayout:
    """The columns that the user `named` as sensors or labels are never keys."""
    layout = _with_times(table, options, label)
    header, rest = table.header, dict(zip(layout.values, layout.names, strict=True))
    at = {loose(name): index for index, name in rest.items()}
    free = {index: name for index, name in rest.items() if loose(name) not in named}
    value = next((at[name] for name in _VALUE_NAMES if at.get(name) in free), None)
    layout.label = at.get(loose(label)) if label else None
    if {"entityid", "state"} <= at.keys() and (layout.time or layout.label is None):
        layout.kind, layout.main, layout.keys = HOME_ASSISTANT, at["state"], [at["entityid"]]
    elif layout.time and {"value", "field"} <= at.keys() and {"_time", "table"} & {*header}:
        ends = [at[name] for name in ("measurement", "field") if name in at]
        tags = [index for index in rest if index not in (*ends, at["value"], layout.label)]
        layout.kind, layout.main, layout.keys = INFLUX, at["value"], ends[:-1] + tags + ends[-1:]
    elif layout.time and header[:3] == ["name", "tags", "time"]:
        layout.kind, layout.keys = INFLUX_1, [0, 1]
    elif layout.kind == WIDE and (layout.time or (value and len(free) == len(header) <= 3)):
        if options.series:
            layout.keys = _chosen(header, options.series, "--series")
        else:
            layout.keys = find_tags(rows, free, [*rest], value, layout.label)
        if layout.keys:
            layout.kind, layout.main = TAGGED if value is None else LONG, value
    if layout.keys and not layout.time:
        raise InputError(f"{table.path} has no times, which a file of one reading a row needs.")
    unused = free.keys() - {*layout.keys, value, layout.label} if layout.kind == LONG else set()
    layout.skipped |= {header[index]: "not the `value` column" for index in sorted(unused)}
    layout.values = [index for index in rest if index not in {*layout.keys, *unused}]
    if not layout.values:
        raise InputError(f"{table.path} has no column of readings, only {', '.join(header)}.")
    return layout


def _with_times(table: CsvTable, options: FileOptions, label: str) -> TableLayout:
    """A wide table or a dump, in which every other named column holds values."""
    header, layout = table.header, TableLayout(table.header)
    cells = {name: [row[index] for row in table.head] for index, name in enumerate(header)}
    never = ("state", "value", "_value", label.casefold())
    kinds = {n: k for n in header if n.casefold() not in never and (k := _time_kind(n, cells[n]))}
    layout.time = _time_columns(table, options, kinds)
    layout.skipped = {name: "a time" for name in kinds if header.index(name) not in layout.time}
    at = {loose(name): index for index, name in enumerate(header)}
    if {loose(name) for name in (*DUMP_COLUMNS, *DUMP_ANSWERS)} <= at.keys():
        layout.kind, layout.frame_id, layout.time = DUMP, at["frameid"], [at["time"]]
        layout.skipped = {header[at[name]]: "the gateway's own answer" for name in DUMP_ANSWERS}
    own = _FLUX_COLUMNS if "_time" in header or {"result", "table", "time"} <= at.keys() else ()
    for index, name in enumerate(header):
        if index in layout.time or name in layout.skipped or loose(name) in own:
            continue
        if name:
            layout.values.append(index)
        elif table.separator == "," and index == len(header) - 1 and "".join(cells[name]).isdigit():
            raise InputError(f"{table.path}: the last column has no name. Name it, or quote 20,5.")
        elif any(row[index].strip() for row in table.head):
            layout.skipped[f"column {index + 1}"] = "has no name"
    return layout


def _time_columns(table: CsvTable, options: FileOptions, kinds: dict[str, str]) -> list[int]:
    """A moment, or a date and a time of day; then any AM or PM, and any zone."""
    header, row = table.header, dict(zip(table.header, table.head[0], strict=True))
    in_utc = {name for name in kinds if kinds[name] == "moment" and "utc" in loose(name)}
    ranked = sorted(kinds, key=lambda name: (is_time_name(name), name in in_utc), reverse=True)
    best = {kinds[name]: name for name in reversed(ranked)}
    times = [best[kind] for kind in ("date", "clock") if kind in best and "date" in best]
    if "moment" in best and (is_time_name(best["moment"]) or not times):
        times = [best["moment"]]
    if options.time:
        times = [header[at] for at in _chosen(header, options.time, "--time")]
    elif times:
        _refuse_second_table(table, times[-1], kinds)
    rest = {k: n for k, n in best.items() if n not in times and not find_name(n, options.ignore)}
    if times and CLOCK.fullmatch(row[times[-1]].replace("T", " ").split(" ", 1)[-1]):
        times += [rest[kind] for kind in ("am or pm", "zone") if kind in rest]
        if (name := rest.get("unknown zone")) and not options.zone:
            raise InputError(f"{table.path}: which zone is {row[name]!r}? Add --timezone.")
    return [*map(header.index, times)]


def _refuse_second_table(table: CsvTable, time: str, kinds: dict[str, str]) -> None:
    """Its sign is the order: times, values, other times, values."""
    for other in (n for n in kinds if kinds[n] == kinds[time] and _MENTIONS_TIME.search(n)):
        left, right = sorted(map(table.header.index, (time, other)))
        both_have_values = {*table.header[left:right]} - {*kinds} and table.header[right + 1 :]
        if both_have_values and any(row[left] != row[right] for row in table.head):
            advice = "Give each its own file, or name the time of all columns with --time."
            raise InputError(f"{table.path} has tables side by side, from {other!r} on. {advice}")


def _time_kind(name: str, cells: Sequence[str]) -> str | None:
    """What part of a time the column holds. "other" is a time that says no date."""
    cells = [cell.strip() for cell in cells if not is_blank(cell)][:20]
    if cells and all(cell.upper() in ("AM", "PM") for cell in cells):
        return "am or pm"
    if loose(name) in _ZONE_NAMES:
        return "zone" if all(map(_ZONE.fullmatch, cells)) else "unknown zone"
    half = len(cells) / 2
    dates = [cell[date.end() :] for cell in cells if (date := DATE.match(cell))]
    clocks = sum(bool(CLOCK.fullmatch(cell)) for cell in cells)
    # 18.05.00 may be a date or a time of day; the column's name decides.
    if clocks > half and (len(dates) < clocks or loose(name) in ("time", "zeit", "uhrzeit")):
        return "clock"
    if len(dates) > half:
        return "moment" if any(len(rest) > 3 for rest in dates) else "date"
    # A spreadsheet's days, such as 45352.0104167, lie in the same range as seconds since a start.
    may_be_days = "date" in name.casefold() or any(len(cell) > 10 for cell in cells)
    kind = "moment" if sum(is_numeric_time(cell, may_be_days) for cell in cells) > half else "other"
    return kind if is_time_name(name) or (name == "t" and kind == "moment") else None


def _chosen(header: list[str], names: str, option: str) -> list[int]:
    wanted = [] if names.casefold() == "none" else [names] if names in header else names.split(",")
    return [header.index(required(name, header, option)) for name in wanted]
