"""Which series feed which sensors, and why the others are left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.settings import MAX_INPUTS, SensorConfig
from edge_runtime.datafiles.column import MAX_CATEGORIES, Column, categories
from edge_runtime.datafiles.layout import DUMP, HOME_ASSISTANT, dump_column
from edge_runtime.datafiles.names import find_name, is_id_name
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.sheet import Sheet


@dataclass
class Selection:
    sensors: list[SensorConfig] = field(default_factory=list)
    # For each sheet, the series that each sensor reads, by the sensor's position.
    sources: dict[Sheet, dict[int, str]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # series: why
    absent: dict[str, str] = field(default_factory=dict)  # sensor with no series: advice


def select(
    sheets: Sequence[Sheet],
    labels: dict[Sheet, str],
    configured: Sequence[SensorConfig] | None,
    options: FileOptions,
) -> Selection:
    """The config's sensors or, without one, a sensor for each series that looks like one."""
    chosen = Selection(sources={sheet: {} for sheet in sheets})
    offered = {
        sheet: [name for name in sheet.columns if name != labels.get(sheet)] for sheet in sheets
    }
    names = list(dict.fromkeys(name for sheet in sheets for name in offered[sheet]))
    known = [*names, *(name for sheet in sheets for name in sheet.layout.skipped)]
    known += [name for sheet in sheets for name in sheet.time_columns]
    ignored = {required(name, known, "--ignore") for name in options.ignore}
    picked = [required(name, names, "--columns") for name in options.columns]
    if picked:
        ignored |= set(names) - set(picked)
    for sheet in sheets:
        chosen.skipped |= sheet.layout.skipped
        offered[sheet] = [name for name in offered[sheet] if name not in ignored]
    chosen.skipped |= {name: "left out on request" for name in names if name in ignored}
    if configured is None:
        _infer(chosen, offered, labels, picked)
    else:
        _match(chosen, offered, labels, configured)
    chosen.sensors = [
        _for_files(sensor, options, [s for s in sheets if at in chosen.sources[s]])
        for at, sensor in enumerate(chosen.sensors)
    ]
    return chosen


def required(wanted: str, names: Iterable[str], option: str) -> str:
    names = list(dict.fromkeys(names))
    name = find_name(wanted, names)
    if name is None:
        raise InputError(f"{option}: there is no column {wanted!r}. {suggest(wanted, names)}")
    return name


def _match(
    chosen: Selection,
    offered: dict[Sheet, list[str]],
    labels: dict[Sheet, str],
    configured: Sequence[SensorConfig],
) -> None:
    chosen.sensors = list(configured)
    everything = [name for names in offered.values() for name in names]
    for at, sensor in enumerate(configured):
        wanted = sensor.column or sensor.name
        for sheet, names in offered.items():
            name = find_name(
                dump_column(sensor.name) if sheet.layout.kind == DUMP else wanted, names
            )
            if name is not None:
                chosen.sources[sheet][at] = name
            elif sheet in labels and find_name(wanted, [labels[sheet]]):
                raise InputError(
                    f"{sheet.path}: {labels[sheet]!r} is both the label and the sensor "
                    f"{sensor.name!r}, which gives the answer away. Remove that sensor."
                )
        if offered and not any(at in sources for sources in chosen.sources.values()):
            chosen.absent[sensor.name] = suggest(wanted, everything)
    used = {name for sources in chosen.sources.values() for name in sources.values()}
    chosen.skipped |= {
        name: "not a sensor of this model" for name in everything if name not in used
    }


def _infer(
    chosen: Selection, offered: dict[Sheet, list[str]], labels: dict[Sheet, str], picked: list[str]
) -> None:
    alike: dict[str, dict[Sheet, Column]] = {}  # later files may spell a name in another case
    for sheet, names in offered.items():
        for name in names:
            key = name if sheet in alike.get(name.casefold(), {}) else name.casefold()
            alike.setdefault(key, {})[sheet] = sheet.columns[name]
    for by_sheet in alike.values():
        columns = list(by_sheet.values())
        name, words = columns[0].name, categories(columns)
        is_wide = not any(sheet.layout.keys for sheet in by_sheet)
        reason = _why_not(columns, words, is_wide)
        if name in picked and len(words) > MAX_CATEGORIES:
            raise InputError(f"--columns: {name!r} holds over {MAX_CATEGORIES} different words.")
        if reason and name not in picked:
            chosen.skipped[name] = reason
            continue
        for sheet, column in by_sheet.items():
            chosen.sources[sheet][len(chosen.sensors)] = column.name
        chosen.sensors.append(SensorConfig(name=name, map={word: word for word in words}))
    inputs = sum(len(sensor.inputs) for sensor in chosen.sensors)
    if inputs > MAX_INPUTS:
        raise InputError(
            f"the columns make {inputs} inputs, over the limit of {MAX_INPUTS}. "
            "Pick some with --columns."
        )


def _why_not(columns: list[Column], words: tuple[str, ...], is_wide: bool) -> str | None:
    if is_wide and is_id_name(columns[0].name):
        return "an id"
    if is_wide and all(column.is_row_number for column in columns):
        return "counts the rows"
    if len(words) == 1:
        return "always the same word"
    word_cells = sum(column.word_cells for column in columns)
    if len(words) > MAX_CATEGORIES or (len(words) > 5 and len(words) == word_cells):
        return "free text"
    return None


def _for_files(sensor: SensorConfig, options: FileOptions, sheets: list[Sheet]) -> SensorConfig:
    own_names = {category.casefold(): category for category in sensor.categories}
    sensor = replace(
        sensor,
        missing_values=(*sensor.missing_values, *options.missing_values),
        # A file may hold the category where the device sends a word. The order is kept.
        map={**sensor.map, **own_names, **sensor.map},
    )
    if any(sheet.layout.kind == HOME_ASSISTANT for sheet in sheets):
        return replace(sensor, on_change=True, max_age=None)
    return sensor
