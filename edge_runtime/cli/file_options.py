"""The options, and the report, of every command that reads data files."""

import argparse
import csv
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dateutil import tz

from edge_runtime.config.durations import parse_duration
from edge_runtime.config.errors import InputError
from edge_runtime.config.load_model import SHORTEST_EVERY
from edge_runtime.config.settings import ModelConfig
from edge_runtime.datafiles.clock import DATE_ORDERS
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.output import time_cell
from edge_runtime.datafiles.samples import DataFiles, open_file
from edge_runtime.sensing.wording import printable

_MARKS = {"point": ".", "comma": ","}
_MOST_LISTED = 40  # names on a line of the report; --json has them all


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the files").add_argument
    add("--label", metavar="COLUMN", help="the column or entity that holds the label")
    add("--labels", metavar="FILE", type=Path, help="a CSV file of from, to and label")
    add("--label-map", metavar="WORD=CLASS,...", action="append", help="translate labels")
    add("--columns", metavar="A,B", action="append", help="use only these as sensors")
    add("--ignore", metavar="A,B", action="append", help="do not use these as sensors")
    add(
        "--missing-value",
        metavar="NUMBER",
        type=float,
        action="append",
        help="a number that stands for no reading, such as -200; may be repeated",
    )
    add("--time", metavar="COLUMN", help="the time column, DATE,TIME for two, or none")
    add("--series", metavar="A,B", help="the columns that say whose row it is, or none")
    add("--dates", choices=DATE_ORDERS, help="the order of day, month and year in 01/02/03")
    add("--timezone", metavar="ZONE", help="of times that state none (default: this machine's)")
    add("--decimal", choices=_MARKS, help="the decimal mark, where the numbers do not show it")
    add("--every", metavar="DURATION", help="the time between frames made from timed files")


def open_from(
    args: argparse.Namespace,
    paths: Sequence[Path | str],
    model: ModelConfig | None = None,
    as_live: bool = False,
) -> DataFiles:
    zone = tz.gettz(args.timezone) if args.timezone else None
    if args.timezone and zone is None:
        raise InputError(f"--timezone: {args.timezone!r} is unknown. Write it like Europe/Berlin.")
    pairs = [pair.rpartition("=") for pair in listed(args.label_map)]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("--label-map takes WORD=CLASS pairs, like 0=empty,1=occupied.")
    options = FileOptions(
        labels=args.labels,
        label_map={word: name.strip() for word, _, name in pairs},
        columns=listed(args.columns),
        ignore=listed(args.ignore),
        missing_values=tuple(args.missing_value or ()),
        time=args.time,
        series=args.series,
        dates=args.dates,
        zone=zone,
        decimal=_MARKS.get(args.decimal),
        every=_every(args.every) if args.every else None,
        task=model.spec.task if model else getattr(args, "task", None) or "classify",
    )
    return open_file(paths, args.label, model=model, options=options, as_live=as_live)


def listed(values: Sequence[str] | None) -> tuple[str, ...]:
    """The items of an option that may be repeated. A comma in a name goes in "quotes"."""
    rows = csv.reader(
        (" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True
    )
    return tuple(item.strip() for row in rows for item in row if item.strip())


def require_labels(history: DataFiles, args: argparse.Namespace) -> None:
    report = history.report()
    if not (report["label"] or args.labels or "recording" in report["files"].values()):
        raise InputError(
            f"{history.name}: which column or entity holds the label? Name it with --label, "
            "or add --labels with a file of from, to and label."
        )


def no_labelled_frames(history: DataFiles) -> str:
    first, last = math.inf, -math.inf
    for sample in history.samples() if history.is_timed else ():
        first, last = min(first, sample.snapshot.time), max(last, sample.snapshot.time)
    problem = f"{history.name}: no frame has a label. Check that the labels are filled in"
    if first > last:
        return f"{problem}."
    return (
        f"{problem}, and that their times fall among the readings', which were read as "
        f"{time_cell(first)} to {time_cell(last)} (--timezone sets the zone of times without one)."
    )


def print_columns(report: dict[str, Any]) -> None:
    used = [
        (name if name.casefold() == column.casefold() else f"{name} (from {column})")
        + (f" ({'/'.join(report['categories'][name])})" if name in report["categories"] else "")
        for name, column in report["used"].items()
    ]
    _tell("files", [f"{path} ({kind})" for path, kind in report["files"].items()])
    _tell("sensors", used)
    _tell("time", report["time"])
    _tell("label", [report["label"]] if report["label"] else [])
    _tell("skipped", [f"{name} ({why})" for name, why in report["skipped"].items()])
    for note in report["notes"]:
        _tell("note", [note])


def print_rejections(report: dict[str, Any]) -> None:
    for item in report["rejected"]:
        place = f"{item['file']}, column {item['column']!r}"
        _tell("warning", [f"{place}: cells not used: {item['cells']:,}. First at {item['first']}"])


def _tell(title: str, items: Sequence[str]) -> None:
    if items:
        more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
        print(printable(f"{title}: {', '.join(items[:_MOST_LISTED])}{more}"), file=sys.stderr)


def _every(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise InputError(f"--every: {error}") from None
    if seconds < SHORTEST_EVERY:
        raise InputError("--every must be at least 10ms.")
    return seconds
