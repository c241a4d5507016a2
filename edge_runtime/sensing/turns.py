"""The sign that one stream of readings is several: its values jump whenever a name changes."""

from collections.abc import Hashable, Iterable
from itertools import islice, pairwise
from statistics import median

JUMP = 5  # times the usual step between two readings under one name
SMALLEST_STEP = 0.01  # of the usual value, since a coarse sensor mostly repeats itself
FEWEST_RETURNS = 4
JUDGED = 100  # the first readings


def take_turns(names: Iterable[Hashable], values: Iterable[float | None]) -> bool:
    """Whether a few names alternate, each with values of its own. The readings are in order."""
    pairs = islice(zip(names, values, strict=True), JUDGED)
    readings = [(name, value) for name, value in pairs if value is not None]
    jumps = [abs(b - a) for (one, a), (other, b) in pairwise(readings) if one != other]
    latest: dict[Hashable, float] = {}
    steps = []
    for name, value in readings:
        if name in latest:
            steps.append(abs(value - latest[name]))
        latest[name] = value
    names_recur = len(steps) >= max(FEWEST_RETURNS, len(latest))
    names_alternate = len(jumps) > len(readings) / 2
    if not (names_recur and names_alternate):
        return False
    usual_value = median(abs(value) for _, value in readings)
    return median(jumps) > JUMP * max(median(steps), SMALLEST_STEP * usual_value)
