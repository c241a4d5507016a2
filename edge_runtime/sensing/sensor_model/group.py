"""Inputs that are modelled together: what happens to each frame, and to each batch of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edge_runtime.config.records import Estimate, LabelledGroups
from edge_runtime.sensing.sensor_model import isolation
from edge_runtime.sensing.sensor_model.batch import FEWEST_FRAMES, MOST_FRAMES, Batch
from edge_runtime.sensing.sensor_model.departures import STATIC
from edge_runtime.sensing.sensor_model.leaps import GLITCH_FRAMES, Leaps
from edge_runtime.sensing.sensor_model.lies import HIGH, LOW, STUCK, UNIT, Lies
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.normal import Normal
from edge_runtime.sensing.sensor_model.repeats import LIVELY_CHANGES, Repeats
from edge_runtime.sensing.sensor_model.stand_ins import StandIns
from edge_runtime.sensing.sensor_model.warm_up import WarmUp

DELAY = 32  # frames
DRIFT_FRAMES = 8  # for which an input must depart before it is blamed
NINETY_PERCENT = 1.645  # standard deviations
FEWEST_READINGS = 30  # from which a range can be honest
SETTLED_FRAMES = 1000  # from here on, one batch changes so little that every other is refitted


IsEvent = Callable[["Group", int], bool]  # whether an input's seeming lie is known to be real


class Group:
    def __init__(self, can_stick: Flags, warm_up: WarmUp, sensitivity: float) -> None:
        self.size = n = len(can_stick)
        self.stand_ins, self.normal = StandIns(n), Normal(n, warm_up, sensitivity)
        self.leaps, self.repeats, self.lies = Leaps(n), Repeats(n), Lies(n)
        self.recovered: list[int] = []  # since someone last cleared it
        self._can_stick, self._warm_up = can_stick, warm_up
        self._batch, self._waiting = Batch(FEWEST_FRAMES, n), list[Batch]()
        self._readings: Doubles = np.full(n, np.nan)
        self._recent: list[Doubles] = []  # the frames of a departure that is not yet explained
        self._lessons, self._was_alarm = 0, False
        self._persistence: Doubles = np.ones(n)

    @property
    def parts(self) -> dict[str, Any]:
        """Each names the arrays that it has `LEARNED`, and those that describe the `PRESENT`."""
        return {
            **{name: getattr(self, name) for name in ("stand_ins", "leaps", "repeats", "lies")},
            **{name: getattr(self.normal, name) for name in ("relations", "limits", "departures")},
            "normal": self.normal,
        }

    def step(self, readings: Doubles, present: Flags, is_event: IsEvent) -> float:
        """Take a frame. Returns its score, without any liar's."""
        self._readings, believed = readings, present
        if self.lies.liars:
            self._hear_liars(readings)
            believed = present & self.lies.is_honest
        if (leaping := self.leaps.believe(readings, believed)) is not None:
            believed = self._settle_leaps(readings, believed, leaping, is_event)
        score = self.normal.judge(readings, present, believed)
        self.stand_ins.step(readings, believed)
        if self.normal.departures.any and self._warm_up.is_over:
            self._look_for_drift(readings, believed, is_event)
        elif self._recent:
            self._recent = []
        batch, at = self._batch, self._batch.count
        if not at:
            batch.is_known = ~self.stand_ins.is_new
        batch.readings[at], batch.is_believed[at] = readings, believed
        batch.rows[at] = self.stand_ins.row
        self.normal.note(batch, at)
        batch.is_surprising |= score > 1
        batch.count += 1
        return score

    def learn(self, is_alarm: bool, is_open: bool, is_event: IsEvent) -> None:
        """After each `step`. Nothing of an alarm, or just before it, is learned as normal."""
        batch = self._batch
        if is_alarm:
            self._distrust_recent()
        if is_alarm > self._was_alarm:  # small batches again: a device may only have begun to round
            batch.close_early()
            self._lessons = 0
        self._was_alarm = is_alarm
        if batch.count == batch.size:
            self._learn(batch, is_open, is_event)
            self._batch = Batch(min(MOST_FRAMES, FEWEST_FRAMES + 2 * self._lessons), self.size)

    def skip(self, frames: int) -> None:
        """So many frames had no reading, or were never made."""
        self._readings = np.full(self.size, np.nan)
        self.stand_ins.skip(frames)
        self.normal.skip()
        self.leaps.skip(self.normal.relations.mean[: self.size])

    def departing(self) -> dict[int, str]:
        """The furthest first."""
        departures = self.normal.departures
        found = np.flatnonzero(departures.is_departing & self.normal.used[0])
        order = np.argsort(-departures.ratios[:, :, found].max((0, 1)), kind="stable")
        return {at: departures.describe(at) for at in found[order].tolist()}

    def estimates(self) -> dict[int, Estimate]:
        """For the inputs that are missing or lying."""
        wanted = (self.stand_ins.age > 0) | ~self.lies.is_honest
        if not wanted.any():
            return {}
        wanted &= self.stand_ins.moments.weight[: self.size] >= FEWEST_READINGS
        values = self.stand_ins.row[0].tolist()
        reach = (
            NINETY_PERCENT * self.stand_ins.deviations() + self.repeats.resolution / 2
        ).tolist()
        return {
            at: Estimate(values[at], values[at] - reach[at], values[at] + reach[at])
            for at in np.flatnonzero(wanted).tolist()
        }

    def expected(self, at: int) -> Estimate:
        """What normal running and the others imply of an input that has a reading."""
        value = float(self._readings[at] - self.normal.residuals[STATIC, at])
        reach = NINETY_PERCENT * float(self.normal.relations.unexplained[STATIC, at])
        return Estimate(value, value - reach, value + reach)

    def is_labelled(self, at: int, groups: LabelledGroups) -> bool:
        """Whether labelled frames show what this liar shows."""
        if self.lies.how[at] == STUCK:
            return isolation.labels_show_value(groups, at, self.lies.reading[at])
        return isolation.labels_show_gap(self.normal, groups, at, self.lies.gap[at])

    def believe(self, at: int) -> None:
        """What a liar reads is real, and may happen again."""
        if self.lies.how[at] == STUCK:
            self.repeats.accept(at)
        self.leaps.admit(at, self.lies.reading[at])
        self.lies.release(at)

    def accept_level(self, at: int) -> None:
        """A liar's readings are right, so what was known of that input no longer holds."""
        is_stuck = self.lies.how[at] == STUCK
        self.believe(at)
        if not is_stuck:
            for part in (self.stand_ins, self.normal, self.leaps, self.repeats):
                part.forget(at)
            self._batch, self._waiting = Batch(FEWEST_FRAMES, self.size), []
            self.resume()

    def accept_frames(self, batch: Batch) -> None:
        believed = batch.believed
        low, high = np.fmin.reduce(believed), np.fmax.reduce(believed)
        for at in self.lies.liars:
            margin = self.normal.relations.unexplained[STATIC, at]
            if low[at] - margin <= self.lies.reading[at] <= high[at] + margin:
                self.accept_level(at) if self.lies.how[at] == UNIT else self.believe(at)
        batch.is_known &= self.normal.seen > 0
        self.normal.accept(batch, self.repeats.resolution)
        self._learn_leaps(believed, 1.0)

    def resume(self) -> None:
        """After arrays were put back."""
        self.lies.resume()
        self.stand_ins.resume()
        self._refit()

    def _hear_liars(self, readings: Doubles) -> None:
        relations = self.normal.relations
        others = self.normal.used[0] & self.lies.is_honest & ~np.isnan(readings)
        gaps = relations.static(np.nan_to_num(readings), others)
        spreads = np.maximum(relations.unexplained[STATIC], self.normal.least_change / 3)
        for at in self.lies.liars:
            reading = float(readings[at])
            if self.lies.has_recovered(at, reading, gaps[at], spreads[at], self._persistence):
                self.lies.release(at)
                self.leaps.follow(at, reading)
                self.repeats.run[at] = 0
                self.recovered.append(at)

    def _settle_leaps(
        self, readings: Doubles, believed: Flags, leaping: Flags, is_event: IsEvent
    ) -> Flags:
        """A leap that lasts is a lie or an event. Returns the inputs to believe."""
        lasting = self.leaps.lasted > GLITCH_FRAMES
        if lasting.any() and self._warm_up.is_over:
            used = believed & self.normal.is_judged
            gaps = isolation.gaps_if_alone(self.normal, np.nan_to_num(readings), used, leaping)
            least = isolation.LEAST_GAP * self.normal.relations.unexplained[STATIC]
            for at in np.flatnonzero(lasting & self._can_lie()).tolist():
                if gaps is not None and abs(gaps[at]) > least[at]:
                    is_unit = isolation.looks_like_another_unit(readings[at], self.leaps.last[at])
                    self._accuse(is_event, at, readings[at], gaps[at], UNIT if is_unit else None)
        for at in np.flatnonzero(lasting & self.lies.is_honest).tolist():
            self.leaps.admit(at, readings[at])
        return np.asarray(believed & self.lies.is_honest & (lasting | ~leaping))

    def _look_for_drift(self, readings: Doubles, believed: Flags, is_event: IsEvent) -> None:
        self._recent.append(np.where(believed, readings, np.nan))
        if len(self._recent) < DRIFT_FRAMES:
            return
        mean, self._recent = np.mean(self._recent, 0), []
        used = ~np.isnan(mean) & self.normal.is_judged
        mean = np.nan_to_num(mean)
        at = isolation.leading_input(self.normal, mean, used)
        if at is None or not self._can_lie()[at]:
            return
        gaps = isolation.gaps_if_alone(self.normal, mean, used, np.arange(self.size) == at)
        is_shifted = self.normal.departures.ratios[:, STATIC, at].max() > 1
        if gaps is None or not is_shifted:
            return
        if abs(gaps[at]) <= self.normal.static_limits[0, at]:  # too small to be sure, so far
            self._distrust_recent()
        else:
            self._accuse(is_event, at, readings[at], gaps[at])

    def _can_lie(self) -> Flags:
        """Not a switch, and not an input that has hardly moved so far."""
        relations = self.normal.relations
        has_levels = relations.high - relations.low > 1.5 * self.repeats.resolution
        is_lively = self.repeats.changes >= LIVELY_CHANGES
        return np.asarray(self.normal.is_judged & has_levels & is_lively)

    def _accuse(
        self, is_event: IsEvent, at: int, reading: float, gap: float, how: int | None = None
    ) -> None:
        self.lies.declare(at, how or (HIGH if gap > 0 else LOW), gap, reading)
        if is_event(self, at):
            return self.believe(at)
        self._distrust_recent()
        if not self.leaps.lasted[at]:  # the filter has followed it so far
            self.stand_ins.start_from(at, reading - gap)
        self.normal.departures.clear()  # its lie has made the others seem wrong

    def _distrust_recent(self) -> None:
        self._batch.may_be_normal = False
        self._waiting.clear()

    def _learn(self, batch: Batch, is_open: bool, is_event: IsEvent) -> None:
        if (is_first := self.leaps.reach == 0).any():
            batch.tame(is_first)
            self.stand_ins.row[1:, is_first] = batch.rows[-1][1:, is_first]
        believed, batch.uncertainty = batch.believed, self.stand_ins.take_uncertainty()
        rows = batch.rows.reshape(batch.size, -1)
        self.stand_ins.learn(rows, believed, batch.uncertainty, batch.is_known)
        relations = self.normal.relations
        self.repeats.note(batch.readings, believed, relations.high - relations.low)
        is_stuck = self.repeats.stuck() & self._can_stick & self.lies.is_honest
        for at in np.flatnonzero(is_stuck).tolist():
            value = self.repeats.value[at]
            self._accuse(is_event, at, value, self.normal.residuals[STATIC, at], STUCK)
        # Normal is learned late, so that a fault's beginning and its lulls can still be left out.
        self._waiting += [batch] * batch.may_be_normal
        delay = DELAY * self._warm_up.is_over
        while self._waiting and sum(each.size for each in self._waiting[1:]) >= delay:
            earlier = self._waiting.pop(0)
            self.normal.learn(earlier, self.repeats.resolution, is_open)
            self._learn_leaps(earlier.believed, 1 - earlier.size / self._warm_up.memory / 4)
        self._lessons += 1
        is_due = self._lessons % 2 or self.normal.seen.max() < SETTLED_FRAMES
        if is_due or not batch.is_believed.all():
            self.stand_ins.refit()
        if is_due or batch.is_surprising:
            self._refit()

    def _learn_leaps(self, believed: Doubles, kept: float) -> None:
        centre = self.stand_ins.moments.mean[: self.size]
        centre = np.where(
            self.stand_ins.moments.weight[: self.size] > 0, centre, np.fmax.reduce(believed)
        )
        least = np.maximum(self.normal.relations.deviation, self.normal.least_change)
        self.leaps.learn(believed, centre, least, kept)

    def _refit(self) -> None:
        self.normal.refit(self.repeats.resolution)
        self._persistence = self.normal.limits.persistence()
