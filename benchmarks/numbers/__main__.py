"""Score `task = "estimate"` beside its peers. Each figure is the mean over the seeds."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.numbers.peers import PEERS
from benchmarks.numbers.runs import TARGETS, error, ours, stream_of
from edge_runtime.config.errors import InputError


def run(target: str, folder: Path, seed: int, peers: Sequence[str]) -> list[float]:
    stream, truth = stream_of(target, folder, seed)
    value, low, high, _ = np.array(list(ours(stream, truth, seed))).T
    is_scored = ~np.isnan(truth + value) & (np.arange(len(truth)) >= len(truth) // 10)
    held = ((low <= truth) & (truth <= high))[is_scored].mean()
    return [
        error(value, truth),
        held,
        *(error(PEERS[name](stream, truth, seed), truth) for name in peers),
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.numbers", description=__doc__)
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/estimating.md lists")
    add("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    add("--seeds", type=int, default=3)
    add("--first-seed", type=int, default=0, help="the constants were chosen on 100 to 102")
    add("--no-peers", action="store_true")
    args = parser.parse_args(argv)
    torch.set_num_threads(1)
    peers = [] if args.no_peers else list(PEERS)
    titles = ["target", "edge-runtime", "its range holds", *peers]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for target in args.targets:
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        try:
            means = np.mean([run(target, args.data_folder, seed, peers) for seed in seeds], 0)
        except InputError as problem:
            print(problem, file=sys.stderr)
            return 2
        print(f"| {target} | {' | '.join(f'{mean:.3g}' for mean in means)} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
