"""The sensor model, through `Watcher`."""

import copy
import math

import numpy as np
import pytest

from edge_runtime import InputError, Watcher
from edge_runtime.harness.streams import field
from tests.support.machine import LEVELS, NOISES, SENSORS, machine

ROWS = machine(3000)
WARM = 1000
FLOW, PRESSURE, CURRENT, HEAT, VIBRATION, HUMIDITY = range(6)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def warmed():
    return Watcher(SENSORS, warm_up=WARM).fit(ROWS[:WARM])


@pytest.fixture
def watcher(warmed):
    return copy.deepcopy(warmed)


def later(count, start=0):
    return ROWS[WARM + start : WARM + start + count].copy()


def run(watcher, rows):
    return [watcher.update(row) for row in rows]


def alarms(reports):
    return np.array([each.alarm for each in reports])


def test_it_warms_up_visibly_and_then_stays_quiet_through_outages():
    rows = field(ROWS, np.zeros(len(ROWS), int), seed=1, uptime=0.7).readings
    states = [each.state for each in run(Watcher(SENSORS), rows)]
    assert set(states[:500]) == {"learning"} and set(states[510:]) == {"normal"}


def test_ranges_hold_nine_times_in_ten_and_say_when_the_others_know_nothing(watcher):
    true = later(2000)
    rows = field(true, np.zeros(len(true), int), seed=2, uptime=0.8).readings
    held, widths = [], {name: [] for name in SENSORS}
    for row, truth, report in zip(rows, true, run(watcher, rows), strict=True):
        assert set(report.estimates) == {SENSORS[at] for at in np.flatnonzero(np.isnan(row))}
        for name, (_, low, high) in report.estimates.items():
            held.append(low <= truth[SENSORS.index(name)] <= high)
            widths[name].append((high - low) / 3.29 / true[:, SENSORS.index(name)].std())
    assert 0.85 < np.mean(held) < 0.95
    assert np.median(widths["flow"]) < 0.25 < 0.9 < np.median(widths["humidity"]) < 1.2


def test_a_range_widens_while_all_are_silent(watcher):
    reports = run(watcher, np.full((200, 6), np.nan))
    widths = [each.estimates["flow"].high - each.estimates["flow"].low for each in reports]
    assert widths[0] < widths[10] < widths[100] and widths[100] > 2 * widths[0]
    assert not alarms(reports).any()


LIES = {
    "high": lambda values: values + 40,
    "low": lambda values: values - np.arange(len(values)) / 15,
    "unit": lambda values: values * 1000,
    "stuck": lambda values: 0 * values + values[0],
}


@pytest.mark.parametrize("how", LIES)
def test_a_liar_is_named_alone_stood_in_for_and_believed_again(watcher, how):
    at = HUMIDITY if how == "stuck" else FLOW  # one that the others know gives itself away sooner
    true, rows = later(900), later(900)
    rows[100:700, at] = LIES[how](rows[100:700, at])
    reports = run(watcher, rows)
    assert {tuple(each.suspects.items()) for each in reports[300:700]} == {((SENSORS[at], how),)}
    assert alarms(reports)[300:700].all() and not alarms(reports)[730:].any()
    errors = [each.estimates[SENSORS[at]].value for each in reports[300:700]] - true[300:700, at]
    assert np.abs(errors).mean() < 2.5 * NOISES[at]


@pytest.mark.parametrize(
    ("values", "is_stuck"),
    [
        ([20.1] * 200, True),
        ([0.0] * 600, False),  # dark, or off
        ([15.0] * 600, False),  # at its floor
    ],
)
def test_only_a_lively_sensor_that_freezes_in_mid_range_is_stuck(values, is_stuck):
    lively = np.random.default_rng(0).normal(20, 2, 300).clip(15).round(2)
    last = run(Watcher(["x"], warm_up=5000), np.r_[lively, values][:, None])[-1]
    assert last.suspects == ({"x": "stuck"} if is_stuck else {})


