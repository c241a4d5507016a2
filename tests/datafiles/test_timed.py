"""Exports and recordings are played through the gateway's own frame builder."""

from datetime import UTC

import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles import playback
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.recording import RecordedMessage, write_message
from edge_runtime.datafiles.samples import open_file
from tests.support.datafiles import START, frames, model_with, numbers, write

HOME_ASSISTANT = """entity_id,state,last_changed
binary_sensor.presence,off,2024-03-13T10:00:00.000Z
binary_sensor.presence,on,2024-03-13T10:00:15.000Z
binary_sensor.presence,unavailable,2024-03-13T10:00:45.000Z
sensor.co2,400,2024-03-13T10:00:00.000Z
sensor.co2,unavailable,2024-03-13T10:00:25.000Z
sensor.co2,900,2024-03-13T10:00:32.000Z
sensor.co2,800,2024-03-13T10:00:38.000Z
cover.front_door,closed,2024-03-13T10:00:00.000Z
cover.front_door,open,2024-03-13T10:00:50.000Z
"""
SENSORS = """co2 = { topic = "co2", max_age = "5s" }
door = { topic = "door", column = "cover.front_door", map = ["open", "closed"] }"""
PRESENCE = """every = "10s"
[models.office.label_from]
topic = "presence"
column = "binary_sensor.presence"
map = { on = "occupied", off = "empty" }
hold = true"""
CO2 = 'co2 = { topic = "co2", max_age = "15s" }'


def test_home_assistant_values_hold_until_they_change_or_are_unavailable(tmp_path):
    model = model_with(tmp_path, SENSORS, PRESENCE)
    history = open_file(write(tmp_path, HOME_ASSISTANT), model=model)
    assert frames(history) == [
        (0, [400, 0, 1], "empty"),
        (10, [400, 0, 1], "empty"),
        (20, [400, 0, 1], "occupied"),
        (30, [None, 0, 1], "occupied"),
        (40, [800, 0, 1], "occupied"),
        (50, [800, 1, 0], None),
    ]
    assert numbers(list(history.samples())[4].snapshot.high)[0] == 900


def test_without_a_config_each_change_is_a_frame(tmp_path):
    history = open_file(write(tmp_path, HOME_ASSISTANT), "presence")
    assert [sensor.name for sensor in history.sensors] == ["sensor.co2", "cover.front_door"]
    assert [(time, label) for time, _, label in frames(history)] == [
        *[(0, "off"), (25, "on"), (32, "on"), (38, "on"), (50, None)]
    ]


def test_a_long_history_is_thinned_and_a_silence_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "MAX_TIMER_FRAMES", 100)
    text = HOME_ASSISTANT + "sensor.co2,1,1970-01-01T00:00:07Z\n"
    history = open_file(write(tmp_path, text), model=model_with(tmp_path, SENSORS, PRESENCE))
    samples = list(history.samples())
    assert 100 <= len(samples) <= 104
    assert samples[1].snapshot.ticks == 87
    assert samples[-2].snapshot.time == START
    assert "frames are" in history.report()["notes"][0]


