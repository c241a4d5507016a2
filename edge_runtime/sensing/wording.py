"""Readings, and text that came from devices, as shown to people."""

from datetime import UTC, datetime

from edge_runtime.config.durations import format_duration
from edge_runtime.config.records import Clock, Gap, Reading, Rejected, Stamped
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.values import word_of


def describe(reading: Reading, sensor: SensorConfig) -> str:
    if isinstance(reading, Gap):
        return reading.value
    if isinstance(reading, Rejected):
        return f"rejected: {reading.reason}"
    if isinstance(reading, Stamped):
        text = describe(reading.value, sensor)
        if reading.clock is Clock.OWN or isinstance(reading.value, Gap | Rejected):
            return text
        if reading.clock is Clock.SENDING:
            return f"{text}, {format_duration(-reading.time)} old"
        moment = datetime.fromtimestamp(reading.time, UTC).isoformat(timespec="seconds")
        return f"{text} at {moment}"
    if isinstance(reading, tuple):
        return f"[{', '.join(map(word_of, reading))}]"
    return sensor.categories[int(reading)] if sensor.map else word_of(reading)


def printable(text: str) -> str:
    """One line that cannot move the cursor, recolour a terminal or end a comment."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
