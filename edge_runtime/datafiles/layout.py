"""Which columns of a table hold the time, which name a series, and which hold values.

A wide table has a column for each sensor. A long one names the sensor in its `keys` columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.datafiles.cells import CLOCK, DATE, is_blank, loose
from edge_runtime.datafiles.clock import is_numeric_time
from edge_runtime.datafiles.names import find_name, is_time_name

WIDE, LONG, DUMP = "wide table", "one row per reading", "stored frames"
HOME_ASSISTANT, INFLUX, INFLUX_1 = "Home Assistant history", "InfluxDB", "InfluxDB 1"
DUMP_COLUMNS = ["frame_id", "time"]
DUMP_ANSWERS = ["prediction", "confidence"]
_FLUX_COLUMNS = ("", "result", "table", "start", "stop")
_KEY_NAMES = ("entityid", "entity", "sensor", "sensorid", "series", "metric", "topic", "name")


@dataclass
class TableLayout:
    kind: str
    time: list[int]  # no column, one, or a date and a time of day
    keys: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    main: int | None = None  # the value column that the keys alone name
    label: int | None = None  # a column that labels its row, whichever series that is about
    frame_id: int | None = None  # a dump's column of ids
    skipped: dict[str, str] = field(default_factory=dict)  # column: why


def dump_column(sensor: str) -> str:
    """A sensor's column in a dump, which must differ from the dump's own columns."""
    is_taken = sensor.casefold() in (*DUMP_COLUMNS, *DUMP_ANSWERS, "label")
    return f"sensor.{sensor}" if is_taken else sensor


def find_layout(
    header: list[str], head: list[list[str]], time: str | None, label: str | None
) -> TableLayout:
    """`time` and `label` are the names that the user gave, if any."""
    at = {loose(name): index for index, name in enumerate(header)}
    is_flux = "_time" in header or {"result", "table", "time"} <= at.keys()
    own = [at.get(loose(name), -1) for name in (*DUMP_COLUMNS, *DUMP_ANSWERS)]
    if -1 not in own:
        frame_id, time_column, *answers = own
        skipped = {header[index]: "the gateway's own answer" for index in answers}
        values = [index for index in range(len(header)) if index not in (time_column, *answers)]
        return TableLayout(DUMP, [time_column], values=values, frame_id=frame_id, skipped=skipped)
    times = {
        index: kind
        for index, name in enumerate(header)
        if name.casefold() not in ("state", "_value", "value", (label or "\n").casefold())
        and (kind := _time_kind(name, [cells[index] for cells in head]))
    }
    layout = TableLayout(WIDE, _chosen_time(header, time) if time else _best_time(header, times))
    for index in times.keys() - set(layout.time):
        layout.skipped[header[index]] = "a time"
    rest = [index for index in range(len(header)) if index not in (*times, *layout.time)]
    if is_flux:
        rest = [index for index in rest if loose(header[index]) not in _FLUX_COLUMNS]
    names = {loose(header[index]): index for index in rest}
    keys = [names[name] for name in _KEY_NAMES if name in names]
    layout.label = names.get(loose(label)) if label else None
    # Beside a label column, "name" and "value" may be just two columns of a wide table.
    is_long = layout.label is None or (
        len(rest) == 3
        and layout.label not in (*keys, names.get("value"))
        and len({cells[index] for index in keys for cells in head}) > 1
    )
    if not layout.time:
        pass
    elif is_flux and "value" in at and "field" in at:
        ends = [at[name] for name in ("measurement", "field") if name in at]
        tags = [index for index in rest if index not in (*ends, at["value"], layout.label)]
        layout.kind, layout.main, layout.keys = INFLUX, at["value"], ends[:-1] + tags + ends[-1:]
    elif "entityid" in names and "state" in names:
        layout.kind, layout.main, layout.keys = HOME_ASSISTANT, names["state"], [names["entityid"]]
    elif header[:3] == ["name", "tags", "time"]:
        layout.kind, layout.keys = INFLUX_1, [0, 1]
    elif keys and "value" in names and is_long:
        layout.kind, layout.main = LONG, names["value"]
        layout.keys = sorted(keys + [names[name] for name in ("domain", "field") if name in names])
        unused = [index for index in rest if index not in (*layout.keys, layout.main, layout.label)]
        layout.skipped |= {header[index]: "not the `value` column" for index in unused}
        rest = [index for index in rest if index not in unused]
    layout.values = [index for index in rest if index not in layout.keys]
    return layout


def _time_kind(name: str, cells: Sequence[str]) -> str | None:
    """One of "moment", "date", "clock" and, for a time that says no date, "other"."""
    cells = [cell.strip() for cell in cells if not is_blank(cell)][:20]
    half, is_named = len(cells) / 2, is_time_name(name)
    dates = [cell[date.end() :] for cell in cells if (date := DATE.match(cell))]
    clocks = sum(bool(CLOCK.fullmatch(cell)) for cell in cells)
    # 18.05.00 may be a date or a time of day; the column's name decides.
    if clocks > half and (len(dates) < clocks or loose(name) in ("time", "zeit", "uhrzeit")):
        return "clock"
    if len(dates) > half:
        return "moment" if any(len(rest) > 3 for rest in dates) else "date"
    if not is_named:
        is_unix = name == "t" and cells and all(is_numeric_time(cell, False) for cell in cells)
        return "moment" if is_unix else None
    # A spreadsheet's days, such as 45352.0104167, lie in the same range as seconds since a start.
    may_be_days = "date" in name.casefold() or any(len(cell) > 10 for cell in cells)
    if sum(is_numeric_time(cell, may_be_days) for cell in cells) > half:
        return "moment"
    return "other"


def _best_time(header: list[str], times: dict[int, str]) -> list[int]:
    ranked = sorted(times, key=lambda index: not is_time_name(header[index]))
    first = {times[index]: index for index in reversed(ranked)}
    if "moment" in first and (is_time_name(header[first["moment"]]) or "date" not in first):
        return [first["moment"]]
    if "date" in first:
        return [first[kind] for kind in ("date", "clock") if kind in first]
    return []


def _chosen_time(header: list[str], time: str) -> list[int]:
    if time.casefold() == "none":
        return []
    chosen = []
    for wanted in [time] if time in header else time.split(","):
        name = find_name(wanted, header)
        if name is None:
            raise InputError(f"--time: there is no column {wanted!r}. {suggest(wanted, header)}")
        chosen.append(header.index(name))
    return chosen