INFLUX = """#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,room
,,0,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,400,co2,air,office
,,0,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:01:00.000000001Z,900,co2,air,office
,,1,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,5,co2,air,hall

#group,false,false,true,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,string,string,string
#default,_result,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement
,,2,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:00:00Z,empty,label,notes
,,2,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,2024-03-13T10:01:00Z,occupied,label,notes
"""
EXPORTS = {
    "influx": INFLUX,
    "influx pivoted": """,result,table,_start,_time,_measurement,office.co2,label
,_result,0,2024-03-01T00:00:00Z,2024-03-13T10:00:00Z,air,400,empty
,_result,0,2024-03-01T00:00:00Z,2024-03-13T10:01:00Z,air,900,occupied
""",
    "influx 1": """name,tags,time,co2
air,room=office,1710324000000000000,400
air,room=office,1710324060000000000,900
name,tags,time,co2
air,room=hall,1710324000000000000,5
name,tags,time,label,by
notes,,1710324000000000000,empty,
notes,,1710324060000000000,occupied,
""",
    "grafana, newest first": """\ufeff"Time","office.co2.mean","label"
2024-03-13 10:01:00,900 ppm,occupied
2024-03-13 10:00:00,400 ppm,empty
""",
    "one row per reading, with a label column": """time,sensor,value,label
1710324000,office.co2,400,empty
1710324000,hall.co2,5,empty
1710324060,office.co2,900,occupied
""",
    "one row per reading": """time,sensor,value
1710324000,office.co2,400
1710324000,label,empty
1710324060,office.co2,900
1710324060,label,occupied
""",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_database_exports_give_the_same_frames(tmp_path, name):
    model = model_with(tmp_path, 'co2 = { topic = "co2", column = "office.co2" }')
    path = write(tmp_path, EXPORTS[name])
    history = open_file(path, model=model, options=FileOptions(zone=UTC), as_live=True)
    assert frames(history) == [(0, [400], "empty"), (60, [900], "occupied")]
    assert [sample.snapshot.ticks for sample in history.samples()] == [1, 6]


def test_a_name_that_fits_two_series_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'air\.office\.co2' or 'air\.hall\.co2'"):
        open_file(write(tmp_path, INFLUX), model=model_with(tmp_path, CO2))


def timed(rows, header="time,co2,label"):
    return header + "\n" + "".join(f"{START + time:.0f},{cells}\n" for time, cells in rows)


def test_an_empty_cell_holds_the_value_for_max_age_only_when_read_as_live(tmp_path):
    path = write(tmp_path, timed([(0, "1,"), (10, ","), (20, ","), (30, "2,"), (40, "NA,")]))
    model = model_with(tmp_path, CO2)
    live = [values[0] for _, values, _ in frames(open_file(path, model=model, as_live=True))]
    rows = [values[0] for _, values, _ in frames(open_file(path, model=model))]
    assert (live, rows) == ([1, 1, None, 2, None], [1, None, None, 2, None])


def test_rows_are_paced_to_the_model(tmp_path):
    def frame_times(row_times):
        path = write(tmp_path, timed([(time, "1,empty") for time in row_times]))
        history = open_file(path, model=model_with(tmp_path, CO2), as_live=True)
        return [time for time, *_ in frames(history)]

    assert frame_times(range(36)) == [0, 5, 15, 25, 35]
    assert frame_times([0, 9, 20, 29, 41, 50]) == [0, 9, 20, 29, 41, 50]
    assert frame_times([0, 0, 0, 60, 60]) == [0, 0, 0, 60, 60]


def test_a_file_for_each_sensor_is_joined_by_time_and_a_trigger_makes_the_frames(tmp_path):
    model = model_with(tmp_path, CO2 + '\nlux = { topic = "lux" }', 'trigger = ["co2"]')
    co2 = write(tmp_path, timed([(0, 1), (7, 2)], "Time,CO2"), "co2.csv")
    lux = write(tmp_path, timed([(0, 10), (3, 20), (9, 30)], "Time,Lux"), "lux.csv")
    history = open_file([co2, lux], model=model, as_live=True)
    assert frames(history) == [(0, [1, 10], None), (7, [2, 20], None)]


def with_spans(folder, spans, times=(0, 10, 20, 30, 40)):
    path = write(folder, timed([(time, 1) for time in times], "time,co2"))
    options = FileOptions(labels=write(folder, spans, "labels.csv"), zone=UTC)
    return [label for *_, label in frames(open_file(path, options=options))]


def test_a_labels_file_labels_the_frames_in_each_range(tmp_path):
    spans = """Label;From;To
b;13.03.2024 10:00:20;13.03.2024 10:00:30
a;13.03.2024 10:00:05;13.03.2024 10:00:20
"""
    assert with_spans(tmp_path, spans) == [None, "a", "b", "b", None]
    days = "from,to,label\n2024-03-13,2024-03-13,a\n"
    assert with_spans(tmp_path, days, (-40000, 0, 50000, 51000)) == [None, "a", "a", None]
    rest_of_day = days.replace("-13,", "-13 11:00,", 1)
    assert with_spans(tmp_path, rest_of_day, (0, 50000, 51000)) == [None, "a", None]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ("from,to,label\n2024-03-13,2024-03-12,a\n", "line 2: `to` is before `from`"),
        ("from,to,label\n2024-03-11,2024-03-14,a\n2024-03-12,2024-03-13,b\n", "lines 2 and 3"),
        ("from,label\n2024-03-13,a\n", "no column 'to'"),
        ("from,to,label\n2024-03-13,soon,a\n", "line 2: 'soon' is not a date"),
    ],
)
def test_a_faulty_labels_file_is_refused(tmp_path, spans, message):
    with pytest.raises(InputError, match=message):
        with_spans(tmp_path, spans)


def record(folder, messages):
    with (folder / "traffic.jsonl").open("wb") as file:
        for time, topic, payload, *retained in messages:
            write_message(
                file, RecordedMessage(START + time, topic, payload.encode(), bool(retained))
            )
    return folder / "traffic.jsonl"


def test_a_recording_is_decoded_as_the_gateway_would(tmp_path):
    sensor = 'co2 = { topic = "tele/+", field = "SCD.CO2", max_age = "15s" }'
    path = record(
        tmp_path,
        [
            (0, "tele/a", '{"SCD": {"CO2": 1}}', "retained"),
            (4, "tele/a", '{"SCD": {"CO2": 400}}'),
            (12, "presence", "ON"),
            (31, "presence", "OFF"),
        ],
    )
    history = open_file(path, model=model_with(tmp_path, sensor, PRESENCE))
    assert [row[1:] for row in frames(history)] == [
        *[([None], None), ([400], None), ([None], "occupied"), ([None], "occupied")],
        ([None], "empty"),
    ]
    with pytest.raises(InputError, match="Add --config"):
        open_file(path)


def test_recorded_labels_join_their_frames(tmp_path):
    topic = "edge/office/label"
    messages = [
        (0, topic, "empty", "retained"),
        *[(time, "co2", str(time)) for time in (1, 2, 3)],
        (3.5, topic, "Occupied"),
        *[(time, "co2", str(time)) for time in (4, 5, 6, 7)],
        (8, topic, f'{{"time": {START + 1.2}, "label": "empty"}}'),
        (9, topic, f'{{"from": {START + 4.5}, "to": {START + 6}, "label": "empty"}}'),
        (9, topic, "nonsense"),
        (9, "edge/office/prediction", f'{{"id": 77, "time": {START + 6}}}'),
        (9, topic, '{"id": 77, "label": "occupied"}'),
    ]
    model = model_with(tmp_path, CO2, 'trigger = ["co2"]')
    labels = [label for *_, label in frames(open_file(record(tmp_path, messages), model=model))]
    assert labels == ["empty", None, "occupied", None, "empty", "occupied", None]


def test_a_recorded_sensor_that_was_never_read_is_noted(tmp_path):
    path = record(tmp_path, [(0, "co2", "high"), (20, "co2", "low")])
    (note,) = open_file(path, model=model_with(tmp_path, CO2)).report()["notes"]
    assert note.startswith("co2 was never read: 'low' is not a number")
