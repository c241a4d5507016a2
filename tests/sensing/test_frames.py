"""Readings to frames, in virtual time: what is masked, when, and how healthy a sensor looks."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.config.records import Gap, Rejected, Stamped
from edge_runtime.config.settings import ModelConfig, SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.sensing.frames import FrameBuilder
from edge_runtime.sensing.health import health
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.sensor import Sensor

WALL = 1_800_000_000.0


def sensor(**settings):
    return Sensor(SensorConfig(name="x", topic="x", **settings))


def feed(target, gaps, values=None, now=0.0):
    for at, gap in enumerate(gaps):
        now += gap
        target.take(values[at] if values else 1.0, now, WALL + now)
    return now


def test_a_reading_is_masked_once_older_than_max_age():
    probe = sensor(max_age=10)
    probe.take(0.0, 100, WALL)
    assert (probe.fresh(110), probe.fresh(110.1)) == (0.0, None)
    assert health(probe, 111) == "stale"


def test_a_bad_payload_costs_that_reading_only_and_missing_masks_at_once():
    probe = sensor(max_age=10)
    probe.take(5.0, 0, WALL)
    probe.take(Rejected("junk"), 1, WALL)
    probe.take(Gap.NO_UPDATE, 2, WALL)
    assert (probe.fresh(3), probe.rejected, health(probe, 11)) == (5.0, 1, "rejected")
    probe.take(Gap.MISSING, 4, WALL)
    assert probe.fresh(4) is None


def test_retained_values_count_only_if_held_or_dated():
    plain, door, dated, old = (
        sensor(),
        sensor(on_change=True),
        sensor(max_age=60),
        sensor(max_age=60),
    )
    plain.take(1.0, 0, WALL, retained=True)
    door.take(1.0, 0, WALL, retained=True)
    dated.take(Stamped(1.0, WALL - 50), 0, WALL, retained=True)
    old.take(Stamped(1.0, WALL - 70), 0, WALL, retained=True)
    assert [each.fresh(0) for each in (plain, door, dated, old)] == [None, 1.0, 1.0, None]
    assert (dated.fresh(11), door.fresh(1e9)) == (None, 1.0)
    door.set_online("lwt", False)
    door.take(1.0, 5, WALL, retained=True)
    assert door.fresh(5) is None


def test_a_delayed_reading_does_not_replace_a_newer_one():
    probe = sensor(max_age=60)
    probe.take(Stamped(2.0, WALL), 0, WALL)
    probe.take(Stamped(1.0, WALL - 10), 1, WALL + 1)
    assert probe.fresh(1) == 2.0


def listening(**settings):
    router, probe = Router(), sensor(**settings)
    router.add(probe)

    def hear(payload, now, retained=False):
        router.deliver("x", json.dumps(payload).encode(), now, WALL + now, retained)
        return probe.fresh(now)

    return probe, hear


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (WALL - 3, WALL),
        (WALL + 590, WALL + 600),
        (WALL, WALL + 600),
        ("2025-03-04T12:00:00", "2025-03-04T12:00:10"),
        (4000, 5000),
    ],
    ids=["right", "ahead", "partly ahead", "no zone", "since boot"],
)
def test_readings_are_put_in_order_by_any_clock(older, newer):
    _, hear = listening(field="v", time_field="t", max_age=60)
    hear({"v": 2, "t": newer}, 0)
    assert [hear({"v": late, "t": older}, 1) for late in (1, None)] == [2, 2]
    assert [hear({"v": None, "t": newer}, 2), hear({"v": 1, "t": older}, 3)] == [None, None]


def test_a_clock_that_is_set_back_does_not_silence_its_sensor():
    _, hear = listening(field="v", time_field="t", max_age=60)
    hear({"v": 1, "t": "2025-10-26T02:59:50"}, 0)
    assert hear({"v": 2, "t": "2025-10-26T02:00:51"}, 61) == 2
    assert hear({"v": 3, "t": "1970-01-01T00:00:05"}, 62) == 3


@pytest.mark.parametrize("time_field", [None, "time"])
def test_a_negative_senml_time_counts_back_from_now(time_field):
    probe, hear = listening(format="senml", field="a", max_age=600, time_field=time_field)
    assert hear([{"n": "a", "v": 1, "t": -5}], 0, retained=True) is None
    assert hear([{"n": "a", "v": 1, "t": -3600}], 0) is None
    assert probe.measured_at == -3600
    assert hear([{"n": "a", "v": 2}], 1) == hear([{"bt": -9, "n": "a", "v": 3, "t": 4}], 2) == 2


def test_on_a_crowded_topic_each_message_reaches_its_own_sender():
    router, everyone = Router(), sensor(field="t")
    probes = [sensor(field="t", match={"id": str(at) if at % 2 else at}) for at in range(40)]
    for each in [*probes, everyone]:
        router.add(each)
    for sender in [*range(20), *map(str, range(20, 40)), 99, None]:
        assert router.deliver("x", json.dumps({"id": sender, "t": sender}).encode(), 0, WALL)
    assert [(each.value, each.received) for each in probes] == [(at, 1) for at in range(40)]
    assert everyone.received == 41


def test_no_subscription_covers_another():
    router = Router()
    for topic in ["a/+/c", "a/b/c", "a/b/#", "a/b", "+/x", "$SYS/x", "b/+/+", "b/+/c", "b/c"]:
        router.add(Sensor(SensorConfig(name="x", topic=topic)))
    assert router.filters == ["a/+/c", "a/b/#", "+/x", "$SYS/x", "b/+/+", "b/c"]


def test_max_age_follows_the_longest_healthy_gap_and_not_an_outage():
    washer = sensor()
    now = feed(washer, [300] * 10 + [5] * 2000 + [7200] + [5] * 100)
    assert washer.fresh(now + 310) is not None
    assert washer.fresh(now + 1800) is None
    restarted = sensor()
    restarted.cadence.restore(washer.cadence.saved())
    assert restarted.max_age == washer.max_age

    steady = sensor()
    now = feed(steady, [10] * 50)
    assert [health(steady, now + age) for age in (11, 20, 60)] == ["ok", "late", "stale"]


def test_a_held_reading_is_overdue_once_its_sensor_has_missed_its_own_rhythm():
    configs = [SensorConfig(name=name, max_age=1e6) for name in ("quick", "slow")]
    builder = FrameBuilder([*configs, SensorConfig(name="switch", on_change=True)], 1)
    overdue = []
    for frame in range(200):
        for each, period in zip(builder.sensors, (1, 10, 3), strict=True):
            if frame % period == 0 and frame <= 100:
                each.take(1.0, frame, WALL + frame)
        overdue.append(builder.snapshot(frame, WALL + frame).overdue)
    assert overdue == [()] * 102 + [(0,)] * 9 + [(0, 1)] * 89


def test_pulses_between_frames_and_categories():
    words = {"off": "off", "heat": "heat", "cool": "cool"}
    builder = FrameBuilder([SensorConfig(name="pir"), SensorConfig(name="mode", map=words)], 10)
    pir, mode = builder.sensors
    feed(pir, [1, 1, 1], [0.0, 1.0, 0.0])
    feed(mode, [1, 1], [1.0, 2.0])
    first, second = builder.snapshot(10, WALL), builder.snapshot(40, WALL + 30)
    assert first.readings.tolist() == second.readings.tolist() == [0, 0, 0, 1]
    assert (first.high.tolist(), second.high.tolist()) == ([1, 0, 1, 1], [0, 0, 0, 1])
    assert (second.seconds, second.ticks) == (30, 3)


def test_each_message_on_a_trigger_topic_calls_once_unless_it_is_a_neighbours():
    router, calls = Router(), []

    def listener():
        calls[-1] += 1

    def deliver(*message, **options):
        calls.append(0)
        router.deliver(*message, **options)

    for topic, field, match in [("air", "co2", {}), ("air", "rh", {}), ("radio", "t", {"id": 1})]:
        config = SensorConfig(name=field, topic=topic, field=field, match=match)
        router.add(Sensor(config), listener)
    deliver("air", b'{"co2": 400, "rh": 50}', 1, WALL)
    deliver("air", b'{"other": 3}', 2, WALL)
    deliver("air", b'{"co2": 400}', 3, WALL, retained=True)
    deliver("radio", b'{"id": 2, "t": 9}', 4, WALL)
    deliver("radio", b'{"id": 1, "t": 9}', 5, WALL)
    assert calls == [1, 1, 0, 0, 1]


SENSORS = [
    SensorConfig(name="bare", topic="a", max_age=5),
    SensorConfig(name="field", topic="+", field="x", time_field="t", availability="b"),
    SensorConfig(name="word", topic="b", map={"on": "on", "1": "one"}, on_change=True),
    SensorConfig(name="list", topic="c", max_length=3),
]
NUMBERS = st.floats() | st.floats(width=32) | st.integers()
PAYLOADS = (
    st.binary(max_size=8)
    | st.sampled_from([b"on", b"offline", b"online", b""])
    | NUMBERS.map(lambda number: str(number).encode())
    | st.lists(NUMBERS, max_size=5).map(lambda numbers: str(numbers).encode())
    | st.tuples(NUMBERS, NUMBERS).map(lambda pair: b'{"x": %a, "t": %a}' % pair)
)
MESSAGES = st.tuples(st.sampled_from("abc"), PAYLOADS, st.floats(0, 1e6), st.booleans())


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.lists(MESSAGES, max_size=4), max_size=8))
def test_any_traffic_gives_frames_of_finite_numbers_and_masks(bursts):
    builder, router, now = FrameBuilder(SENSORS, 1.0), Router(), 0.0
    for each in builder.sensors:
        router.add(each)
    names = tuple(name for config in SENSORS for name in config.inputs)
    engine = ModelEngine(ModelConfig.for_rows(ModelSpec(sensors=names, classes=("a", "b"))))
    for burst in bursts:
        for topic, payload, gap, retained in burst:
            now += gap
            router.deliver(topic, payload, now, WALL + now, retained)
        inputs = engine.frame(builder.snapshot(now, WALL + now)).inputs
        assert not any(np.isinf(part).any() for part in inputs)
        assert math.isnan(inputs.readings[0]) == ("bare" in builder.missing)
        assert math.isnan(inputs.readings[1]) == ("field" in builder.missing)
