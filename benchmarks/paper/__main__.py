"""Run the HapNet paper's Tables 1-9. Stop it at any time: the same command carries on."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from benchmarks import datasets
from benchmarks.paper.report import write_report
from benchmarks.paper.runs import append_result, read_results, run
from benchmarks.paper.tables import TABLES, Experiment
from edge_runtime.config.errors import InputError

LARGE_SETS = ("magic04", "a8a")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.paper",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/paper.md lists")
    add("-o", "--output", type=Path, default=Path("results/paper"), help="runs, tables and plots")
    add("--tables", type=int, nargs="+", choices=TABLES, default=list(TABLES), help="which ones")
    add("--seeds", type=int, default=20, help="for Italy, german and svmguide3 in Tables 1-4")
    add("--large-seeds", type=int, default=3, help="for magic04 and a8a")
    add("--ablation-seeds", type=int, default=5, help="for Tables 5-9")
    add("--baseline-seeds", type=int, default=20, help="the most for the hedged baseline")
    add("--report-only", action="store_true", help="run nothing; report the finished runs")
    return parser.parse_args(argv)


def plan(args: argparse.Namespace) -> list[tuple[Experiment, int]]:
    """Every wanted run once, seed by seed, so that stopping early still leaves whole tables."""
    wanted: list[tuple[Experiment, int]] = []
    for table in (TABLES[number] for number in args.tables):
        for experiment in (row.experiment for row in table.rows):
            seeds = args.large_seeds if experiment.dataset in LARGE_SETS else args.seeds
            seeds = args.ablation_seeds if table.is_ablation else seeds
            wanted += [(experiment, seed) for seed in range(seeds)]
            if table.has_baseline:
                seeds = min(seeds, args.baseline_seeds)
                wanted += [(experiment.baseline, seed) for seed in range(seeds)]
    return sorted(dict.fromkeys(wanted), key=lambda job: (job[1], job[0].dataset in LARGE_SETS))


def run_missing(args: argparse.Namespace, path: Path) -> None:
    done = read_results(path)
    jobs = [(experiment, seed) for experiment, seed in plan(args) if seed not in done[experiment]]
    rows = sum(len(datasets.load(job.dataset, args.data_folder)[1]) for job, _ in jobs)
    with tqdm(total=rows, unit="row", mininterval=1, smoothing=0) as bar:
        for experiment, seed in jobs:
            name = f"{experiment.model} {experiment.dataset} {experiment.protocol} seed {seed}"
            bar.set_description(name, refresh=False)
            figures = run(experiment, seed, args.data_folder, bar.update)
            append_result(path, experiment, seed, figures)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    torch.set_num_threads(1)
    path = args.output / "runs.jsonl"
    status = 0
    try:
        args.output.mkdir(parents=True, exist_ok=True)
        try:
            if not args.report_only:
                run_missing(args, path)
        except KeyboardInterrupt:
            print("Stopped. The same command carries on from here.", file=sys.stderr)
            status = 130
        print(write_report(read_results(path), args.output))
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return status


if __name__ == "__main__":
    sys.exit(main())
