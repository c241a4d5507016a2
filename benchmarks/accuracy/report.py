"""Finished runs as Markdown tables. Learners are only ever compared on the same seeds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import dozen, drift, forest, guide
from benchmarks.accuracy.ablation import ABLATIONS
from benchmarks.accuracy.runs import CASES, OURS, SENSOR_DATA, UNSEEN, Case, rivals
from edge_runtime.config.errors import InputError

Key = tuple[str, str, int]  # stream, learner, seed
Results = dict[Key, dict[str, float]]
Row = Sequence[object]
QUALITIES = ("balanced_accuracy", "log_loss", "calibration_error")


def read_results(path: Path) -> Results:
    results = {}
    for number, line in enumerate(path.read_text().splitlines() if path.exists() else [], 1):
        try:
            run = json.loads(line)
            results[run["stream"], run["learner"], run["seed"]] = run
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}, line {number}, is damaged. Delete that line.") from error
    return results


def report(results: Results) -> str:
    measures = ("errors", *(name.replace("_", " ") for name in QUALITIES))
    errors = ("ours", "sensors alone", "last label", "refitted forest", "best online peer")
    tables = {
        "A dozen labels, ours / forest": _table(
            ("stream", "labels", "seeds", "error", "sure and wrong", "sure"), _dozen(results)
        ),
        "The washer": _table(
            ("learner", "seeds", "taught cycle", "worst cycle", "cycles with three changes"),
            _washer(results),
        ),
        "Homes": _table(
            ("labels", "learner", "homes", "mean", "worst", "mean confidence", "sure and wrong"),
            _homes(results),
        ),
        "Errors on long streams": _table(
            ("stream", "seeds", *errors, "ours before two classes"), _long(results)
        ),
        "Errors after drift, ours / adaptive forest": _table(
            ("change", "seeds", *(f"first {size} rows" for size in drift.WINDOWS)), _drift(results)
        ),
        "Ablation": _table(("model", "stream", "seeds", "errors", "whole model"), _parts(results)),
        "Every learner": _table(("stream", "learner", "seeds", *measures), _everyone(results)),
    }
    return "\n".join(f"## {title}\n\n{table}\n" for title, table in tables.items())


def _dozen(results: Results) -> Iterator[Row]:
    for group in (SENSOR_DATA, UNSEEN):
        rows = []
        for data, way in product(group, dozen.WAYS):
            if seeds := _seeds(results, f"{data}/{way}", dozen.LEARNERS):
                means = [
                    _mean(results, f"{data}/{way}", name, seeds, measure)
                    for measure in ("error", "sure_and_wrong", "sure")
                    for name in dozen.LEARNERS
                ]
                rows.append(means)
                yield data, way, len(seeds), *_in_pairs(means)
        if rows:
            yield "**mean**", "", "", *_in_pairs(list(map(fmean, zip(*rows, strict=True))))


def _in_pairs(shares: Sequence[float]) -> Iterator[str]:
    return (f"{shares[at]:.1%} / {shares[at + 1]:.1%}" for at in range(0, len(shares), 2))


def _washer(results: Results) -> Iterator[Row]:
    for name in dozen.LEARNERS:
        if seeds := _seeds(results, "washer", [name]):
            runs = [results["washer", name, seed] for seed in seeds]
            taught, changes = (
                fmean(run[key] for run in runs) for key in ("taught", "three_changes")
            )
            worst = min(run["worst"] for run in runs)
            yield name, len(seeds), f"{taught:.1%}", f"{worst:.1%}", f"{changes:.0%}"


def _homes(results: Results) -> Iterator[Row]:
    for way, name in product(guide.WAYS, dozen.LEARNERS):
        if runs := [results[way, name, seed] for seed in _seeds(results, way, [name])]:
            scores = [run["accuracy"] for run in runs]
            others = (fmean(run[key] for run in runs) for key in ("confidence", "sure_and_wrong"))
            yield way, name, len(runs), *(f"{x:.1%}" for x in (fmean(scores), min(scores), *others))
            if (way, name) == (guide.WAYS[0], OURS):
                plain = [run["readings_only"] for run in runs]
                yield (
                    way,
                    "readings only",
                    len(runs),
                    f"{fmean(plain):.1%}",
                    f"{min(plain):.1%}",
                    "",
                    "",
                )


def _long(results: Results) -> Iterator[Row]:
    for case in CASES:
        if seeds := _seeds(results, case.name, [OURS, *rivals(case)]):
            errors = {
                name: _mean(results, case.name, name, seeds, "errors") for name in rivals(case)
            }
            last, refitted = errors.pop("last label"), errors.pop(forest.NAME, None)
            best = min(errors, key=errors.__getitem__)
            ours, alone, early = (
                round(_mean(results, case.name, OURS, seeds, measure))
                for measure in ("errors", "sensors_alone", "early_errors")
            )
            peers = round(last), "" if refitted is None else round(refitted)
            yield case.name, len(seeds), ours, alone, *peers, f"{errors[best]:.0f} {best}", early


def _drift(results: Results) -> Iterator[Row]:
    for change in drift.CHANGES:
        if seeds := _seeds(results, change, drift.LEARNERS):
            pairs = (
                [_mean(results, change, name, seeds, f"first {size}") for name in drift.LEARNERS]
                for size in drift.WINDOWS
            )
            yield change, len(seeds), *(f"{ours:.0f} / {theirs:.0f}" for ours, theirs in pairs)


def _parts(results: Results) -> Iterator[Row]:
    for name, ablation in ABLATIONS.items():
        for stream in ablation.streams:
            if seeds := _seeds(results, stream, [OURS, name]):
                is_share = stream.endswith(dozen.WAYS)
                measure, style = ("error", ".1%") if is_share else ("errors", ".0f")
                errors = (_mean(results, stream, each, seeds, measure) for each in (name, OURS))
                yield name, stream, len(seeds), *(format(each, style) for each in errors)


def _everyone(results: Results) -> Iterator[Row]:
    for case in CASES:
        for name in (OURS, *rivals(case)):
            if seeds := _seeds(results, case.name, [name]):
                yield case.name, name, len(seeds), *_scores(results, case, name, seeds)


def _scores(results: Results, case: Case, learner: str, seeds: list[int]) -> list[str]:
    errors, *qualities = (
        _mean(results, case.name, learner, seeds, measure) for measure in ("errors", *QUALITIES)
    )
    return [f"{errors:.0f}", *(f"{quality:.3f}" for quality in qualities)]


def _seeds(results: Results, stream: str, learners: Sequence[str]) -> list[int]:
    """Those that all of `learners` have finished."""
    seeds = sorted({seed for name, _, seed in results if name == stream})
    return [seed for seed in seeds if all((stream, name, seed) in results for name in learners)]


def _mean(results: Results, stream: str, learner: str, seeds: list[int], measure: str) -> float:
    return fmean(results[stream, learner, seed][measure] for seed in seeds)


def _table(header: Row, rows: Iterable[Row]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
