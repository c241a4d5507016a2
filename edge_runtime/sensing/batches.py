"""A sensor's reading from a batch of named values: SenML, line protocol or Sparkplug."""

import re
from collections.abc import Callable
from operator import attrgetter

from edge_runtime.config.records import Clock, Gap, Reading, Rejected, Stamped
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.matching import matcher
from edge_runtime.sensing.paths import ABSENT, finder
from edge_runtime.sensing.points import Batch, Point
from edge_runtime.sensing.stamps import stamp
from edge_runtime.sensing.values import quoted, value_reader

_time_of = attrgetter("time")
_ARRAY_ITEM = re.compile(r"(.+)\[(-?[0-9]{1,9})\]")


def batch_reader(sensor: SensorConfig) -> Callable[[Batch | None], Reading]:
    readers = [(name, point_reader(sensor, name)) for name in metric_names(sensor)]
    matches = matcher(sensor)

    def read_newest(batch: Batch | None) -> Reading:
        if batch is None:
            return Gap.NO_UPDATE if sensor.match else Gap.MISSING
        if sensor.field is None and len(batch.points) > 1:
            return Rejected(
                f"several values; set `field`, as in {quoted(next(iter(batch.points)))}"
            )
        for name, read in readers:
            named = batch.points.get(name if sensor.field else next(iter(batch.points), ""), ())
            if points := [point for point in named if matches(point.tags)]:
                return read(max(reversed(points), key=_time_of))
        return batch.damage or Gap.NO_UPDATE

    return read_newest


def metric_names(sensor: SensorConfig) -> tuple[str, ...]:
    """What its value may be called in a batch: `Levels[2]` may be an item of a Sparkplug array."""
    field = sensor.field or ""
    item = _ARRAY_ITEM.fullmatch(field) if sensor.format == "sparkplug" else None
    return (field, item[1]) if item else (field,)


def point_reader(sensor: SensorConfig, name: str) -> Callable[[Point], Reading]:
    read_value = value_reader(sensor)
    index = (sensor.field or "").removeprefix(name)
    find_item = finder(index) if index else None
    is_senml, time_field = sensor.format == "senml", sensor.time_field

    def read(point: Point) -> Reading:
        value = find_item(point.value) if find_item else point.value
        outcome = Gap.MISSING if value is ABSENT else read_value(value)
        if is_senml and point.time <= 0:  # RFC 8428, 4.5.3: it needs no clock
            return Stamped(outcome, point.time, Clock.SENDING) if point.time else outcome
        return stamp(outcome, point.time) if time_field else outcome

    return read
