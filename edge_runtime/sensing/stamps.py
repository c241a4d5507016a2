"""The time at which a device says it measured.

A time that cannot be trusted is no time at all: the value then counts from its arrival, and a
retained one keeps its unknown age. A wrong guess at a zone would make old values look fresh.
"""

from datetime import datetime

from edge_runtime.sensing.values import Json

# Earlier times come from an unset clock (1970, 2000) or count from boot.
EARLIEST = 1.1e9  # November 2004
LATEST = 4.1e9  # 2099


def device_time(value: Json) -> float | None:
    """Unix seconds, from an epoch in s, ms, µs or ns, or from ISO 8601 with a zone."""
    if type(value) is str:
        try:
            if not value.replace(".", "", 1).isdigit():
                moment = datetime.fromisoformat(value)
                seconds = moment.timestamp() if moment.tzinfo else 0.0
                return seconds if EARLIEST <= seconds <= LATEST else None
            value = float(value)
        except ValueError:
            return None
    if type(value) is int or type(value) is float:
        for per_second in (1.0, 1e3, 1e6, 1e9):
            if EARLIEST <= value / per_second <= LATEST:
                return value / per_second
    return None
