"""A run cut into a fixed number of slices, so that memory does not grow with the file."""

from collections import Counter
from typing import Any

from edge_runtime.harness.faults import Step
from edge_runtime.tasks.task import Scores

MOST_SLICES = 100
FEWEST_ROWS = 25  # a slice's accuracy is mostly chance below this


class Timeline:
    def __init__(self, rows: int, sensors: int) -> None:
        self.slices: list[dict[str, Any]] = []
        count = max(1, min(MOST_SLICES, rows // FEWEST_ROWS))
        self._ends = {rows * (at + 1) // count for at in range(count)}
        self._sensors = sensors
        self._first = self._missing = 0
        self._strikes: Counter[tuple[str, str]] = Counter()
        self._totals: Counter[str] = Counter()

    def add(self, step: Step, missing: int, scores: Scores) -> None:
        """Call this once `scores` includes the step."""
        self._missing += missing
        self._strikes.update(step.faults.items())
        if step.frame + 1 in self._ends:
            self._close(step, scores.summary())

    def _close(self, step: Step, summary: dict[str, Any]) -> None:
        totals = Counter({name: line["errors"] for name, line in summary["baselines"].items()})
        totals.update(accuracy=summary["errors"], scored=summary["scored"])
        new = {name: total - self._totals[name] for name, total in totals.items()}
        scored, rows = new.pop("scored"), step.frame + 1 - self._first
        faults: dict[str, dict[str, int]] = {}
        for (sensor, kind), count in self._strikes.items():
            faults.setdefault(sensor, {})[kind] = count
        self.slices.append(
            {
                "first_row": self._first,
                "rows": rows,
                "end_seconds": step.elapsed,
                "available": 1 - self._missing / (rows * self._sensors),
                **{name: 1 - errors / scored if scored else None for name, errors in new.items()},
                "faults": faults,
            }
        )
        self._first, self._missing, self._totals = step.frame + 1, 0, totals
        self._strikes.clear()
