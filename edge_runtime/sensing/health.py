"""One word on each sensor's health, for the status."""

from typing import Any

from edge_runtime.sensing.sensor import Sensor

LATE_AFTER = 1.5  # times the longest healthy gap
HEALTHY = ("ok", "late")  # those whose readings are believed


def health(sensor: Sensor, now: float, lie: str | None = None) -> str:
    """`lie` says how the sensor model finds it to lie."""
    if sensor.offline:
        return "offline"
    if sensor.fresh(now) is None:
        if sensor.rejected_last:
            return "rejected"
        if sensor.value is None:
            return sensor.absence
        return "stale" if now - sensor.measured_at > sensor.max_age else "unconfirmed"
    if lie:
        return "stuck" if lie == "stuck" else "lying"
    longest = sensor.cadence.longest
    is_late = longest and now - sensor.measured_at > LATE_AFTER * longest
    if sensor.rejected_last and (is_late or not longest):  # it speaks, so it is not just late
        return "rejected"
    return "late" if is_late and not sensor.config.on_change else "ok"


def describe_sensor(sensor: Sensor, now: float, lie: str | None = None) -> dict[str, Any]:
    value: object = sensor.value
    if sensor.config.map and isinstance(value, int | float):
        value = sensor.config.categories[int(value)]
    return {
        "health": health(sensor, now, lie),
        "value": value,
        "age": round(now - sensor.measured_at, 2) if sensor.received else None,
        "max_age": round(sensor.max_age, 2) if sensor.max_age < float("inf") else None,
        "received": sensor.received,
        "rejected": sensor.rejected,
        "rejection": _rejection(sensor),
    }


def _rejection(sensor: Sensor) -> str | None:
    """Words from a sensor that has sent numbers are errors, and no `map` would help."""
    if sensor.rejection and sensor.received:
        return sensor.rejection.removesuffix("; list words in the sensor's `map`")
    return sensor.rejection