def test_it_is_calm_on_flat_sensors_switches_coarse_steps_and_modes():
    rows, frame = machine(4000), np.arange(4000)
    is_on = frame // 300 % 2 == 0
    rows[~is_on, :HUMIDITY] = LEVELS[:HUMIDITY] / 10 + (rows - LEVELS)[~is_on, :HUMIDITY] / 50
    others = [is_on, 0 * frame, 21 + (frame > 3000) / 10, 20 + frame // 70 % 3 / 2, frame % 97 < 5]
    names = [*SENSORS, "switch", "leak", "set point", "coarse", "door"]
    watcher = Watcher(names, warm_up=1300)
    table = np.column_stack([rows, *others])
    assert not alarms(run(watcher, table)).any()
    table[3700:3800, PRESSURE] *= 1.5
    table[3850:3900, names.index("leak")] = 1
    reports = run(watcher, table[3400:3900])
    assert next(iter(reports[350].suspects)) == "pressure" and "leak" in reports[-1].suspects


def test_it_follows_a_season_and_does_not_learn_a_fault():
    rows = machine(9000)
    rows[:, HUMIDITY] += np.arange(9000) / 300
    rows[6000:, [HEAT, VIBRATION, CURRENT]] += [5, -0.6, 3]
    found = alarms(run(Watcher(SENSORS, warm_up=WARM), rows))
    assert not found[:6000].any() and found[6010:].all()


@pytest.mark.parametrize("shift", [[40, 0, 0, 0, 0, 0], [-20, 2, 6, 0, 0, 0], [0, 0.4, 0, 0, 0, 0]])
def test_accepting_an_alarm_adds_a_normal_and_keeps_the_old_one(watcher, shift):
    assert run(watcher, later(60) + shift)[-1].alarm
    watcher.accept()
    assert not alarms(run(watcher, later(300, 60) + shift)).any()
    assert not alarms(run(watcher, later(300, 360)))[20:].any()
    assert run(watcher, later(30, 660) + np.eye(6)[VIBRATION])[-1].alarm


def test_rows_from_another_time_can_be_accepted(watcher):
    shift = [-20, 2, 6, 0, 0, 0]
    watcher.accept(machine(200, seed=5) + shift)
    assert not alarms(run(watcher, later(200) + shift))[20:].any()


def test_sensitivity_trades_misses_for_alarms():
    rows = ROWS[:1300].copy()
    rows[1100:, PRESSURE] += 0.09
    counts = [
        alarms(run(Watcher(SENSORS, warm_up=WARM, sensitivity=each), rows)).sum()
        for each in (0.3, 1, 3)
    ]
    assert counts[0] == 0 < counts[1] < counts[2]


def test_a_saved_model_keeps_its_liar_while_sensors_join_and_leave(watcher, tmp_path):
    rows = later(2000)
    rows[:400, HUMIDITY] = 44.5
    run(watcher, rows[:200])
    watcher.save(file := tmp_path / "pump.npz")
    rows = np.column_stack([rows[:, FLOW] * 2 + machine(2000, 3)[:, HUMIDITY], rows[:, :0:-1]])
    again = Watcher(["outflow", *SENSORS[:0:-1]], warm_up=WARM).load(file)
    reports = run(again, rows[200:1900])
    assert reports[0].suspects == {"humidity": "stuck"} and not alarms(reports)[220:].any()
    assert run(again, rows[1900:] + np.eye(6)[0] * 100)[-1].suspects == {"outflow": "high"}
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="no saved Watcher"):
        again.load(file)


def test_glitches_and_junk_at_the_start_do_no_lasting_harm():
    rows = ROWS[:1500].copy()
    rows[0, HEAT], rows[[200, 700, 1100, 1101], FLOW], rows[1200] = 1e9, -1e12, 3e38
    rows[1400:, HEAT] += 5
    rows[1300:1350, FLOW] = np.nan
    reports = run(Watcher(SENSORS), rows)
    assert not alarms(reports)[:1400].any() and list(reports[-1].suspects) == ["heat"]
    assert reports[1320].estimates["flow"].value == pytest.approx(ROWS[1320, FLOW], abs=4)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_that_it_says_is_ever_non_finite(seed):
    random = np.random.default_rng(seed)
    count = [1, 2, 3, 5, 9, 70][seed]
    watcher, rows = Watcher(map(str, range(count)), warm_up=50), []
    for _ in range(14):
        block = random.normal(size=(random.integers(1, 90), count))
        block *= random.choice([0, 1e-38, 1e-9, 1, 1, 1, 1e14, 1e37], count)
        block += random.choice([0, 0, 7, 1e7, np.nan, np.inf], count)
        block[random.random(block.shape) < random.choice([0, 0.5, 1], p=[0.6, 0.3, 0.1])] = np.nan
        block[:, -1] = block[:, 0]
        rows += list(block)
    for at, row in enumerate(rows):
        report = watcher.update(row)
        numbers = [report.score, *(x for each in report.estimates.values() for x in each)]
        assert all(map(math.isfinite, numbers))
        if at % 97 == 0:
            watcher.accept()


def test_a_drift_that_the_others_cannot_see_is_caught_once_it_has_run_away(watcher):
    rows = later(2000)
    rows[:1500, HUMIDITY] += np.arange(1500) / 25
    reports = run(watcher, rows)
    assert reports[1499].suspects == {"humidity": "high"} and not alarms(reports)[1550:].any()
    assert reports[1499].estimates["humidity"].value == pytest.approx(LEVELS[HUMIDITY], abs=4)


def test_a_counter_is_no_drift():
    counter = np.random.default_rng(0).random(len(ROWS)).cumsum()
    rows = np.column_stack([ROWS, counter])
    assert not alarms(run(Watcher([*SENSORS, "energy"]), rows)).any()


@pytest.mark.parametrize("period", [2, 10])
def test_a_sensor_that_seldom_speaks_is_watched_too(period):
    rows = ROWS[:1700].copy()
    rows[np.arange(1700) % period > 0, HEAT] = np.nan
    rows[1600:, HEAT] += 100
    reports = run(Watcher(SENSORS, warm_up=WARM), rows)
    assert not alarms(reports)[:1600].any() and reports[-1].suspects == {"heat": "high"}


def test_fahrenheit_is_another_unit(watcher):
    rows = later(20)
    rows[10:, CURRENT] = rows[10:, CURRENT] * 1.8 + 32
    assert run(watcher, rows)[-1].suspects == {"current": "unit"}


def test_an_alarm_names_its_cause_and_not_the_sensors_that_it_makes_seem_wrong(watcher):
    first = next(each for each in run(watcher, later(20) + np.eye(6)[PRESSURE] / 2) if each.alarm)
    assert first.suspects == {"pressure": "high"}
