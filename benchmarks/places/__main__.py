"""Places and sharing: the figures of docs/places.md. Each of accuracy is a mean over the seeds."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.places import fleet, rooms, scale, stations

Rows = Iterator[tuple[str, tuple[float, ...]]]


def room_rows(args: argparse.Namespace, seeds: range) -> Rows:
    cases = [(rooms.ROWS, "none", {"is_exact": True})]
    cases += [(labels, oddity, {}) for labels in (rooms.ROWS, 12) for oddity in rooms.ODDITIES]
    for labels, oddity, how in [*cases, (12, "none", {"is_shared": True})]:
        results = [rooms.run(args.data_folder, seed, labels, oddity, **how) for seed in seeds]
        given = "a device" if labels == rooms.ROWS else f"{labels} labels"
        yield ", ".join([given, f"third room: {oddity}", *how]), _mean(results)


def station_rows(args: argparse.Namespace, seeds: range) -> Rows:
    for uptime in (1.0, 0.7):
        results = [stations.run(args.data_folder, seed, uptime) for seed in seeds]
        yield f"sensors up {uptime:.0%}", _mean(results)


def fleet_rows(args: argparse.Namespace, seeds: range) -> Rows:
    for rate in args.rates:
        yield (
            f"{rate:g} labels a second",
            fleet.run(args.data_folder, rate, args.warm_up, args.seconds),
        )


def scale_rows(args: argparse.Namespace, seeds: range) -> Rows:
    for places in args.places:
        yield f"{places:,} places", scale.run(args.data_folder, places, args.warm_up, args.seconds)


def _mean(results: list[tuple[float, ...]]) -> tuple[float, ...]:
    return type(results[0])(*np.mean(results, 0))


def _print(rows: Iterable[tuple[str, tuple[float, ...]]]) -> None:
    for at, (title, result) in enumerate(rows):
        if not at:
            print(f"\n| | {' | '.join(result._fields)} |\n{'|---' * (len(result) + 1)}|")
        print(f"| {title} | {' | '.join(f'{each:.4g}' for each in result)} |", flush=True)


def main() -> None:
    parts = {"rooms": room_rows, "stations": station_rows, "fleet": fleet_rows, "scale": scale_rows}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.places", description=__doc__)
    add = parser.add_argument
    add("data_folder", type=Path, help="holds the files that docs/places.md lists")
    add("--only", nargs="+", choices=parts, default=list(parts))
    add("--seeds", type=int, default=3)
    add("--first-seed", type=int, default=0, help="the constants were chosen on 100 to 104")
    add("--rates", nargs="+", type=float, default=[6, 60, 600, 6000], help="for the fleet")
    add("--places", nargs="+", type=int, default=[20, 100, 1000])
    add("--warm-up", type=float, default=90, help="seconds before each timing")
    add("--seconds", type=float, default=60, help="of each timing")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.only:
        _print(parts[name](args, range(args.first_seed, args.first_seed + args.seeds)))


if __name__ == "__main__":
    main()
