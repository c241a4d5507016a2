"""How well alarms matched the faults that really were, row by row and event by event."""

from collections import Counter
from statistics import median
from typing import Any


class AlarmScores:
    """An event is a run of faulty rows. A stray alarm is a run of alarms that touches none."""

    def __init__(self) -> None:
        self._rows: Counter[tuple[bool | None, bool]] = Counter()
        self._alarms = self._true_alarms = self._events = 0
        self._delays: list[int] = []
        self._was_alarm = self._was_fault = self._alarm_is_true = False
        self._waited: int | None = None  # rows of an event that has had no alarm yet

    def add(self, is_fault: bool | None, is_alarm: bool) -> None:
        """One row after the warm-up. None if nobody knows whether it was faulty."""
        self._rows[is_fault, is_alarm] += 1
        if is_alarm and not self._was_alarm:
            self._alarms, self._alarm_is_true = self._alarms + 1, False
        if is_fault and not self._was_fault:
            self._events, self._waited = self._events + 1, 0
        if is_fault and is_alarm and not self._alarm_is_true:
            self._true_alarms, self._alarm_is_true = self._true_alarms + 1, True
        if is_fault and self._waited is not None:
            self._delays += [self._waited] * is_alarm
            self._waited = None if is_alarm else self._waited + 1
        self._was_alarm = is_alarm
        self._was_fault = self._was_fault if is_fault is None else is_fault

    def summary(self) -> dict[str, Any]:
        rows = self._rows
        hits, misses, false = rows[True, True], rows[True, False], rows[False, True]
        scored = hits + misses + false + rows[False, False]
        return {
            "alarms": self._alarms,
            "alarm_rows": hits + false + rows[None, True],
            "scored": scored,
            "f1": _share(2 * hits, 2 * hits + misses + false) if hits + misses else None,
            "precision": _share(hits, hits + false),
            "recall": _share(hits, hits + misses),
            "false_alarm_rate": _share(false, false + rows[False, False]),
            "events": self._events,
            "events_caught": len(self._delays),
            "median_delay": median(self._delays) if self._delays else None,
            "stray_alarms": self._alarms - self._true_alarms if scored else None,
        }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
