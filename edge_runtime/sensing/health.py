"""One word on each sensor's health, for the status."""

from typing import Any

from edge_runtime.sensing.sensor import Sensor

LATE_AFTER = 1.5  # times the longest healthy gap
STUCK_AFTER = 60  # equal readings in a row, at the least...
STUCK_RATIO = 10  # ...and this many times the sensor's longest such run before
LIVELY_CHANGES = 50  # only a sensor that has been seen to move this often can be stuck
HEALTHY = ("ok", "late", "stuck")  # those whose readings reach the model


def health(sensor: Sensor, now: float) -> str:
    if sensor.offline:
        return "offline"
    if sensor.fresh(now) is None:
        if sensor.rejected_last:
            return "rejected"
        if sensor.value is None:
            return sensor.absence
        return "stale" if now - sensor.measured_at > sensor.max_age else "unconfirmed"
    if _is_stuck(sensor):
        return "stuck"
    longest = sensor.cadence.longest
    if longest and not sensor.config.on_change and now - sensor.measured_at > LATE_AFTER * longest:
        return "late"
    return "ok"


def describe_sensor(sensor: Sensor, now: float) -> dict[str, Any]:
    value: object = sensor.value
    if sensor.config.map and isinstance(value, int | float):
        value = sensor.config.categories[int(value)]
    return {
        "health": health(sensor, now),
        "value": value,
        "age": round(now - sensor.measured_at, 2) if sensor.received else None,
        "max_age": round(sensor.max_age, 2) if sensor.max_age < float("inf") else None,
        "received": sensor.received,
        "rejected": sensor.rejected,
        "rejection": sensor.rejection,
    }


def _is_stuck(sensor: Sensor) -> bool:
    """A lively number that has frozen mid-range. Dark, off and full scale are places of rest."""
    value = sensor.value
    if isinstance(value, tuple) or not value or sensor.config.map or sensor.config.on_change:
        return False
    return (
        sensor.changes >= LIVELY_CHANGES
        and sensor.repeats >= max(STUCK_AFTER, STUCK_RATIO * sensor.longest_repeats)
        and sensor.least < value < sensor.greatest
    )
