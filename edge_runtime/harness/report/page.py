"""A report as one HTML file with no script and no link. This does the charts' geometry."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jinja2

from edge_runtime.config.durations import format_duration
from edge_runtime.harness.report.catches import WRONG_VALUES

MOST_LANES = 16  # the timeline shows the struck sensors that matter most
LONGEST_NAME = 17  # that fits beside its lane; longer ones get a line of their own
MOST_BARS = 8  # the rest are folded away, except in print
# Fifteen colours cannot be told apart, so the timeline has one for each family of faults.
FAMILIES = {
    **dict.fromkeys(("loss", "outage", "offline"), "silent"),
    **dict.fromkeys(WRONG_VALUES, "wrong"),
    **dict.fromkeys(("malformed", "duplicate", "delay", "reorder"), "garbled"),
}


class Plot(NamedTuple):
    """A chart's drawing area. x runs from 0 to 1, and y from `floor` to 1."""

    left: float
    top: float
    width: float
    height: float
    floor: float = 0.0

    def x(self, share: float) -> float:
        return round(self.left + share * self.width, 1)

    def y(self, share: float) -> float:
        return round(self.top + self.height * (1 - share) / (1 - self.floor), 1)

    def ticks(self) -> list[float]:
        step = 20 if self.floor < 0.4 else 10 if self.floor < 0.8 else 5
        return [percent / 100 for percent in range(100, round(self.floor * 100) - 1, -step)]

    def path(self, points: Iterable[tuple[float, float | None]]) -> str:
        """SVG path data, with a gap wherever there is no value."""
        parts, pen = [], "M"
        for across, up in points:
            if up is not None:
                parts.append(f"{pen}{self.x(across)} {self.y(up)}{'h0' * (pen == 'M')}")
            pen = "M" if up is None else "L"
        return "".join(parts)


def fill_template(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, points=points, verdict=verdict_in_words)
    return environment.get_template(name).render(values)


def render(report: dict[str, Any], title: str) -> str:
    what_if, slices, rows = report["what_if"], report["timeline"], report["rows"]
    curve = [(point["available"], point["accuracy"]) for point in what_if["availability"]]
    middles = [(part["first_row"] + part["rows"] / 2) / rows for part in slices]
    series = {
        name: list(zip(middles, (part[name] for part in slices), strict=True))
        for name in ("last_label", "majority", "without_faults", "accuracy", "available")
    }
    lanes = _lanes(slices, rows, [sensor["sensor"] for sensor in what_if["sensors"]])
    return fill_template(
        "page.html",
        report=report,
        title=title,
        curve=curve,
        curve_plot=Plot(46, 12, 400, 230, _floor([*(y for _, y in curve), what_if["majority"]])),
        time_plot=Plot(150, 12, 820, 200),
        series=series,
        lanes=lanes[:MOST_LANES],
        names_fit=all(len(lane["sensor"]) <= LONGEST_NAME for lane in lanes[:MOST_LANES]),
        more_lanes=len(lanes[MOST_LANES:]),
        most_bars=MOST_BARS,
        widest_cost=max([0.02, *(sensor["cost"] for sensor in what_if["sensors"])]),
        marks=_marks(slices, rows),
    )


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{round(difference * 100, 1) + 0.0:.1f}"  # adding 0.0 turns -0.0 into 0.0


def verdict_in_words(report: dict[str, Any]) -> str:
    """With as many digits as it takes to tell the accuracy from the one required."""
    found, needed = report["accuracy"], report["min_accuracy"]
    if found is None:
        return f"nothing was scored, and an accuracy of {100 * needed:.10g}% is required"

    def is_clear(digits: int) -> bool:
        return bool((round(found, digits + 2) >= needed) == (found >= needed))

    digits = next(filter(is_clear, range(1, 12)), 12)
    words = f"the accuracy is {found:.{digits}%}, and at least {100 * needed:.10g}% is required"
    if report.get("scenario", {}).get("never_struck"):
        return f"not every fault was tested. Without those that never struck, {words}"
    return words


def _floor(shares: Sequence[float | None]) -> float:
    return min(0.8, math.floor(min((s for s in shares if s is not None), default=0) * 5) / 5)


def _lanes(slices: list[dict[str, Any]], rows: int, ranking: list[str]) -> list[dict[str, Any]]:
    cells: dict[str, list[dict[str, Any]]] = {}
    for part in slices:
        for sensor, kinds in part["faults"].items():
            cells.setdefault(sensor, []).append(
                {
                    "start": part["first_row"] / rows,
                    "span": part["rows"] / rows,
                    "share": sum(kinds.values()) / part["rows"],
                    "family": FAMILIES.get(max(kinds, key=kinds.get), "wrong"),
                    "words": ", ".join(f"{kind} in {n}" for kind, n in kinds.items())
                    + f" of {part['rows']} rows",
                }
            )
    return [
        {"sensor": sensor, "cells": cells[sensor]} for sensor in ranking or cells if sensor in cells
    ]


def _marks(slices: list[dict[str, Any]], rows: int) -> list[tuple[float, str]]:
    """Labels along the timeline: the row, and the time into the stream if it has its own clock."""
    is_timed = slices[-1]["end_seconds"] != rows - 1
    marks = [(0.0, "row 0")]
    for part in slices[:: -math.ceil(len(slices) / 5)]:
        end = part["first_row"] + part["rows"]
        if end >= rows / 8:
            time = f" ({format_duration(part['end_seconds'])})" if is_timed else ""
            marks.append((end / rows, f"{end:,}{time}"))
    return marks
