"""Finding the inputs that lie: those that stick, leap or drift while the others agree."""

from collections.abc import Callable
from operator import attrgetter

import numpy as np

from edge_runtime.config.records import LabelledGroups
from edge_runtime.sensing.sensor_model import isolation
from edge_runtime.sensing.sensor_model.departures import RELEASE, STATIC
from edge_runtime.sensing.sensor_model.leaps import GLITCH_FRAMES, Leaps
from edge_runtime.sensing.sensor_model.lies import HIGH, LOW, STUCK, UNIT, Lies
from edge_runtime.sensing.sensor_model.lookback import Lookback
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.normal import Normal
from edge_runtime.sensing.sensor_model.repeats import LIVELY_CHANGES, Repeats
from edge_runtime.sensing.sensor_model.stand_ins import StandIns

DRIFT_FRAMES = 8  # for which an input must depart before it is blamed
LEAST_DRIFT = 0.5  # standard deviations: below that, even a wrong reading is of use
LEAST_GAP = 3.0  # times what the others leave unexplained, for a leap to be a lie

# A classifier's labelled frames: None if it has some, and nothing is known of them.
Labelled = Callable[[], LabelledGroups | None]


class LieDetector:
    """`places` are its inputs among all of the model's."""

    def __init__(
        self, normal: Normal, stand_ins: StandIns, can_stick: Flags, places: slice
    ) -> None:
        n = len(can_stick)
        self.leaps, self.repeats, self.lies = Leaps(n), Repeats(n), Lies(n)
        self.lookback = Lookback()
        # These three are for the caller to clear.
        self.repaired: list[int] = []  # they have ended a drift that was learned as normal
        self.recovered: list[int] = []
        self.has_doubts = False  # whether the recent frames may hold a lie
        self._normal, self._stand_ins = normal, stand_ins
        self._can_stick, self._places = can_stick, places
        self._departure: list[Doubles] = []  # its frames, while it is not explained

    def screen(self, readings: Doubles, present: Flags, labelled: Labelled) -> Flags:
        """The inputs to believe, before the frame is judged."""
        believed = present
        if self.lies.liars:
            self._hear_liars(readings)
            believed = present & self.lies.is_honest
        if (leaping := self.leaps.believe(readings, believed)) is None:
            return believed
        # A leap that lasts is a lie or an event.
        if (lasting := leaping & (self.leaps.lasted > GLITCH_FRAMES)).any():
            self._blame_leaps(readings, believed, leaping, labelled)
            for at in np.flatnonzero(lasting & self.lies.is_honest).tolist():
                self.leaps.admit(at, readings[at])
        return np.asarray(believed & self.lies.is_honest & (lasting | ~leaping))

    def look_for_drift(self, readings: Doubles, believed: Flags, labelled: Labelled) -> None:
        """After the frame has been judged."""
        normal = self._normal
        if not (normal.departures.any and normal.warm_up.is_over):
            self._departure = []
            return
        self._departure.append(np.where(believed, readings, np.nan))
        if len(self._departure) < DRIFT_FRAMES:
            return
        frames, self._departure = np.array(self._departure), []
        counts = np.count_nonzero(~np.isnan(frames), 0)
        used = (counts > GLITCH_FRAMES) & normal.is_judged
        mean = np.nansum(frames, 0) / np.maximum(counts, 1)
        at = isolation.leading_input(normal, mean, used)
        if (
            at is None
            or not self._can_lie()[at]
            or normal.departures.ratios[:, STATIC, at].max() < 1
        ):
            return
        gaps = isolation.gaps_if_alone(normal, mean, used, np.arange(len(used)) == at)
        least = max(normal.static_limits[0, at], LEAST_DRIFT * normal.relations.deviation[at])
        if gaps is not None and abs(gaps[at]) > least:
            self._accuse(at, mean[at], gaps[at], labelled)
        elif gaps is not None:  # too small to be sure of, so far
            self.has_doubts = True

    def look_for_stuck(self, readings: Doubles, believed: Doubles, labelled: Labelled) -> None:
        """After a batch of frames [b, n]."""
        relations = self._normal.relations
        self.repeats.note(readings, believed, relations.high - relations.low)
        is_stuck = self.repeats.stuck() & self._can_stick & self.lies.is_honest
        for at in np.flatnonzero(is_stuck).tolist():
            gap = self._normal.residuals[STATIC, at]
            self._accuse(at, self.repeats.value[at], gap, labelled, STUCK)

    def find_runaway(self, believed: Doubles, labelled: Labelled) -> int | None:
        """After a batch of frames [b, n]. A counter only ever rises, so it is none."""
        can_run = self._can_lie() & (self.repeats.falls >= LIVELY_CHANGES / 5)
        readings = _lasting(believed)
        if (found := self.lookback.runaway(readings, can_run, self._normal.age)) is None:
            return None
        at, end = found
        if (groups := labelled()) is None or (
            len(groups.centres)
            and isolation.labels_show_beyond(self._own(groups), at, end, readings[at])
        ):
            return None
        return at if self.lies.is_honest[at] else None

    def accuse_runaway(self, at: int, believed: Doubles, labelled: Labelled) -> None:
        """Once what was learned from its drift has been taken back."""
        readings = _lasting(believed)
        others = ~np.isnan(readings) & self._normal.is_judged & (np.arange(len(readings)) != at)
        gap = self._normal.relations.static(np.nan_to_num(readings), others)[at]
        self._accuse(at, readings[at], gap, labelled)

    def excuse(self, at: int, groups: LabelledGroups | None) -> bool:
        """Believe a liar if labelled frames show what it shows."""
        lies = self.lies
        if groups is None:  # any jump may be one of the classes
            is_event = lies.how[at] != STUCK
        elif not len(groups.centres):
            is_event = False
        else:
            own = self._own(groups)
            is_event = (
                isolation.labels_show_value(own, at, lies.reading[at])
                if lies.how[at] == STUCK
                else isolation.labels_show_gap(self._normal, own, at, lies.gap[at])
            )
        if is_event:
            self.believe(at)
        return bool(is_event)

    def believe(self, at: int) -> None:
        """What a liar reads is real, and may happen again."""
        if self.lies.how[at] == STUCK:
            self.repeats.accept(at)
        self.leaps.admit(at, self.lies.reading[at])
        self.lies.release(at)
        self.lookback.start_over()

    def _own(self, groups: LabelledGroups) -> LabelledGroups:
        return groups._replace(centres=groups.centres[:, self._places])

    def _hear_liars(self, readings: Doubles) -> None:
        normal = self._normal
        others = normal.is_usable & self.lies.is_honest & ~np.isnan(readings)
        gaps = normal.relations.static(np.nan_to_num(readings), others)
        limits = RELEASE * normal.static_limits[0]
        spreads = np.maximum(normal.relations.spreads(others), normal.least_change / 3)
        for at in self.lies.liars:
            reading = float(readings[at])
            if self.lies.has_recovered(
                at, reading, gaps[at], spreads[at], normal.persistence[at], limits[at]
            ):
                self.lies.release(at)
                self.leaps.follow(at, reading)
                self.repeats.run[at] = 0
                self.recovered.append(at)

    def _blame_leaps(
        self, readings: Doubles, believed: Flags, leaping: Flags, labelled: Labelled
    ) -> None:
        normal = self._normal
        used = believed & normal.is_judged & normal.warm_up.is_over
        if (
            gaps := isolation.gaps_if_alone(normal, np.nan_to_num(readings), used, leaping)
        ) is None:
            return
        is_far = np.abs(gaps) > LEAST_GAP * normal.relations.unexplained[STATIC]
        for at in np.flatnonzero(
            leaping & (self.leaps.lasted > GLITCH_FRAMES) & self._can_lie() & is_far
        ).tolist():
            if isolation.has_returned(normal, at, readings[at], self.leaps.last[at]):
                self.repaired.append(at)
                continue
            is_unit = isolation.looks_like_another_unit(readings[at], self.leaps.last[at])
            self._accuse(at, readings[at], gaps[at], labelled, UNIT if is_unit else None)

    def _can_lie(self) -> Flags:
        """Not a switch, and not an input that has hardly moved so far."""
        relations = self._normal.relations
        has_levels = relations.high - relations.low > 1.5 * self.repeats.resolution
        is_lively = self.repeats.changes >= LIVELY_CHANGES
        return np.asarray(self._normal.is_judged & has_levels & is_lively)

    def _accuse(
        self, at: int, reading: float, gap: float, labelled: Labelled, how: int | None = None
    ) -> None:
        self.lies.declare(at, how or (HIGH if gap > 0 else LOW), gap, reading)
        if self.excuse(at, labelled()):
            return
        self.has_doubts = True
        if not self.leaps.lasted[at]:  # the filter has followed it so far
            stand_ins = self._stand_ins
            self.lookback.go_back(
                {f"stand_ins.{name}": attrgetter(name)(stand_ins) for name in stand_ins.LEARNED}
            )
            stand_ins.refit()
            stand_ins.start_from(at, reading - gap)
        self._normal.departures.clear()  # its lie has made the others seem wrong


def _lasting(believed: Doubles) -> Doubles:
    """Each input's median over a batch [b, n], or NaN."""
    middles = np.count_nonzero(~np.isnan(believed), 0) // 2
    return np.asarray(np.sort(believed, 0)[middles, np.arange(len(middles))])
