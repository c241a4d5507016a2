"""Score the sensor model beside its peers. Each figure is the mean over the seeds."""

import argparse
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks.sensor_model import alarms, cost, lies, stand_ins
from edge_runtime.config.errors import InputError

PARTS = {"stand-ins": stand_ins, "alarms": alarms, "lies": lies, "cost": cost}
OURS = "edge-runtime"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sensor_model", description=__doc__)
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/sensor-model.md lists")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--seeds", type=int, default=3)
    add("--first-seed", type=int, default=0, help="the constants were chosen on 100 to 139")
    add("--no-peers", action="store_true")
    args = parser.parse_args(argv)
    torch.set_num_threads(1)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for title in args.parts:
        part, columns = PARTS[title], []
        for data, learner in product(part.DATA, [OURS, *([] if args.no_peers else part.PEERS)]):
            try:
                runs = [part.run(data, learner, seed, args.data_folder) for seed in seeds]
            except InputError as error:
                print(error, file=sys.stderr)
                return 2
            if not columns:
                columns = list(runs[0])
                print(f"\n| {title} | | {' | '.join(columns)} |\n{'|---' * (len(columns) + 2)}|")
            means = (np.mean([run.get(column, np.nan) for run in runs]) for column in columns)
            cells = ("" if np.isnan(mean) else f"{float(f'{mean:.3g}'):g}" for mean in means)
            print(f"| {data} | {learner} | {' | '.join(cells)} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
