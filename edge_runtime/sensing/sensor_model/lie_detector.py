"""Finding the inputs that lie: those that stick, leap or drift while the others agree."""

from collections.abc import Callable

import numpy as np

from edge_runtime.config.records import LabelledGroups
from edge_runtime.sensing.sensor_model import isolation
from edge_runtime.sensing.sensor_model.departures import STATIC
from edge_runtime.sensing.sensor_model.leaps import GLITCH_FRAMES, Leaps
from edge_runtime.sensing.sensor_model.lies import HIGH, LOW, STUCK, UNIT, Lies
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.normal import Normal
from edge_runtime.sensing.sensor_model.repeats import LIVELY_CHANGES, Repeats
from edge_runtime.sensing.sensor_model.stand_ins import StandIns

DRIFT_FRAMES = 8  # for which an input must depart before it is blamed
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
        # Both are for the caller to clear.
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
        if (lasting := self.leaps.lasted > GLITCH_FRAMES).any():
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
        mean, self._departure = np.mean(self._departure, 0), []
        used, mean = ~np.isnan(mean) & normal.is_judged, np.nan_to_num(mean)
        at = isolation.leading_input(normal, mean, used)
        if (
            at is None
            or not self._can_lie()[at]
            or normal.departures.ratios[:, STATIC, at].max() < 1
        ):
            return
        gaps = isolation.gaps_if_alone(normal, mean, used, np.arange(len(used)) == at)
        if gaps is not None and abs(gaps[at]) > normal.static_limits[0, at]:
            self._accuse(at, readings[at], gaps[at], labelled)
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

    def excuse(self, at: int, groups: LabelledGroups | None) -> bool:
        """Believe a liar if labelled frames show what it shows."""
        lies = self.lies
        if groups is None:  # any jump may be one of the classes
            is_event = lies.how[at] != STUCK
        elif not len(groups.centres):
            is_event = False
        else:
            own = groups._replace(centres=groups.centres[:, self._places])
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

    def _hear_liars(self, readings: Doubles) -> None:
        normal = self._normal
        others = normal.used[0] & self.lies.is_honest & ~np.isnan(readings)
        gaps = normal.relations.static(np.nan_to_num(readings), others)
        spreads = np.maximum(normal.relations.unexplained[STATIC], normal.least_change / 3)
        for at in self.lies.liars:
            reading = float(readings[at])
            if self.lies.has_recovered(at, reading, gaps[at], spreads[at], normal.persistence):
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
            (self.leaps.lasted > GLITCH_FRAMES) & self._can_lie() & is_far
        ).tolist():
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
            self._stand_ins.start_from(at, reading - gap)
        self._normal.departures.clear()  # its lie has made the others seem wrong
