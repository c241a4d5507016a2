"""A sensor that tells what it is given. `check` puts these behind the gateway's own router."""

from collections import Counter

from edge_runtime.config.durations import format_duration
from edge_runtime.config.records import Gap, Reading, Rejected, Stamped
from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.device_profiles import how_to_retain
from edge_runtime.sensing.sensor import CLOCK_SKEW, Sensor
from edge_runtime.sensing.wording import describe


class Probe(Sensor):
    def __init__(self, config: SensorConfig, *, held: bool = False) -> None:
        super().__init__(config, held=held)
        self._was_retained = False
        self.outcomes: Counter[str] = Counter()
        self.latest: str | None = None
        self._warnings: dict[str, str] = {}

    def take(self, reading: Reading, now: float, wall: float, retained: bool = False) -> None:
        super().take(reading, now, wall, retained)
        if isinstance(reading, Gap):
            self.outcomes[reading.value] += 1
        elif isinstance(reading, Rejected):
            self.outcomes["rejected"] += 1
        else:
            self.outcomes["values"] += 1
            self._was_retained |= retained
            self._check_time(reading, wall)
        if reading is not Gap.NO_UPDATE:
            self.latest = describe(reading, self.config) + " (retained)" * retained

    def state(self, now: float) -> str:
        if self.offline:
            return "offline"
        if self.latest is None:
            return "silent"
        if self.value is None:
            return "rejected" if self.absence == "waiting" and self.rejected else self.absence
        if self.unconfirmed:
            return "unconfirmed"
        return "stale" if self.fresh(now) is None else "ok"

    def notes(self, now: float) -> list[str]:
        notes = list(self._warnings.values())
        if self.rejection and self.rejection not in (self.latest or ""):
            notes.append(f"{self.rejected} rejected, the last because {self.rejection}")
        state = self.state(now)
        if state == "silent" and (others := self.outcomes[Gap.NO_UPDATE.value]):
            notes.append(f"its topic had {others} messages, none with this field and match")
        elif state == "retained":
            notes.append(
                "a retained value has no known age, so it is not used; if the device only "
                "reports changes, set on_change = true"
            )
        elif state == "stale":
            notes.append(f"older than its max_age, {format_duration(self.max_age)}")
        elif state == "offline":
            notes.append(f"{min(self.offline)} says that the device is offline")
        if self.is_held and not self._was_retained:
            notes.append(
                "its state is not retained, so after a restart or a lost connection it is unknown "
                f"until the device next reports. To retain it: {how_to_retain(self.config)}"
            )
        return notes

    def _check_time(self, reading: Reading, wall: float) -> None:
        if isinstance(reading, Stamped):
            if reading.time > wall + CLOCK_SKEW:
                ahead = format_duration(reading.time - wall)
                self._warnings["time"] = f"its clock is {ahead} ahead, so time_field is ignored"
        elif self.config.time_field:
            self._warnings["time"] = "time_field is absent, zoneless or unset, so it is ignored"
