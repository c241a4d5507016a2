"""Twenty rooms made from one office's real readings, of which two or three have labels."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.places.site import Site
from benchmarks.sensor_model.plants import held
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.streams import field

SPEC = ModelSpec(sensors=("temperature", "humidity", "light", "co2"), classes=("empty", "occupied"))
ROOMS, ROWS, UPTIME = 20, 4000, 0.95
TEACHING = (2665, 6665)  # where the rows of the two labelled rooms begin. The others' come later
OTHERS_FROM = 10_808
OFFSETS, GAINS = np.array([0.7, 2, 0, 40]), np.array([0, 0, 0.1, 0.05])  # standard deviations
ODDITIES = ("none", "alike", "lit all day", "classes swapped")


class Result(NamedTuple):
    unlabelled: float  # the share of right answers in the second half, over the rooms with no label
    forest: float  # the same, given the same labels
    worst: float
    third: float
    is_found: bool
    false_findings: int


def run(
    folder: Path,
    seed: int,
    labels: int,
    oddity: str,
    is_shared: bool = False,
    is_exact: bool = False,
) -> Result:
    """Two rooms get so many `labels` each in the first half. With an oddity a third does too.

    With `is_exact`, the sensors have no errors and no outages.
    """
    values, targets, _ = datasets.load("occupancy", folder)
    random, readings, truths = np.random.default_rng(seed), {}, {}
    for at in range(ROOMS):
        start = TEACHING[at] if at < 2 else random.integers(OTHERS_FROM, len(values) - ROWS)
        rows = np.arange(start, start + ROWS)
        rows = np.roll(rows, -1900) if at == 1 else rows  # its first half is a weekend
        own = values[rows, :4] * random.normal(1, GAINS) + random.normal(0, OFFSETS)
        readings[str(at)] = field(own, targets[rows], int(random.integers(2**31)), UPTIME).readings
        readings[str(at)] = values[rows, :4] if is_exact else readings[str(at)]
        truths[str(at)] = targets[rows]
    if oddity != "none":
        rows = np.arange(OTHERS_FROM, OTHERS_FROM + ROWS)
        readings["2"] = field(values[rows, :4], targets[rows], seed, UPTIME).readings
        readings["2"][:, 2] += 450 * (oddity == "lit all day")
        truths["2"] = targets[rows] ^ (oddity == "classes swapped")
    given = {}
    for place in ("0", "1", "2")[: 2 + (oddity != "none")]:
        first_half = truths[place][: ROWS // 2]
        chosen = [random.permutation(np.flatnonzero(first_half == each)) for each in (0, 1)]
        rows = np.concatenate([each[: labels // 2] for each in chosen])
        given[place] = {int(row): SPEC.classes[first_half[row]] for row in rows}
    with tempfile.TemporaryDirectory() as path:
        site = Site(SPEC, list(readings), Path(path), is_shared)
        outputs, differing = site.run(readings, given), set(site.versions.differing)
    right = {
        place: ((np.nan_to_num(each).argmax(1) == truths[place]) & ~np.isnan(each[:, 0]))[
            ROWS // 2 :
        ].mean()
        for place, each in outputs.items()
    }
    rest = [share for place, share in right.items() if place not in given]
    return Result(
        np.mean(rest),
        forest(readings, truths, given, seed),
        min(rest),
        right["2"],
        "2" in differing,
        len(differing - {"2"}),
    )


def forest(readings: dict, truths: dict, given: dict, seed: int) -> float:
    from sklearn.ensemble import RandomForestClassifier

    x = np.concatenate([held(readings[place])[list(rows)] for place, rows in given.items()])
    y = np.concatenate([truths[place][list(rows)] for place, rows in given.items()])
    fitted, later = RandomForestClassifier(60, random_state=seed).fit(x, y), slice(ROWS // 2, None)
    rest = (place for place in readings if place not in given)
    return np.mean(
        [fitted.score(held(readings[each])[later], truths[each][later]) for each in rest]
    )
