"""The sensor model: frames go in, and out come suspects, estimates and an alarm score.

It reads no clock and has no random part, so the same frames give the same assessments.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from edge_runtime.config.records import (
    Arrays,
    Assessment,
    Estimate,
    Floats,
    LabelledGroups,
    Snapshot,
)
from edge_runtime.config.settings import ModelConfig
from edge_runtime.sensing.history import WILD
from edge_runtime.sensing.sensor_model.batch import Batch
from edge_runtime.sensing.sensor_model.departures import RELEASE
from edge_runtime.sensing.sensor_model.group import Group
from edge_runtime.sensing.sensor_model.leaps import GLITCH_FRAMES
from edge_runtime.sensing.sensor_model.lie_detector import Labelled
from edge_runtime.sensing.sensor_model.moments import Doubles
from edge_runtime.sensing.sensor_model.saving import restore_group, save_groups
from edge_runtime.sensing.sensor_model.warm_up import WarmUp

NO_LABELS = LabelledGroups(np.zeros((0, 0), np.float32), np.zeros(0, int), np.zeros(0, np.float32))
LIAR_SCORE = 1.1  # at the least
GROUP_SIZE = 64  # inputs that are related to each other; so the cost grows with the groups alone


class SensorModel:
    def __init__(self, config: ModelConfig) -> None:
        self.names, self.warm_up = config.spec.sensors, WarmUp(config.warm_up)
        self.is_alarm = False
        self.latest = Assessment()
        self._watches, self._debounce = config.spec.task == "watch", config.debounce
        self._ticks = self._period = 1.0
        self._overdue: list[int] = []
        self._always_estimates = self._watches or any(each.stand_in for each in config.sensors)
        self._contrary = 0  # frames in a row whose score says otherwise than `is_alarm`
        self._checked: LabelledGroups | None = NO_LABELS
        can_stick = np.array([not each.on_change for each in config.sensors for _ in each.inputs])
        ends = np.linspace(0, len(self.names), math.ceil(len(self.names) / GROUP_SIZE) + 1)
        self._groups = [
            Group(slice(start, stop), can_stick, self.warm_up, config.sensitivity)
            for start, stop in pairwise(ends.round().astype(int).tolist())
        ]

    def step(self, snapshot: Snapshot, labelled: Labelled = lambda: NO_LABELS) -> Assessment:
        readings = snapshot.readings.astype(float)
        self._overdue = [at for at in snapshot.overdue if not math.isnan(readings[at])]
        if self._overdue:  # it may have dropped out, and its last reading would soon seem wrong
            readings[self._overdue] = np.nan
        present = np.abs(readings) < WILD
        count = np.count_nonzero(present)
        if count < len(present):
            readings[~present] = np.nan
        # A file's rows may be many frame periods apart, and still follow each other.
        period, self._ticks = min(snapshot.ticks, self._ticks), snapshot.ticks
        if period != self._period:
            self._period = period
            for group in self._groups:
                group.repeats.period = period
        if skipped := round(snapshot.ticks / period) - bool(count):
            for group in self._groups:
                group.skip(skipped)
        score, is_warm = 0.0, self.warm_up.is_over
        if count:
            self._recheck_liars(labelled)
            score = max(group.step(readings, present, labelled) for group in self._groups)
            if not is_warm:
                self.warm_up.count(snapshot.seconds * period / snapshot.ticks)
        suspects = self.liars()
        score = max(score, LIAR_SCORE * bool(suspects)) if is_warm else 0.0
        if count and self._watches and is_warm:
            self._debounce_alarm(score, bool(suspects))
        if count and score > 1:  # signals are capped, so they cannot tell bad from worse
            score += math.log(max(1.0, *(group.furthest() for group in self._groups)))
        for group in self._groups if count else ():
            group.learn(self.is_alarm, not (self._watches and is_warm), labelled)
        self.latest = self._assess(score, suspects, is_warm)
        return self.latest

    def liars(self) -> dict[int, str]:
        return {
            group.start + at: how
            for group in self._groups
            if group.lies.liars
            for at, how in group.lies.named().items()
        }

    def estimates(self) -> dict[int, Estimate]:
        """For the inputs that are missing or lying in the newest frame."""
        return {
            group.start + at: estimate
            for group in self._groups
            for at, estimate in group.estimates().items()
            if group.start + at not in self._overdue or not group.lies.is_honest[at]
        }

    def fills(self) -> Doubles:
        """[2, n]: what each input should read, or NaN, and how much of its variance is known."""
        return np.hstack([group.fills() for group in self._groups])

    def take_recovered(self) -> Iterator[int]:
        """The inputs that have stopped lying since the last call."""
        for group in self._groups:
            while group.detector.recovered:
                yield group.start + group.detector.recovered.pop()

    def accept_level(self, at: int) -> None:
        """This input is not lying: its new level, or its unit, is right."""
        for group in self._groups:
            if at - group.start in group.lies.liars:
                group.accept_level(at - group.start)
        self.latest = self._assess(self.latest.score, self.liars(), self.warm_up.is_over)

    def accept_frames(self, readings: Floats, is_present: bool) -> None:
        """These consecutive frames [b, n] are normal. If they reach the present, an alarm ends."""
        for group in self._groups:
            group.accept_frames(Batch.of_readings(readings[:, group.places]), is_present)
        if is_present:
            self.is_alarm, self._contrary = False, 0
            self.latest = self._assess(0.0, {}, self.warm_up.is_over)

    def save(self, with_present: bool = True) -> Arrays:
        """Without the present it says nothing of any one moment, and suits another stream."""
        alarm = np.array([self.is_alarm and with_present])
        saved = save_groups(self._groups, with_present)
        return saved | {"warm_up": self.warm_up.save(), "is_alarm": alarm}

    def restore(self, saved: Arrays, names: Sequence[str], with_present: bool = True) -> None:
        """For a new model. `names` are the inputs that it had when it was saved."""
        if set(names).isdisjoint(self.names):
            return
        self.warm_up.restore(saved["warm_up"])
        self.is_alarm = (
            bool(saved["is_alarm"][0]) and with_present and self._watches and self.warm_up.is_over
        )
        for group in self._groups:
            restore_group(group, self.names[group.places], saved, names, with_present)
            group.skip(1)
        self.latest = self._assess(float(self.is_alarm), self.liars(), self.warm_up.is_over)

    def _assess(self, score: float, suspects: dict[int, str], is_warm: bool) -> Assessment:
        estimates = self.estimates() if self._always_estimates or suspects else {}
        departing = {}
        for group in self._groups if self.is_alarm else ():
            for at, (how, expected) in group.describe_departures().items():
                departing[group.start + at], estimates[group.start + at] = how, expected
        is_ending = self.is_alarm and self.latest.is_alarm and not (suspects or departing)
        if is_ending:
            departing = {**self.latest.lying, **self.latest.departing}
        progress = 1.0 if is_warm else min(self.warm_up.progress, 0.999)
        return Assessment(score, self.is_alarm, progress, suspects, departing, estimates)

    def _debounce_alarm(self, score: float, has_liars: bool) -> None:
        if (score > (RELEASE if self.is_alarm else 1)) == self.is_alarm:
            self._contrary = 0
            return
        # A sensor that has fallen silent may keep an alarm going, and never starts one.
        if not (self.is_alarm or has_liars or any(each.departing() for each in self._groups)):
            return
        # A lie has already lasted some frames when it is named.
        self._contrary = max(self._contrary, GLITCH_FRAMES * has_liars) + 1
        if self._contrary >= self._debounce:
            self.is_alarm, self._contrary = not self.is_alarm, 0

    def _recheck_liars(self, labelled: Labelled) -> None:
        """New labels may show that a lie is an event."""
        if self.latest.lying and (groups := labelled()) is not self._checked:
            self._checked = groups
            for group in self._groups:
                for at in group.lies.liars:
                    group.detector.excuse(at, groups)
