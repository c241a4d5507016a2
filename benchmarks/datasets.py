"""The public data sets, read from a folder that holds their files at any depth."""

import csv
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Floats
from edge_runtime.harness import streams

Dataset = tuple[Floats, streams.Targets, tuple[str, ...]]

# The paper's availability of auxiliary features, for each of its data sets.
AVAILABILITY = {"italy": 0.8, "german": 0.73, "svmguide3": 0.72, "magic04": 0.68, "a8a": 0.75}


@cache
def load(name: str, folder: Path | str) -> Dataset:
    """Values [rows, features], class indices [rows] and class names, in the files' order."""
    if name not in SOURCES:
        raise InputError(f"There is no data set {name!r}. {suggest(name, SOURCES)}")
    file_names, read = SOURCES[name]
    parts = [read(find(file_name, Path(folder)).read_text("utf-8-sig")) for file_name in file_names]
    values = np.concatenate([values for values, _ in parts])
    classes, targets = np.unique([x for _, labels in parts for x in labels], return_inverse=True)
    values.flags.writeable = False  # every caller gets this same array
    return values, targets.astype(np.int64), tuple(map(str, classes))


def stream(
    name: str, folder: Path | str, protocol: str, seed: int, p: float | None = None
) -> streams.Stream:
    """A data set as a stream, by one of the protocols in docs/accuracy.md."""
    values, targets, _ = load(name, folder)
    base, shuffle = (12, False) if name == "italy" else (2, True)
    if protocol == "field":
        return streams.field(values, targets, seed)
    if protocol == "taught":
        return streams.field(values, targets, seed, label_rate=1, label_delay=0)
    if protocol == "trapezoid":
        return streams.trapezoid(values, targets, seed, base)
    build = {"haphazard": streams.haphazard, "dropped": streams.dropped_positions}[protocol]
    return build(values, targets, AVAILABILITY[name] if p is None else p, seed, base, shuffle)


def find(file_name: str, folder: Path) -> Path:
    for path in sorted(folder.rglob(file_name)):
        return path
    raise InputError(f"{folder} holds no {file_name}. The docs name each data set's source.")


Table = tuple[Floats, list[str]]


def _columns(rows: Sequence[Sequence[str]], features: slice, label: int) -> Table:
    rows = [row for row in rows if row]
    return np.array([row[features] for row in rows], np.float32), [row[label] for row in rows]


def _spaced(text: str, features: slice, label: int) -> Table:
    values, labels = _columns([line.split() for line in text.splitlines()], features, label)
    return values, [f"{float(name):g}" for name in labels]


def _commas(text: str, features: slice, label: int = -1, header: bool = True) -> Table:
    return _columns(list(csv.reader(text.splitlines()))[header:], features, label)


def _above_median(text: str, target: str, ignore: Sequence[str] = ()) -> Table:
    """A measurement as two classes. Rows that lack it are left out."""
    rows = [row for row in csv.DictReader(text.splitlines()) if row[target] not in ("", "NA")]
    names = [name for name in rows[0] if name not in (target, "time", *ignore)]
    cells = [[row[name] for name in (target, *names)] for row in rows]
    table = np.array([["nan" if x in ("", "NA") else x for x in row] for row in cells], np.float32)
    return table[:, 1:], np.where(table[:, 0] > np.median(table[:, 0]), "high", "low").tolist()


def _libsvm(text: str, width: int) -> Table:
    rows = [line.split() for line in text.splitlines() if line.strip()]
    values = np.zeros((len(rows), width), np.float32)  # a feature that a line omits is zero
    for row, (_, *pairs) in enumerate(rows):
        for pair in pairs:
            index, value = pair.split(":")
            if int(index) <= width:
                values[row, int(index) - 1] = float(value)
    return values, [row[0] for row in rows]


SOURCES: dict[str, tuple[tuple[str, ...], Callable[[str], Table]]] = {
    "italy": (
        ("ItalyPowerDemand_TRAIN.txt", "ItalyPowerDemand_TEST.txt"),
        partial(_spaced, features=slice(1, None), label=0),
    ),
    "german": (("german.data-numeric",), partial(_spaced, features=slice(-1), label=-1)),
    "svmguide3": (("svmguide3.txt",), partial(_libsvm, width=21)),
    "magic04": (("magic04.data",), partial(_commas, features=slice(-1), header=False)),
    "a8a": (("a8a.txt",), partial(_libsvm, width=123)),
    "occupancy": (
        ("datatest.txt", "datatraining.txt", "datatest2.txt"),
        partial(_commas, features=slice(2, -1)),
    ),
    "room-count": (("Occupancy_Estimation.csv",), partial(_commas, features=slice(2, -1))),
    "weather": (("weather.csv",), partial(_commas, features=slice(-1))),
    "elec": (("elec.csv",), partial(_commas, features=slice(-1))),
    # The five process columns only: those after the label give it away.
    "ai4i": (("ai4i2020.csv",), partial(_commas, features=slice(3, 8), label=8)),
    "air-quality": (
        ("air_quality.csv",),
        partial(
            _above_median, target="CO(GT)", ignore=("NMHC(GT)", "C6H6(GT)", "NOx(GT)", "NO2(GT)")
        ),
    ),
    "beijing": (("Dongsi.csv",), partial(_above_median, target="PM2.5", ignore=("PM10", "wd"))),
    "turbine": (("gas_turbine.csv",), partial(_above_median, target="NOX", ignore=("CO",))),
    "appliances": (("appliances.csv",), partial(_above_median, target="Appliances")),
}
