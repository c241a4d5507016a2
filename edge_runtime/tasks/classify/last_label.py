"""The newest label as evidence about later frames.

Where classes last long, a recent label often knows better than the sensors. Whether it does here is
counted: when the two disagreed and the truth came later, which was right?
"""

import bisect
import math
from collections import Counter, deque
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from edge_runtime.config.records import Prediction, Target

AGE_FACTOR = 16  # labels are counted apart by age: under 16 frames, under 256, and so on
CLEAR_LEAD = 0.7  # of probability; sensors that are this sure are counted apart too
DENSE_LABELS = 100  # that came while the one before was young
MEMORY = 0.99  # for each disagreement, since the sensors get better
MOST_CHANGE = 0.6  # of what chance would give; labels that change more often say nothing
STRETCHES_KEPT = 2048  # a label that comes later than these is not counted


class Situation(NamedTuple):
    age: int
    is_same: bool  # the sensors say what they wrongly said of the labelled frame
    is_clear: bool


class _Stretch(NamedTuple):
    """Served frames that are all alike here, from `step` until the next stretch."""

    step: int
    situation: Situation
    label: Target
    sensors_answer: Target | None


class LastLabel:
    def __init__(self, classes: Sequence[str]) -> None:
        self.target: Target | None = None
        self._classes = classes
        self._index: dict[Target | None, int] = {name: at for at, name in enumerate(classes)}
        self._step = -1
        self._sensors_answer: Target | None = None
        self._served: deque[_Stretch] = deque(maxlen=STRETCHES_KEPT)
        self._labels: Counter[Target] = Counter()
        self._changes: dict[int, tuple[int, int]] = {}  # by age: labels that differed, out of all
        self._wins: dict[Situation, tuple[float, float]] = {}  # the label's, and the sensors'

    def weigh(self, prediction: Prediction) -> Prediction:
        output, label = prediction.output, self.target
        if output is None or label is None or label == prediction.answer:
            return prediction
        situation = self._situation(prediction)
        wins, losses = self._wins.get(situation, (0.0, 0.0))
        # A young label is the favourite if the sensors show nothing new, or if labels come so often
        # that a change would be labelled too. The other must lead by more than chance.
        is_dense = self._changes.get(0, (0, 0))[1] >= DENSE_LABELS
        is_favourite = not situation.age and (situation.is_same or is_dense)
        chance = math.sqrt(wins + losses)
        is_believed = losses - wins <= chance if is_favourite else wins - losses > chance
        if not is_believed or not self._lasts(situation.age):
            return prediction
        weighed = output.copy()  # the label's odds against the sensors' answer become its record
        weighed[self._index[label]] = output.max() * (max(wins, losses) + 2) / (losses + 1)
        weighed /= weighed.sum()
        return prediction._replace(answer=label, output=weighed, overruled=output)

    def note_served(self, prediction: Prediction) -> None:
        if self.target is None:
            return
        output = prediction.sensors_output
        answer = None if output is None else self._classes[int(output.argmax())]
        if answer == self.target:  # they have come round, so their leaving it again will be news
            self._sensors_answer = answer
        stretch = _Stretch(prediction.frame.step, self._situation(prediction), self.target, answer)
        if not self._served or self._served[-1][1:] != stretch[1:]:
            self._served.append(stretch)

    def note_label(self, step: int, target: Target, sensors_answer: Target | None) -> None:
        if step > self._step:
            self._labels[target] += 1
            self._count(step, target)
        if step >= self._step:
            self.target, self._step, self._sensors_answer = target, step, sensors_answer

    def forget(self) -> None:
        self.target, self._step = None, -1
        self._served.clear()

    def save(self) -> dict[str, Any]:
        return {
            "newest": [self.target, self._step, self._sensors_answer],
            "labels": list(self._labels.items()),
            "changes": list(self._changes.items()),
            "wins": [[list(situation), wins] for situation, wins in self._wins.items()],
        }

    def restore(self, saved: dict[str, Any]) -> None:
        target, step, self._sensors_answer = saved["newest"]
        self.target, self._step = target if target in self._index else None, int(step)
        self._labels = Counter(dict(saved["labels"]))
        self._changes = dict(saved["changes"])
        self._wins = {Situation(*situation): wins for situation, wins in saved["wins"]}

    def _situation(self, prediction: Prediction) -> Situation:
        age, output = self._age(prediction.frame.step), prediction.sensors_output
        if output is None or (best := int(output.argmax())) == self._index[self.target]:
            return Situation(age, False, False)
        lead = float(output[best] - output[self._index[self.target]])
        return Situation(age, self._classes[best] == self._sensors_answer, lead > CLEAR_LEAD)

    def _age(self, step: int) -> int:
        return int(math.log(max(step - self._step, 1), AGE_FACTOR))

    def _count(self, step: int, truth: Target) -> None:
        if not (after := bisect.bisect(self._served, step, key=itemgetter(0))):
            return
        _, situation, label, answer = self._served[after - 1]
        # Labels that come late are still close to each other, which shows how long classes last.
        for age, earlier in {situation.age: label, self._age(step): self.target}.items():
            changes, labels = self._changes.get(age, (0, 0))
            self._changes[age] = changes + (truth != earlier), labels + 1
        if answer not in (None, label):
            wins, losses = self._wins.get(situation, (0.0, 0.0))
            wins, losses = MEMORY * wins + (truth == label), MEMORY * losses + (truth == answer)
            self._wins[situation] = wins, losses

    def _lasts(self, age: int) -> bool:
        changes, labels = self._changes.get(age, (0, 0))
        total = self._labels.total() or 1
        by_chance = labels * (1 - sum((count / total) ** 2 for count in self._labels.values()))
        return changes <= MOST_CHANGE * by_chance + 0.5  # or the first change would end it
