"""Which series feed which sensors, and why the others are left out."""

from dataclasses import replace

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.settings import MAX_INPUTS, ModelConfig, SensorConfig
from edge_runtime.datafiles.column import MAX_CATEGORIES, Column, categories
from edge_runtime.datafiles.layout import DUMP, HOME_ASSISTANT, dump_column
from edge_runtime.datafiles.names import find_name, is_id_name, required
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.sheet import Sheet

Offers = list[tuple[Sheet, str]]  # series that may feed a sensor


class Selection:
    """The config's sensors or, without one, a sensor for each series that looks like one."""

    def __init__(
        self, labels: dict[Sheet, str], model: ModelConfig | None, options: FileOptions
    ) -> None:
        """`labels` has every sheet, with its label column or ""."""
        self.sensors: list[SensorConfig] = []
        self.series: dict[Sheet, dict[int, str]] = {sheet: {} for sheet in labels}  # by sensor
        self.skipped = {name: why for sheet in labels for name, why in sheet.layout.skipped.items()}
        self.absent: dict[str, str] = {}  # sensor with no series: advice
        self._options = options
        pairs = [(sheet, n) for sheet in labels for n in sheet.columns if n != labels[sheet]]
        names = [name for _, name in pairs]
        known = [*names, *self.skipped, *(name for sheet in labels for name in sheet.time_columns)]
        picked = {required(name, names, "--columns") for name in options.columns}
        ignored = {required(name, known, "--ignore") for name in options.ignore}
        ignored |= set(names) - picked if picked else set()
        self.skipped |= {name: "left out on request" for name in names if name in ignored}
        offered = [(sheet, name) for sheet, name in pairs if name not in ignored]
        if model:
            self._match(offered, labels, model)
        else:
            self._infer(offered, picked)

    def _match(self, offered: Offers, labels: dict[Sheet, str], model: ModelConfig) -> None:
        names = {sheet: [name for owner, name in offered if owner is sheet] for sheet in labels}
        for sensor in model.sensors:
            wanted, found = sensor.column or sensor.name, {}
            for sheet, label in labels.items():
                column = dump_column(sensor.name) if sheet.layout.kind == DUMP else wanted
                if name := find_name(column, names[sheet]):
                    found[sheet] = name
                elif label and find_name(wanted, [label]):
                    raise InputError(
                        f"{sheet.path}: {label!r} is both the label and the sensor "
                        f"{sensor.name!r}, which gives the answer away. Remove that sensor."
                    )
            if labels and not found:
                self.absent[sensor.name] = suggest(wanted, (name for _, name in offered))
            self._add(sensor, found)
        used = {name for series in self.series.values() for name in series.values()}
        self.skipped |= {n: "not a sensor of this model" for _, n in offered if n not in used}

    def _infer(self, offered: Offers, picked: set[str]) -> None:
        alike: dict[str, dict[Sheet, str]] = {}  # later files may spell a name in another case
        for sheet, name in offered:
            key = name if sheet in alike.get(name.casefold(), {}) else name.casefold()
            alike.setdefault(key, {})[sheet] = name
        for found in alike.values():
            columns = [sheet.columns[name] for sheet, name in found.items()]
            name, words = columns[0].name, categories(columns)
            reason = _why_not(columns, words, any(sheet.layout.main is not None for sheet in found))
            if name in picked and (len(words) > MAX_CATEGORIES or reason == "holds JSON"):
                raise InputError(f"--columns: {name!r} holds JSON or over {MAX_CATEGORIES} words.")
            if reason and name not in picked:
                self.skipped[name] = reason
            else:
                self._add(SensorConfig(name=name, map={word: word for word in words}), found)
        if sum(len(sensor.inputs) for sensor in self.sensors) > MAX_INPUTS:
            raise InputError(f"the columns make over {MAX_INPUTS} inputs. Pick with --columns.")

    def _add(self, sensor: SensorConfig, found: dict[Sheet, str]) -> None:
        for sheet, name in found.items():
            self.series[sheet][len(self.sensors)] = name
        if any(sheet.layout.kind == HOME_ASSISTANT for sheet in found):
            sensor = replace(sensor, on_change=True, max_age=None)
        # A file may hold the category where the device sends a word. The order is kept.
        words = {**sensor.map, **{c.casefold(): c for c in sensor.categories}, **sensor.map}
        codes = (*sensor.missing_values, *self._options.missing_values)
        self.sensors.append(replace(sensor, missing_values=codes, map=words))


def _why_not(columns: list[Column], words: tuple[str, ...], is_long: bool) -> str | None:
    if not is_long and is_id_name(columns[0].name):
        return "an id"
    if not is_long and all(column.counts_rows and column.cells >= 10 for column in columns):
        return "counts the rows"
    if words and all(word[0] in "{[" for word in words):
        return "holds JSON"
    if len(words) == 1:
        return "always the same word"
    word_cells = sum(column.word_cells for column in columns)
    if len(words) > MAX_CATEGORIES or (len(words) > 5 and len(words) == word_cells):
        return "free text"
    return None
