"""The newest reference value as evidence about later frames. The network never sees it.

It may show that the sensors read low just now, or be a better guess than all of them. How far it
helps is counted by its age, and so is how often the range held.
"""

import bisect
import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.config.records import Floats, Prediction, Target, as_reading
from edge_runtime.tasks.estimate.age_record import GUESSES, AgeRecord

AGE_FACTOR = 4  # references are counted apart by age: under 4 frames, under 16, and so on
RECENT_MISSES = 8
FURTHEST = 1.5  # widths of the range
OLDER_AGES = 6
# Without new references the range widens, by this power of the frames since the first over those
# until the last: sensors drift, and a short calibration says little of how much.
AGEING, MOST_AGEING, SHORTEST_SPAN = 0.28, 2.5, 100
FRAMES_KEPT = 2048  # older ones are thinned, so that a label of any delay finds a neighbour


class Reference(NamedTuple):
    value: float
    step: int
    believed: float
    miss: float  # of the sensors, at its frame...
    usual_miss: float  # ...and at the last few
    mean: float
    labels: int
    first_step: int

    def ways(self, sensed: float) -> list[float]:
        """The corrections that it suggests, in the order of `age_record.GUESSES`."""
        return [self.believed - sensed, self.miss, self.usual_miss, self.mean - sensed]

    def ageing(self, step: int) -> float:
        span = max(self.step - self.first_step, SHORTEST_SPAN)
        return min(math.pow(1 + max(step - self.step, 0) / span, AGEING), MOST_AGEING)

    def age(self, step: int) -> int:
        return int(math.log(max(step - self.step, 1), AGE_FACTOR))


class _Served(NamedTuple):
    step: int
    reference: Reference
    range: list[float]  # the ends of the network's, less its value


class LastReference:
    def __init__(self, within_bounds: Callable[[Floats], Floats]) -> None:
        self._within_bounds = within_bounds
        self._reference: Reference | None = None
        self._before: Reference | None = None  # from which a correction starts again
        self._oldest_served = 0  # the greatest age at which an answer was checked
        self._records: dict[int, AgeRecord] = {}
        self._served: list[_Served] = []

    @property
    def target(self) -> Target | None:
        return self._reference.value if self._reference else None

    def weigh(self, prediction: Prediction) -> Prediction:
        output, reference = prediction.output, self._reference
        if output is None or reference is None:
            return prediction
        sensed, low, high = output.tolist()
        shares, factor = self._rule(reference.age(prediction.frame.step))
        ways, factor = reference.ways(sensed), factor * reference.ageing(prediction.frame.step)
        value = sensed + sum(share * way for share, way in zip(shares, ways, strict=True))
        ends = [value, value + factor * (low - sensed), value + factor * (high - sensed)]
        weighed = self._within_bounds(np.array(ends, np.float32))
        return prediction._replace(answer=as_reading(weighed[0]), output=weighed, overruled=output)

    def note_served(self, prediction: Prediction) -> None:
        own, step = prediction.sensors_output, prediction.frame.step
        if own is None or prediction.output is None or self._reference is None:
            return
        if self._served and step <= self._served[-1].step:  # a frame that was made for a label
            return
        self._served.append(_Served(step, self._reference, (own[1:] - own[0]).tolist()))
        if len(self._served) > FRAMES_KEPT:
            del self._served[: FRAMES_KEPT // 2 : 2]

    def note_label(self, step: int, target: Target, sensors_answer: Target | None) -> None:
        if self._reference and step < self._reference.step:
            return
        truth, is_correction = float(target), self._reference and step == self._reference.step
        if not is_correction:
            self._before = self._reference
        before = self._before or Reference(truth, -1, truth, 0.0, 0.0, truth, 0, step)
        believed, miss = truth, 0.0
        if isinstance(sensors_answer, float) and (served := self._served_at(step)):
            if not is_correction:
                self._count(served, step, sensors_answer, truth)
            # One that is far from the sensors and from the one before may be a slip.
            reach = FURTHEST * (served.range[1] - served.range[0])
            is_wild = min(abs(truth - sensors_answer), abs(truth - before.value)) > reach
            believed = sensors_answer if is_wild and not self._leans_on_references() else truth
            miss = believed - sensors_answer
        usual = before.usual_miss + (miss - before.usual_miss) / RECENT_MISSES
        mean = before.mean + (believed - before.mean) / (before.labels + 1)
        self._reference = Reference(
            truth, step, believed, miss, usual, mean, before.labels + 1, before.first_step
        )

    def forget(self) -> None:
        self._reference = self._before = None
        self._served.clear()

    def save(self) -> dict[str, Any]:
        records = [[age, record.save()] for age, record in self._records.items()]
        return {"reference": list(self._reference or ()), "records": records}

    def restore(self, saved: dict[str, Any]) -> None:
        self._reference = Reference(*saved["reference"]) if saved["reference"] else None
        self._records = {age: AgeRecord(*numbers) for age, numbers in saved["records"]}

    def _rule(self, age: int) -> tuple[list[float], float]:
        """The share of each correction, and the range's factor. What helps later helps sooner."""
        if known := [each for each in self._records if each >= age]:
            return self._records[min(known)].shares, self._records[min(known)].factor
        return [0.0] * GUESSES.shape[1], 1.0

    def _served_at(self, step: int) -> _Served | None:
        after = bisect.bisect(self._served, step, key=itemgetter(0))
        return self._served[after - 1] if after else None

    def _leans_on_references(self) -> bool:
        """Then a jump is the number's own doing, as of a meter or a set point."""
        return bool(self._records) and self._records[min(self._records)].shares[0] > 0.9

    def _count(self, served: _Served, step: int, sensed: float, truth: float) -> None:
        """Older references are tried too, so that it is known how long one helps if they stop."""
        self._oldest_served = max(self._oldest_served, age := served.reference.age(step))
        earlier = (
            self._served_at(step - 2 * AGE_FACTOR**older)
            for older in range(self._oldest_served + 1, self._oldest_served + OLDER_AGES)
        )
        references = {each.reference.age(step): each.reference for each in filter(None, earlier)}
        for each, reference in sorted((references | {age: served.reference}).items()):
            if each not in self._records:
                younger = self._records.get(each - 1) or self._records.get(each + 1)
                self._records[each] = AgeRecord.like(younger)
            self._records[each].count(truth - sensed, reference.ways(sensed), served.range)
