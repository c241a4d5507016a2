"""Prints the speed table. Run it alone on the machine; it needs Linux and Mosquitto.

    python -m benchmarks.speed [--repeats 3] [--seconds 20] [--only cpu,rate,...]

A is paho's ordinary loop with River's adaptive forest; B is that loop with the paper's HapNet in
eager torch. Contenders take turns on one broker, and get the same messages.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import cache
from statistics import median
from typing import NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from tqdm import tqdm

from benchmarks.mosquitto import Mosquitto
from benchmarks.speed import measures
from benchmarks.speed.measures import Figures
from benchmarks.speed.rig import OURS, RIVER, TORCH

Samples = list[float]


class Row(NamedTuple):
    what: str
    ours: Samples
    river: Samples | None = None
    torch: Samples | None = None
    verdict: str = ""


class Table:
    """Each public method gives the rows of one part."""

    def __init__(self, port: int, repeats: int, seconds: float) -> None:
        self._port, self._repeats, self._seconds = port, repeats, seconds
        self._runs = cache(self._run)

    def cpu(self) -> Iterator[Row]:
        steady = measures.steady, self._port
        ours, a, b = (self._take("cpu", *steady, k, self._seconds) for k in (OURS, RIVER, TORCH))
        yield Row("CPU, % of a core", ours, a, b, _ratio(ours, a, "A", at_most=0.5))
        young = [self._take("cpu", *steady, kind, self._seconds, 0) for kind in (OURS, RIVER)]
        yield Row("CPU in the first minute, %", *young, None, _ratio(*young, "A", at_most=0.5))
        ours, a, b = (self._take("memory", *steady, k, self._seconds) for k in (OURS, RIVER, TORCH))
        yield Row("Gateway memory, peak MB", ours, a, b, _under(ours, 80))
        ours = self._take("learner_memory", *steady, OURS, self._seconds)
        yield Row("Learner memory, peak MB", ours, verdict=_under(ours, 300))

    def rate(self) -> Iterator[Row]:
        ours, a = (self._take("rate", measures.highest_rate, self._port, k) for k in (OURS, RIVER))
        yield Row("Highest rate, messages/s", ours, a, None, _ratio(ours, a, "A", at_least=1.2))

    def frame(self) -> Iterator[Row]:
        measure = measures.frame_to_probabilities
        ours, a, b = (self._take("us", measure, kind) for kind in (OURS, RIVER, TORCH))
        yield Row("Frame to probabilities, µs", ours, a, b, _ratio(ours, b, "B", at_most=1 / 20))

    def backlog(self) -> Iterator[Row]:
        ours, a, b = (
            self._take("rate", measures.backlog, self._port, k) for k in (OURS, RIVER, TORCH)
        )
        verdict = f"{_ratio(ours, b, 'B', at_least=15)}; {median(ours) / median(a):.2f} x A"
        yield Row("Labels learned a second", ours, a, b, verdict)

    def latency(self) -> Iterator[Row]:
        yield from self._latency(self._port, "")
        with Mosquitto("allow_anonymous true\nset_tcp_nodelay true") as broker:
            port = broker.port
            yield from self._latency(port, ", broker without Nagle")

    def _latency(self, port: int, note: str) -> Iterator[Row]:
        measure = measures.latency, port
        yield Row(
            f"Trigger to prediction{note}, p50 ms",
            *(self._take("p50", *measure, k) for k in (OURS, RIVER, TORCH)),
        )
        ours, a, b = (self._take("p99", *measure, kind) for kind in (OURS, RIVER, TORCH))
        verdict = f"{_ratio(ours, a, 'A', at_most=1)}; {_ratio(ours, b, 'B', at_most=0.25)}"
        yield Row(f"Trigger to prediction{note}, p99 ms", ours, a, b, verdict)

    def idle(self) -> Iterator[Row]:
        measure = measures.idle, self._port
        ours, a = (self._take("cpu", *measure, kind, self._seconds) for kind in (OURS, RIVER))
        yield Row("Idle CPU, page on, %", ours, a, None, _under(ours, 0.1))
        ours = self._take("memory", *measure, OURS, self._seconds)
        yield Row("Gateway memory, page on, MB", ours, verdict=_under(ours, 100))

    def start(self) -> Iterator[Row]:
        few, many = (self._take("seconds", measures.start, self._port, n) for n in (5000, 50_000))
        yield Row("Start to first prediction, s", few, verdict=_under(few, 1))
        yield Row("The same with 50,000 labels, not 5,000", many, verdict=_growth(many, few, 1.2))

    def scale(self) -> Iterator[Row]:
        steady = measures.steady, self._port, OURS, self._seconds, measures.TAUGHT
        few, many = (self._take("cpu", *steady, sensors) for sensors in (24, 240))
        yield Row("CPU with 240 sensors, not 24, %", many, verdict=_growth(many, few))
        few, many = (self._take("cpu", *steady, 24, models) for models in (5, 50))
        yield Row("CPU with 50 models, not 5, %", many, verdict=_growth(many, few))
        few, many = (self._take("us", measures.frame_to_probabilities, OURS, n) for n in (24, 240))
        yield Row("Frame with 240 sensors, µs", many, verdict=_growth(many, few))
        few, many = (
            self._take("rate", measures.backlog, self._port, OURS, 10_000, n) for n in (24, 240)
        )
        yield Row("Labels a second with 240 sensors", many, verdict=_growth(few, many))

    def _take(self, figure: str, measure: Callable[..., Figures], *arguments: object) -> Samples:
        return [run[figure] for run in self._runs(measure, *arguments)]

    def _run(self, measure: Callable[..., Figures], *arguments: object) -> list[Figures]:
        repeats = tqdm(
            range(self._repeats), f"{measure.__name__}{arguments}", leave=False, disable=None
        )
        return [measure(*arguments) for _ in repeats]


def _ratio(ours: Samples, peer: Samples, name: str, at_most: float = 0, at_least: float = 0) -> str:
    ratio = median(ours) / median(peer)
    target = f"at most {at_most:g}" if at_most else f"at least {at_least:g}"
    return _verdict(
        f"{ratio:.3g} x {name}, {target}", ratio <= at_most if at_most else ratio >= at_least
    )


def _under(ours: Samples, limit: float) -> str:
    return _verdict(f"under {limit:g}", median(ours) < limit)


def _growth(large: Samples, small: Samples, at_most: float = 10) -> str:
    return _ratio(large, small, "the cost", at_most)


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def _cell(samples: Samples | None) -> str:
    if not samples:
        return ""
    middle, low, high = (
        f"{x:,.0f}" if x >= 100 else f"{x:.3g}"
        for x in (median(samples), min(samples), max(samples))
    )
    return f"{middle} ({low} to {high})"


def main() -> None:
    parts = [name for name in vars(Table) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20, help="of each CPU measurement")
    parser.add_argument("--only", default=",".join(parts), help="default: %(default)s")
    args = parser.parse_args()
    print("| median (range) | edge-runtime | A | B | target |\n|---|---|---|---|---|")
    with Mosquitto() as broker:
        port = broker.port
        table = Table(port, args.repeats, args.seconds)
        for part in args.only.split(","):
            for what, *samples, verdict in getattr(table, part)():
                print("|", " | ".join([what, *map(_cell, samples), verdict]), "|", flush=True)


if __name__ == "__main__":
    main()
