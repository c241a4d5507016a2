"""Score the default model beside River, Vowpal Wabbit and scikit-learn.

Stop it at any time: it carries on later.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import torch
from tqdm import tqdm

from benchmarks.accuracy import dozen, drift, guide, washer
from benchmarks.accuracy.ablation import ABLATIONS, run_without
from benchmarks.accuracy.report import Key, read_results, report
from benchmarks.accuracy.runs import CASES, OURS, rivals, run
from edge_runtime.config.errors import InputError

PARTS = ("dozen", "washer", "homes", "long", "drift", "ablation")
DRIFT_SEEDS = 5

Job = tuple[Key, Callable[[], dict[str, float]]]
# Its part, data set, name, seeds and learners, and what runs one learner with one seed.
Test = tuple[str, str, str, int, Sequence[str], Callable[[str, int], dict[str, float]]]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/accuracy.md lists")
    add("-o", "--output", type=Path, default=Path("results/accuracy"), help="default: %(default)s")
    add("--parts", nargs="*", choices=PARTS, default=PARTS[:-1], help="none: only report")
    add("--data", nargs="+", choices=sorted({case.data for case in CASES}), help="default: all")
    add("--seeds", type=int, default=20, help="the most for any stream; default: %(default)s")
    add("--first-seed", type=int, default=0, help="the constants were chosen on 100 to 139")
    add("--no-peers", action="store_true", help="run the default model alone")
    return parser.parse_args(argv)


def plan(args: argparse.Namespace) -> Iterator[Job]:
    """Seed by seed, so that stopping early still leaves whole tables."""
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        for part, data, stream, seeds, learners, job in _tests(args.data_folder):
            if seed - args.first_seed >= seeds or (data and args.data and data not in args.data):
                continue
            for name in learners if part in args.parts else ():
                if name == OURS or not args.no_peers:
                    yield (stream, name, seed), partial(job, name, seed)
            for name, ablation in ABLATIONS.items():
                if "ablation" in args.parts and stream in ablation.streams:
                    yield (stream, OURS, seed), partial(job, OURS, seed)
                    yield (stream, name, seed), partial(run_without, name, partial(job, OURS, seed))


def _tests(folder: Path) -> Iterator[Test]:
    for data, way in product(dozen.DATA, dozen.WAYS):
        job = partial(dozen.run, data, way, folder=folder)
        yield "dozen", data, f"{data}/{way}", dozen.SEEDS, dozen.LEARNERS, job
    job = partial(washer.run, folder=folder)
    yield "washer", "", "washer", washer.SEEDS, dozen.LEARNERS, job
    for way in guide.WAYS:  # a refitted forest has no mistakes of its own to be corrected
        learners = dozen.LEARNERS[: 1 if way == guide.WAYS[-1] else 2]
        yield "homes", "", way, guide.HOMES, learners, partial(guide.run, way)
    for case in CASES:
        job = partial(run, case, folder=folder)
        yield "long", case.data, case.name, case.seeds, [OURS, *rivals(case)], job
    for change in drift.CHANGES:
        yield "drift", "", change, DRIFT_SEEDS, drift.LEARNERS, partial(drift.recover, change)


def run_missing(args: argparse.Namespace, path: Path) -> None:
    done = read_results(path)
    with tqdm(
        [job for job in dict(plan(args)).items() if job[0] not in done], unit="run", smoothing=0
    ) as jobs:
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
