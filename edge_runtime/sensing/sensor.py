"""One sensor's latest reading, and whether it may still be used.

`now` is a clock that never jumps, and all ages use it. `wall` only dates a device's own timestamp.
"""

import copy
import math
from collections.abc import Iterable

from edge_runtime.config.records import Clock, Gap, Reading, Rejected, Stamped, Value
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.cadence import Cadence

CLOCK_SKEW = 5.0  # a device's clock may differ this much from ours without ageing its readings
RHYTHM_KEPT = 0.98  # of its longest recent wait, at each reading
# A clock that cannot be checked may have been set back. A reading is taken to be late only if it
# comes this soon after the newer one, and is dated less than a day before it.
LATEST_ARRIVAL, LONGEST_STEP_BACK = 300.0, 86_400.0
_PLAIN = (float, tuple, int)
_UNIX, _SENDING = Clock.UNIX, Clock.SENDING  # an enum's members are slow to look up


class Sensor:
    """A held value is one that stands because the device has not said otherwise.

    That is worth something only while we would have heard it. After a gap it must be confirmed.
    """

    def __init__(self, config: SensorConfig, *, held: bool = False) -> None:
        self.config = config
        self.is_held = held or config.on_change
        self.unconfirmed = False  # a change may have been missed
        self.paused = False  # a change may still be on its way
        self.cadence = Cadence()
        self.value: Value | None = None
        self.absence = "waiting"  # why `value` is None
        self.measured_at = -math.inf
        self.low, self.high = math.inf, -math.inf  # of the numbers since the last frame
        self.pulses: set[float] = set()  # the categories since the last frame
        self.received = 0
        self.rejected = 0
        self.rejection: str | None = None
        self.overheard: tuple[bytes, ...] = ()  # its topic's last messages, until one is for it
        self.offline: set[str] = set()  # the availability topics that say so
        self._received_when_rejected = -1
        self._unheard_frames = 0
        self._usually_unheard: float | None = None
        self._gap_counts = False
        self._stamp = -math.inf  # the newest, by the device's clock...
        self._stamp_lasts_until = -math.inf  # ...and for how long it keeps older readings out
        self._is_category = bool(config.map)
        self._fixed_max_age = config.max_age or (math.inf if config.on_change else None)

    @property
    def max_age(self) -> float:
        return self._fixed_max_age or self.cadence.max_age

    @property
    def rejected_last(self) -> bool:
        return self._received_when_rejected == self.received

    def fresh(self, now: float) -> Value | None:
        if self.offline or self.unconfirmed or self.paused or now - self.measured_at > self.max_age:
            return None
        return self.value

    def end_frame(self) -> bool:
        """What it has said is used up. True if its next reading is later than they usually are."""
        has_spoken, self.low, self.high = self.low <= self.high, math.inf, -math.inf
        self.pulses.clear()
        unheard, usual = self._unheard_frames, self._usually_unheard
        if not has_spoken:
            self._unheard_frames += 1
            return usual is not None and unheard > usual + 0.5 and not self.is_held
        if self.received > 1:  # one outage must not pass for its rhythm
            grown = unheard if usual is None else min(unheard, 2 * usual + 1)
            self._usually_unheard = max(grown, (usual or 0) * RHYTHM_KEPT)
        self._unheard_frames = 0
        return False

    def take(self, reading: Reading, now: float, wall: float, retained: bool = False) -> None:
        if isinstance(reading, _PLAIN) and not retained:
            self._accept(reading, now)
        elif isinstance(reading, Stamped):
            self._take_stamped(reading, now, wall, retained)
        elif isinstance(reading, Rejected):
            self.note_rejection(reading.reason)
            if self.config.on_change:  # it changed to something, so the held value is wrong
                self._lose("rejected")
        elif isinstance(reading, Gap):
            if reading is Gap.MISSING and not (retained and self.value is not None):
                self._lose("missing")
        elif self.config.on_change:
            self._accept(reading, now, proves_online=False)
        elif self.unconfirmed:  # it was sent no earlier than the value that it confirms or replaces
            self._accept(reading, self.measured_at, proves_online=False)
        elif self.value is None:
            self.absence = "retained"  # of unknown age: not passed off as fresh

    def note_rejection(self, reason: str) -> None:
        self.rejected += 1
        self.rejection = reason
        self._received_when_rejected = self.received

    def set_online(self, topic: str, online: bool) -> None:
        if not online:
            self.offline.add(topic)
            self.interrupt()
        elif topic in self.offline:  # and it has sent nothing since, or that would be cleared
            self.offline.remove(topic)
            self.doubt()

    def doubt(self) -> None:
        """Messages from the device may have been lost."""
        self.unconfirmed = self.is_held and self.value is not None
        if self.unconfirmed:  # which is now why it is absent, and not an earlier rejection
            self._received_when_rejected = -1
        if self._stamp_lasts_until < math.inf:  # it may have restarted, and its clock with it
            self._stamp_lasts_until = -math.inf
        self.interrupt()

    def pause(self, paused: bool) -> None:
        """Whether messages from the device are being held up."""
        self.paused = paused and self.is_held
        self.interrupt()

    def interrupt(self) -> None:
        """The present gap is an outage, ours or the device's, and not the sensor's rhythm."""
        self._gap_counts = False

    def continue_from(self, others: Iterable["Sensor"]) -> None:
        """After a change of config, go on from the sensor that read the same messages alike."""
        rules = self._reading_rules()
        for other in others:
            if other.config.sources == self.config.sources and other._reading_rules() == rules:
                own = {"config": self.config, "_fixed_max_age": self._fixed_max_age}
                vars(self).update(copy.deepcopy(vars(other) | {"config": None}), **own)
                return

    def _reading_rules(self) -> tuple[object, ...]:
        config = self.config
        values = config.format, config.split, config.missing_values, config.range, config.time_field
        return values, config.availability, config.on_change, self.is_held

    def _take_stamped(self, reading: Stamped, now: float, wall: float, retained: bool) -> None:
        outcome, time, clock = reading.value, reading.time, reading.clock
        if clock is _SENDING:
            age, is_dated = -time, not retained
            if is_dated and now - age < self.measured_at:
                return
        else:
            age = wall - time
            is_dated = clock is _UNIX and age >= -CLOCK_SKEW  # or one of the two clocks is wrong
            if time < self._stamp and self._is_overtaken(time, is_dated, now, wall):
                return
            self._stamp = time
            self._stamp_lasts_until = (
                math.inf if is_dated else now + min(self.max_age, LATEST_ARRIVAL)
            )
            if age < 0 or (age <= CLOCK_SKEW and not retained):
                age = 0
        if is_dated and isinstance(outcome, _PLAIN):
            self._accept(outcome, now - age, proves_online=not retained)
        else:
            Sensor.take(self, outcome, now, wall, retained)  # a subclass has seen it already

    def _is_overtaken(self, time: float, is_dated: bool, now: float, wall: float) -> bool:
        """Whether an earlier time means a late reading, and not a clock that was set back."""
        if self._stamp_lasts_until == math.inf:
            return is_dated and self._stamp <= wall + CLOCK_SKEW
        return now <= self._stamp_lasts_until and self._stamp - time < LONGEST_STEP_BACK

    def _accept(self, value: Value, measured_at: float, proves_online: bool = True) -> None:
        gap = measured_at - self.measured_at
        if gap >= self.cadence.ignore_below and self._gap_counts:
            self.cadence.note(gap)
        self._gap_counts = True
        self.measured_at = measured_at
        self.received += 1
        self.unconfirmed = False
        if proves_online and self.offline:
            self.offline.clear()
        self.value = value
        if isinstance(value, tuple):
            return
        if self._is_category:
            self.pulses.add(value)
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value

    def _lose(self, absence: str) -> None:
        self.value, self.absence, self.unconfirmed = None, absence, False
        self.interrupt()
