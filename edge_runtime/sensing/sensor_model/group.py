"""Inputs that are modelled together: what happens to each frame, and to each batch of them."""

import math
from operator import attrgetter
from typing import Any

import numpy as np

from edge_runtime.config.records import Estimate
from edge_runtime.sensing.sensor_model.batch import FEWEST_FRAMES, MOST_FRAMES, Batch
from edge_runtime.sensing.sensor_model.departures import NOISE, STATIC
from edge_runtime.sensing.sensor_model.isolation import causes
from edge_runtime.sensing.sensor_model.lie_detector import Labelled, LieDetector
from edge_runtime.sensing.sensor_model.lies import STUCK, UNIT
from edge_runtime.sensing.sensor_model.limits import PEAK_MEMORY
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.normal import Normal
from edge_runtime.sensing.sensor_model.repeats import NOISE_FLOOR
from edge_runtime.sensing.sensor_model.stand_ins import StandIns
from edge_runtime.sensing.sensor_model.warm_up import WarmUp

DELAY = 32  # frames by which normal is learned late, to leave out a fault's beginning and its lulls
NINETY_PERCENT = 1.645  # standard deviations
FEWEST_READINGS = 30  # from which a range can be honest
SETTLED_FRAMES = 1000  # from here on, one batch changes so little that every other is refitted


