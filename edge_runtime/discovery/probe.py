"""A sensor that tells what it is given. `check` puts these behind the gateway's own router."""

from collections import Counter

from edge_runtime.config.durations import format_duration
from edge_runtime.config.records import Clock, Gap, Reading, Rejected, Stamped
from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.device_profiles import how_to_retain, keep_alive_advice, victron_portal
from edge_runtime.sensing.sensor import CLOCK_SKEW, Sensor
from edge_runtime.sensing.wording import describe


class Probe(Sensor):
    def __init__(self, config: SensorConfig, *, held: bool = False) -> None:
        super().__init__(config, held=held)
        self.asks_for_births = config.rebirth  # or another sensor of its Sparkplug node does
        self._was_retained = False
        self.outcomes: Counter[str] = Counter()
        self.latest: str | None = None
        self._warnings: dict[str, str] = {}

    def take(self, reading: Reading, now: float, wall: float, retained: bool = False) -> None:
        super().take(reading, now, wall, retained)
        outcome = reading.value if isinstance(reading, Stamped) else reading
        if isinstance(outcome, Gap):
            self.outcomes[outcome.value] += 1
        elif not isinstance(outcome, Rejected):
            self.outcomes["values"] += 1
            self._was_retained |= retained
            self._check_time(reading, wall)
        if reading is not Gap.NO_UPDATE:
            self.latest = describe(reading, self.config) + " (retained)" * retained

    def note_rejection(self, reason: str) -> None:
        super().note_rejection(reason)
        self.outcomes["rejected"] += 1
        if self.value is None:  # else that still stands, and a note gives the reason
            self.latest = describe(Rejected(reason), self.config)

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
        portal = victron_portal(self.config.topic)
        if portal and state in ("silent", "retained", "stale"):
            notes.append(f"it needs a keep-alive: {keep_alive_advice(portal)}")
        elif portal:
            notes.append(
                f"its value will freeze if the keep-alive stops: {keep_alive_advice(portal)}"
            )
        if self.config.format == "sparkplug":
            notes += self._sparkplug_notes(state)
        elif self.is_held and not self._was_retained and not portal:
            notes.append(
                "its state is not retained, so after a restart or a lost connection it is unknown "
                f"until the device next reports. To retain it: {how_to_retain(self.config)}"
            )
        return notes

    def _sparkplug_notes(self, state: str) -> list[str]:
        notes = []
        if state == "silent" and self.asks_for_births:
            notes.append("no birth came: is the node up, and may this login write its NCMD topic?")
        elif state == "silent":
            notes.append("no birth came, and after its birth a metric is sent only when it changes")
        elif state == "unconfirmed":
            notes.append("messages were lost, or its node was born again without this device")
        if not self.asks_for_births and state != "rejected":
            notes.append(
                "after a restart or a lost connection it is unknown until the node's next birth. "
                "`rebirth = true`, on any sensor of the node, asks for one"
            )
        return notes

    def _check_time(self, reading: Reading, wall: float) -> None:
        if isinstance(reading, Stamped) and reading.clock is not Clock.OWN:
            if reading.time > wall + CLOCK_SKEW:
                ahead = format_duration(reading.time - wall)
                self._warnings["time"] = f"its clock is {ahead} ahead, so time_field gives no age"
        elif self.config.time_field and (self.config.format != "senml" or type(reading) is Stamped):
            self._warnings["time"] = "time_field is absent, zoneless or unset, so it gives no age"
