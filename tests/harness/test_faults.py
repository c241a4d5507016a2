from datetime import timedelta
from itertools import groupby, islice

import numpy as np
import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Sample, Snapshot
from edge_runtime.config.settings import SensorConfig
from edge_runtime.harness import faults
from edge_runtime.harness.faults import Scenario, inject, read_scenario
from edge_runtime.harness.faults.reader import KINDS, describe, parse_fault
from edge_runtime.harness.faults.virtual import Receiver, steps_of
from edge_runtime.harness.simulated import ROOM_CLASSES, ROOM_SENSORS, simulated_samples

NAMES = ["a", "b", "c"]
ROOM_NAMES = [sensor.name for sensor in ROOM_SENSORS]


def ramp(rows):
    return np.arange(rows, dtype=np.float32)[:, None].repeat(3, 1)


def under(table, *faults, seconds=1.0):
    return inject(table, Scenario(faults), NAMES, seconds)


def room(rows, *faults, seed=0):
    steps = steps_of(islice(simulated_samples(), rows), ROOM_SENSORS)
    return list(Scenario(faults, seed).apply(steps, ROOM_NAMES, ROOM_CLASSES))


def mean_burst(down):
    return np.mean([len(list(run)) for is_down, run in groupby(down) if is_down])


def test_without_faults_every_value_survives_the_decoder():
    table = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    table *= np.float32([1e-20, 1, 1e30])
    table[::7, 1] = np.nan
    np.testing.assert_array_equal(under(table), table)


def test_loss_takes_its_share_of_the_named_sensors_only():
    lost = np.isnan(under(ramp(3000), faults.Loss(rate=0.3, sensors=("[ab]",))))
    assert lost.mean(0) == pytest.approx([0.3, 0.3, 0], abs=0.03)
    assert (lost[:, 0] & lost[:, 1]).mean() == pytest.approx(0.09, abs=0.02)


@pytest.mark.parametrize("length", [20, timedelta(minutes=20)])
def test_outages_have_their_share_and_length(length):
    down = np.isnan(under(ramp(8000), faults.Outage(rate=0.3, length=length), seconds=60))
    assert down.mean() == pytest.approx(0.3, abs=0.05)
    assert mean_burst(down.T.flat) == pytest.approx(20, rel=0.15)


def test_sensors_behind_one_hub_fail_together():
    down = np.isnan(under(ramp(500), faults.Outage(length=10, together=True)))
    assert 0 < down.sum() < down.size
    assert (down == down[:, :1]).all()


def test_sensors_appear_retire_and_return():
    seen = under(
        ramp(6),
        faults.Offline(sensors=("a",), end=2),
        faults.Offline(sensors=("b",), start=4),
        faults.Offline(sensors=("c",), start=timedelta(minutes=1), end=timedelta(minutes=3)),
        seconds=60,
    )
    assert np.isfinite(seen).T.tolist() == [
        [0, 0, 1, 1, 1, 1],
        [1, 1, 1, 1, 0, 0],
        [1, 0, 0, 1, 1, 1],
    ]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("stuck start=2 end=4", [0, 1, 1, 1, 4]),
        ("stuck", [0, 0, 0, 0, 0]),
        ("jump start=2 end=4 size=-10 absolute=true", [0, 1, -8, -7, 4]),
        ("scale start=3", [0, 1, 2, 3000, 4000]),
        ("sentinel rate=1 value=85 start=3", [0, 1, 2, 85, 85]),
        ("drift size=10 absolute=true over=2 start=1 end=4", [0, 1, 7, 13, 4]),
        ("delay by=2", [np.nan, np.nan, 0, 1, 2]),
        ("delay by=1500ms", [np.nan, np.nan, 0, 1, 2]),
        ("duplicate rate=1", [0, 1, 2, 3, 4]),
    ],
)
def test_exact_effects(fault, expected):
    np.testing.assert_array_equal(under(ramp(5), parse_fault(fault))[:, 0], expected)


def test_noise_and_spikes_are_sized_by_each_sensors_own_spread():
    spreads = np.float32([0.01, 1, 100])
    table = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32) * spreads
    noise = (under(table, faults.Noise(size=0.5)) - table) / spreads
    assert noise.std(0) == pytest.approx([0.5] * 3, rel=0.1)
    spikes = ((under(table, faults.Spike(rate=0.1)) - table) / spreads)[200:]
    assert (spikes != 0).mean() == pytest.approx(0.1, abs=0.02)
    assert abs(spikes[spikes != 0]) == pytest.approx(10, rel=0.15)
    assert spikes.min() < 0 < spikes.max()


def test_every_malformed_payload_is_rejected_by_the_decoder():
    receiver = Receiver(ROOM_SENSORS)
    for step in room(30, faults.Malformed(rate=1)):
        assert np.isnan(receiver.receive(step).readings).all()
    assert [sensor.rejected for sensor in receiver.builder.sensors] == [30] * 6


