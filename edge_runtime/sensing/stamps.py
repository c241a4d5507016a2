"""The time at which a device says it measured.

A time that cannot be trusted only puts the device's readings in order. The value then counts from
its arrival, and a retained one keeps its unknown age. A wrong guess at a zone would make old values
look fresh.
"""

import math
from datetime import UTC, datetime

from edge_runtime.config.records import Clock, Gap, Outcome, Reading, Stamped
from edge_runtime.sensing.values import Json

# Earlier times come from an unset clock (1970, 2000) or count from boot.
EARLIEST = 1.1e9  # November 2004
LATEST = 4.1e9  # 2099


def device_time(value: Json) -> float | None:
    """Unix seconds, from an epoch in s, ms, µs or ns, or from ISO 8601 with a zone."""
    time, clock = _read_clock(value)
    return time if clock is Clock.UNIX else None


def stamp(outcome: Outcome, written: Json) -> Reading:
    time, clock = _read_clock(written)
    return outcome if clock is None or outcome is Gap.NO_UPDATE else Stamped(outcome, time, clock)


def _read_clock(value: Json) -> tuple[float, Clock | None]:
    if type(value) is str:
        try:
            if not value.replace(".", "", 1).isdigit():
                moment = datetime.fromisoformat(value)
                seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
                is_dated = moment.tzinfo and EARLIEST <= seconds <= LATEST
                return seconds, Clock.UNIX if is_dated else Clock.OWN
            value = float(value)
        except ValueError:
            return 0.0, None
    if type(value) is int or type(value) is float:
        for per_second in (1.0, 1e3, 1e6, 1e9):
            if EARLIEST <= value / per_second <= LATEST:
                return value / per_second, Clock.UNIX
        if math.isfinite(value):
            return value, Clock.OWN
    return 0.0, None
