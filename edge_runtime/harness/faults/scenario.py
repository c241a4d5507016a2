"""Faults composed in order, under one seed."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.harness.faults.fault import Context, Fault
from edge_runtime.harness.faults.steps import Step


@dataclass(frozen=True)
class Scenario:
    faults: Sequence[Fault] = ()
    seed: int = 0

    def apply(
        self, steps: Iterable[Step], sensors: Sequence[str], classes: Sequence[str] = ()
    ) -> Iterator[Step]:
        """The steps, changed in place as they pass. Each fault sees what the last one left."""
        seen: Counter[str] = Counter()
        for fault in self.faults:
            # A generator each, so that adding a fault of another kind moves no other's strikes.
            key = [self.seed % 2**64, zlib.crc32(fault.kind.encode()), seen[fault.kind]]
            seen[fault.kind] += 1
            steps = fault.apply(steps, Context(sensors, classes, np.random.default_rng(key)))
        return iter(steps)
