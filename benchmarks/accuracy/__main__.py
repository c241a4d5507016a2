"""Score the default model beside River and Vowpal Wabbit. Stop at any time: it carries on later."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from benchmarks.accuracy import drift
from benchmarks.accuracy.ablation import ABLATIONS, run_without
from benchmarks.accuracy.report import Key, read_results, report
from benchmarks.accuracy.runs import CASES, OURS, rivals, run
from edge_runtime.config.errors import InputError

PARTS = ("ours", "peers", "drift", "ablation")
DRIFT_SEEDS = 5

Job = tuple[Key, Callable[[], dict[str, float]]]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/accuracy.md lists")
    add("-o", "--output", type=Path, default=Path("results/accuracy"), help="default: %(default)s")
    add("--parts", nargs="*", choices=PARTS, default=PARTS[:3], help="none: only report")
    add("--data", nargs="+", choices=sorted({case.data for case in CASES}), help="default: all")
    add("--seeds", type=int, default=20, help="the most for any stream; default: %(default)s")
    return parser.parse_args(argv)


def plan(args: argparse.Namespace) -> Iterator[Job]:
    """Seed by seed, so that stopping early still leaves whole tables."""
    for seed in range(args.seeds):
        for case in CASES:
            if seed >= case.seeds or (args.data and case.data not in args.data):
                continue
            learners = [OURS] * ("ours" in args.parts) + rivals(case) * ("peers" in args.parts)
            for name in learners:
                yield (case.name, name, seed), partial(run, case, name, seed, args.data_folder)
            for name, ablation in ABLATIONS.items():
                if "ablation" in args.parts and case.name in ablation.streams:
                    job = partial(run_without, name, case, seed, args.data_folder)
                    yield (case.name, name, seed), job
        if "drift" in args.parts and seed < DRIFT_SEEDS:
            for change in drift.CHANGES:
                for name in drift.LEARNERS:
                    yield (change, name, seed), partial(drift.recover, change, name, seed)


def run_missing(args: argparse.Namespace, path: Path) -> None:
    done = read_results(path)
    with tqdm([job for job in plan(args) if job[0] not in done], unit="run", smoothing=0) as jobs:
        for (stream, learner, seed), job in jobs:
            jobs.set_description(f"{stream}, {learner}", refresh=False)
            line = json.dumps({"stream": stream, "learner": learner, "seed": seed, **job()})
            with path.open("a") as file:
                print(line, file=file)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    torch.set_num_threads(1)
    path = args.output / "runs.jsonl"
    try:
        args.output.mkdir(parents=True, exist_ok=True)
        run_missing(args, path)
        tables = report(read_results(path))
        (args.output / "tables.md").write_text(tables)
    except KeyboardInterrupt:
        print("Stopped. The same command carries on from here.", file=sys.stderr)
        return 130
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(tables)
    return 0


if __name__ == "__main__":
    sys.exit(main())