class Group:
    """It has the model's inputs at `places`, and counts them from 0."""

    def __init__(
        self, places: slice, can_stick: Flags, warm_up: WarmUp, sensitivity: float
    ) -> None:
        self.places, self.start, self.size = places, places.start, places.stop - places.start
        self.stand_ins, self.normal = StandIns(self.size), Normal(self.size, warm_up, sensitivity)
        self.detector = detector = LieDetector(
            self.normal, self.stand_ins, can_stick[places], places
        )
        self.leaps, self.repeats, self.lies = detector.leaps, detector.repeats, detector.lies
        self._batch, self._waiting = Batch(FEWEST_FRAMES, self.size), list[Batch]()
        self._readings: Doubles = np.full(self.size, np.nan)
        self._batches, self._was_alarm = 0, False

    def arrays(self, with_present: bool = False) -> dict[str, Any]:
        """Those that each part has `LEARNED`, and perhaps those of the `PRESENT`. Not copies.

        The last axis of each runs through the inputs once or more, as both of a scatter's do.
        """
        parts = {
            name: getattr(self, name)
            for name in ("stand_ins", "normal", "leaps", "repeats", "lies")
        }
        parts |= {
            name: getattr(self.normal, name) for name in ("relations", "limits", "departures")
        }
        return {
            f"{title}.{name}": attrgetter(name)(part)
            for title, part in parts.items()
            for name in (*part.LEARNED, *part.PRESENT * with_present)
        }

    def step(self, all_readings: Doubles, all_present: Flags, labelled: Labelled) -> float:
        """Take a frame. Returns its score, without any liar's."""
        self._readings = readings = all_readings[self.places]
        present = all_present[self.places]
        believed = self.detector.screen(readings, present, labelled)
        while self.detector.repaired:
            self._forget(self.detector.repaired.pop())
            self.normal.departures.clear()
        score = self.normal.judge(readings, present, believed)
        self.stand_ins.step(readings, believed)
        self.detector.look_for_drift(readings, believed, labelled)
        batch, at = self._batch, self._batch.count
        if not at:
            batch.is_known = ~self.stand_ins.is_new
        batch.readings[at], batch.is_believed[at] = readings, believed
        batch.rows[at] = self.stand_ins.row
        self.normal.note(batch, at)
        batch.is_surprising |= score > 1
        batch.count += 1
        return score

    def learn(self, is_alarm: bool, is_open: bool, labelled: Labelled) -> None:
        """After each `step`. Nothing of an alarm or a lie, or just before one, becomes normal."""
        batch = self._batch
        if is_alarm > self._was_alarm:  # small batches again: a device may only have begun to round
            batch.close_early()
            self._batches = 0
        self._was_alarm = is_alarm
        if is_full := batch.count == batch.size:
            self._learn_recent(batch, labelled)
        if is_alarm or self.detector.has_doubts:
            self.detector.has_doubts = batch.may_be_normal = False
            self._waiting.clear()
        if is_full:
            self._learn_normal(batch, is_open)
            self._batch = Batch(min(MOST_FRAMES, FEWEST_FRAMES + 2 * self._batches), self.size)

    def skip(self, frames: int) -> None:
        """So many frames had no reading, or were never made."""
        self._readings = np.full(self.size, np.nan)
        self.stand_ins.skip(frames)
        self.normal.skip()
        self.leaps.skip(self.normal.relations.mean[: self.size])

    def furthest(self) -> float:
        return self.normal.furthest(~np.isnan(self._readings))

    def departing(self) -> list[int]:
        """Those with a reading in this frame."""
        found: list[int] = np.flatnonzero(
            self.normal.departures.is_departing & self.normal.used[0]
        ).tolist()
        return found

    def describe_departures(self) -> dict[int, tuple[str, Estimate]]:
        """How each cause departs, and what normal running and the others imply of it."""
        normal, described = self.normal, {}
        for at in causes(normal, self._readings, found) if (found := self.departing()) else ():
            signal, smoothed = normal.departures.largest(at)
            how = "erratic" if signal == NOISE else "high" if smoothed > 0 else "low"
            gap = float(normal.residuals[signal % NOISE, at])
            if signal != NOISE and gap / smoothed < 1:  # this one frame may be on the other side
                gap = smoothed
            reach = NINETY_PERCENT * float(normal.relations.unexplained[signal % NOISE, at])
            described[at] = how, self._estimate(at, float(self._readings[at]) - gap, reach)
        return described

    def estimates(self) -> dict[int, Estimate]:
        """For the inputs that are missing or lying."""
        wanted = np.isnan(self._readings) | ~self.lies.is_honest
        if not wanted.any():
            return {}
        wanted &= self.stand_ins.moments.weight[: self.size] >= FEWEST_READINGS
        values = self.stand_ins.row[0].tolist()
        reach = (
            NINETY_PERCENT * self.stand_ins.deviations() + self.repeats.resolution / 2
        ).tolist()
        return {
            at: self._estimate(at, values[at], reach[at]) for at in np.flatnonzero(wanted).tolist()
        }

    def fills(self) -> Doubles:
        is_known = self.stand_ins.moments.weight[: self.size] >= FEWEST_READINGS
        return np.array(
            [np.where(is_known, self.stand_ins.row[0], np.nan), self.stand_ins.shares_known()]
        )

    def accept_level(self, at: int) -> None:
        """A liar's readings are right, so what was known of that input no longer holds."""
        is_stuck = self.lies.how[at] == STUCK
        self.detector.believe(at)
        if not is_stuck:
            self._forget(at)

    def accept_frames(self, batch: Batch, is_present: bool) -> None:
        believed = batch.believed
        low, high = np.fmin.reduce(believed), np.fmax.reduce(believed)
        for at in self.lies.liars:
            margin = self.normal.relations.unexplained[STATIC, at]
            if is_present or low[at] - margin <= self.lies.reading[at] <= high[at] + margin:
                self.accept_level(at) if self.lies.how[at] == UNIT else self.detector.believe(at)
        batch.is_known &= self.normal.seen > 0
        self.normal.accept(batch, self.repeats.resolution)
        self._learn_leaps(believed, 1.0)
        self.detector.lookback.start_over()

    def resume(self) -> None:
        """After arrays were put back."""
        self.lies.resume()
        self.stand_ins.resume()
        self.normal.refit(self.repeats.resolution)

    def _forget(self, at: int) -> None:
        for part in (self.stand_ins, self.normal, self.leaps, self.repeats):
            part.forget(at)
        self.detector.lookback.start_over()
        self._batch, self._waiting = Batch(FEWEST_FRAMES, self.size), []
        self.resume()

    def _estimate(self, at: int, value: float, reach: float) -> Estimate:
        """What comes down to 0 and never below, as a flow or a light, is taken to end there."""
        low, high = float(self.stand_ins.low[at]), float(self.stand_ins.high[at])
        least = 0.0 if 0 <= low <= NOISE_FLOOR * high else -math.inf
        most = 1.0 if (low, high, self.repeats.resolution[at]) == (0, 1, 1) else math.inf
        return Estimate(
            *(min(max(end, least), most) for end in (value, value - reach, value + reach))
        )

    def _learn_recent(self, batch: Batch, labelled: Labelled) -> None:
        if (is_first := self.leaps.reach == 0).any():
            batch.tame(is_first)
            self.stand_ins.row[1:, is_first] = batch.rows[-1][1:, is_first]
        believed, batch.uncertainty = batch.believed, self.stand_ins.take_uncertainty()
        rows = batch.rows.reshape(batch.size, -1)
        self.stand_ins.learn(rows, believed, batch.uncertainty, batch.is_known)
        self.detector.look_for_stuck(batch.readings, believed, labelled)
        if (at := self.detector.find_runaway(believed, labelled)) is not None:
            self.detector.lookback.go_back(self.arrays())
            self.resume()
            self.detector.accuse_runaway(at, believed, labelled)

    def _learn_normal(self, batch: Batch, is_open: bool) -> None:
        warm_up = self.normal.warm_up
        self._waiting += [batch] * batch.may_be_normal
        delay = DELAY * warm_up.is_over
        while self._waiting and sum(each.size for each in self._waiting[1:]) >= delay:
            earlier = self._waiting.pop(0)
            self.normal.learn(earlier, self.repeats.resolution, is_open)
            self._learn_leaps(earlier.believed, 1 - earlier.size / warm_up.memory / PEAK_MEMORY)
            if warm_up.is_over:
                self.detector.lookback.count(earlier.size, warm_up.memory, self.arrays)
        self._batches += 1
        is_due = self._batches % 2 or self.normal.seen.max() < SETTLED_FRAMES
        if is_due or not batch.is_believed.all():
            self.stand_ins.refit()
        if is_due or batch.is_surprising:
            self.normal.refit(self.repeats.resolution)

    def _learn_leaps(self, believed: Doubles, kept: float) -> None:
        moments, n = self.stand_ins.moments, self.size
        centre = np.where(moments.weight[:n] > 0, moments.mean[:n], np.fmax.reduce(believed))
        least = np.maximum(self.normal.relations.deviation, self.normal.least_change)
        self.leaps.learn(believed, centre, least, kept)