def test_reordering_and_duplicates_lose_nothing():
    def lights(*faults):
        return [m.value for step in room(100, *faults) for m in step.messages if m[0] == "light"]

    healthy, shuffled = lights(), lights(faults.Reorder(rate=0.5, by=5, end=90))
    assert shuffled != healthy
    assert sorted(shuffled) == sorted(healthy)
    assert lights(faults.Duplicate(rate=1)) == np.repeat(healthy, 2).tolist()


def test_label_faults_leave_the_truth_alone():
    steps = room(2000, faults.SparseLabels(keep=0.5), faults.WrongLabels(rate=0.2))
    assert [step.origin.truth for step in steps] == [step.label for step in room(2000)]
    wrong = [step.label != step.origin.truth for step in steps if step.label]
    assert len(wrong) == pytest.approx(1000, rel=0.1)
    assert np.mean(wrong) == pytest.approx(0.2, abs=0.04)


def test_a_seed_reproduces_and_another_fault_does_not_move_the_first():
    def lost(*faults, seed=0):
        steps = room(50, *faults, seed=seed)
        return [{name for name, kind in step.faults.items() if kind == "loss"} for step in steps]

    assert lost(faults.Loss()) == lost(faults.Noise(), faults.Loss())
    assert lost(faults.Loss()) != lost(faults.Loss(), seed=1)


def test_categories_and_lists_fail_as_one_sensor_and_declared_sentinels_are_masked():
    sensors = [
        SensorConfig(name="mode", map={"h": "heat", "c": "cool"}),
        SensorConfig(name="items", max_length=3),
        SensorConfig(name="probe", missing_values=(-127,)),
    ]
    row = np.float32([0, 1, 5, 6, np.nan, 20])

    def received(*faults):
        steps = steps_of([Sample(Snapshot(0, row, row - 1, row + 1), None, None)], sensors)
        (step,) = Scenario(faults).apply(steps, ["mode", "items", "probe"])
        return Receiver(sensors).receive(step)

    np.testing.assert_array_equal(received().readings, row)
    seen = received(faults.Offline(sensors=("mode",)), faults.Sentinel(rate=1, sensors=("probe",)))
    np.testing.assert_array_equal(seen.readings, [np.nan, np.nan, 5, 6, np.nan, np.nan])
    np.testing.assert_array_equal(seen.high, [np.nan, np.nan, 6, 7, np.nan, np.nan])


def test_all_faults_at_once_give_no_infinite_value():
    every = [kind() for name, kind in KINDS.items() if name not in ("offline", "scale")]
    seen = under(ramp(300) * 1e36, faults.Spike(rate=0.5, size=1e300), *every[:6], *every[7:])
    assert np.isfinite(seen).any()
    assert not np.isinf(seen).any()


def test_a_file_and_flags_say_the_same(tmp_path):
    file = tmp_path / "faults.toml"
    file.write_text(
        'seed = 7\n[[fault]]\nkind = "outage"\nsensors = ["a b", "c"]\nlength = "10m"\nend = 500\n'
    )
    outage = faults.Outage(sensors=("a b", "c"), length=timedelta(minutes=10), end=500)
    assert read_scenario(file) == Scenario([outage], seed=7)
    for fault in (outage, faults.Loss(rate=0.0), *(kind() for kind in KINDS.values())):
        assert parse_fault(describe(fault)) == fault


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"\[\[fault\]\]"),
        ('[fault]\nkind = "loss"', r"\[\[fault\]\]"),
        ('[[faults]]\nkind = "loss"', "Did you mean 'fault'"),
        ("[[fault]]\nrate = 0.1", r"fault\[1\].kind: is missing"),
        ('[[fault]]\nkind = "spikes"', "Did you mean 'spike'"),
        ('[[fault]]\nkind = "loss"\nsensor = "a"', "Did you mean 'sensors'"),
        ('[[fault]]\nkind = "loss"\nsensors = []', "is empty"),
        ('[[fault]]\nkind = "loss"\nrate = 30', "0.3 for 30%"),
        ('[[fault]]\nkind = "loss"\nrate = "30%"', "0.3 for 30%"),
        ('[[fault]]\nkind = "noise"\nsize = nan', "size: must be between"),
        ('[[fault]]\nkind = "outage"\nlength = "soon"', "not a duration"),
        ('[[fault]]\nkind = "outage"\nlength = 2.5', "whole number of frames"),
        ('[[fault]]\nkind = "outage"\nlength = 0', "more than 0"),
        ('[[fault]]\nkind = "offline"\nstart = 9\nend = 3', "after `start`"),
    ],
)
def test_scenario_mistakes_name_the_file_and_the_fix(tmp_path, text, message):
    file = tmp_path / "faults.toml"
    file.write_text(text)
    with pytest.raises(InputError, match=f"faults.toml: .*{message}"):
        read_scenario(file)


def test_a_misspelt_sensor_is_refused():
    with pytest.raises(InputError, match="Did you mean 'light'"):
        room(1, faults.Loss(sensors=("ligth",)))
