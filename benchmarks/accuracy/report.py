"""Finished runs as Markdown tables. Learners are only ever compared on the same seeds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import drift
from benchmarks.accuracy.ablation import ABLATIONS
from benchmarks.accuracy.runs import CASES, OURS, Case, rivals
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
    cases = [case for case in CASES if _seeds(results, case.name, [OURS])]
    compared = [case for case in cases if _seeds(results, case.name, [OURS, *rivals(case)])]
    measures = ("errors", *(name.replace("_", " ") for name in QUALITIES))
    tables = {
        "Errors": _table(
            ("stream", "seeds", "errors", "limit", "aim", "reached", "unanswered"),
            (_against_targets(results, case) for case in cases),
        ),
        "Ours / the peer with the fewest errors": _table(
            ("stream", "seeds", "best peer", *measures),
            (_against_best(results, case) for case in compared),
        ),
        "Errors after drift, ours / adaptive forest": _table(
            ("change", "seeds", *(f"first {size} rows" for size in drift.WINDOWS)), _drift(results)
        ),
        "Ablation": _table(("model", "stream", "seeds", "errors", "whole model"), _parts(results)),
        "Every learner": _table(("stream", "learner", "seeds", *measures), _everyone(results)),
    }
    return "\n".join(f"## {title}\n\n{table}\n" for title, table in tables.items())


def _against_targets(results: Results, case: Case) -> Row:
    seeds = _seeds(results, case.name, [OURS])
    errors, unanswered = (
        _mean(results, case.name, OURS, seeds, measure) for measure in ("errors", "unanswered")
    )
    reached = "aim" if errors <= case.aim else "limit" if errors < case.limit else "**missed**"
    return case.name, len(seeds), f"{errors:.1f}", case.limit, case.aim, reached, round(unanswered)


def _against_best(results: Results, case: Case) -> Row:
    seeds = _seeds(results, case.name, [OURS, *rivals(case)])
    best = min(rivals(case), key=lambda name: _mean(results, case.name, name, seeds, "errors"))
    ours, theirs = (_scores(results, case, name, seeds) for name in (OURS, best))
    return case.name, len(seeds), best, *map(" / ".join, zip(ours, theirs, strict=True))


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
                errors = (_mean(results, stream, each, seeds, "errors") for each in (name, OURS))
                yield name, stream, len(seeds), *map(round, errors)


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
