"""Files in the shapes that loggers and databases write. The values in all of them are invented."""

import gzip
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from dateutil import tz

from edge_runtime.cli.file_options import no_labelled_frames
from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.samples import open_file
from edge_runtime.datafiles.text import BLOCK
from tests.support.datafiles import START, frames, model_with, write

EXPORTS = Path(__file__).parents[1] / "data" / "exports"
BERLIN = tz.gettz("Europe/Berlin")
HOUR, DAY = 3600, 86_400


def read(path, label=None, model=None, **options):
    options = FileOptions(**{"zone": UTC, **options})
    return open_file(path, label, model=model, options=options, as_live=model is not None)


def series(history):
    """Each sensor's readings, by their seconds after START."""
    rows = frames(history)
    return {
        sensor.name: {time: values[at] for time, values, _ in rows if values[at] is not None}
        for at, sensor in enumerate(history.sensors)
    }


def notes(history):
    return " ".join(history.report()["notes"])


def since_start(moment):
    return datetime.fromisoformat(moment).timestamp() - START


def temp_model(folder, column="temp"):
    sensor = f'temp = {{ topic = "t", column = "{column}", max_age = "1s" }}'
    return model_with(folder, sensor, classes='["a", "b"]')


THREE_ROWS = {0: 20.5, 60: 20.6, 120: 20.7}
JULY, AUTUMN = since_start("2024-07-13T10:00Z"), since_start("2024-10-27T02:00Z")
SAMPLES = {
    "item-value.csv": {"Temp": {0: 20.5, 60: 20.6}, "CO2": {0: 800, 60: 820}},
    "zone-in-header.csv": {
        "Temp, °F (LGR S/N: 1)": {7 * HOUR: 50.1, 7 * HOUR + 600: 51.4, 7 * HOUR + 1200: 50.8}
    },
    "newest-first.csv": {"temp": {AUTUMN - 1800 * n: n + 0.5 for n in range(6)}},
    "toa5.dat": {
        "AirT": {60 * n: 20 + n % 7 / 4 for n in range(12)},
        "RH": {60 * n: 40 + n % 5 for n in range(12)},
    },
    "stray-commas.csv": {"T": {8 * HOUR: 13.6, 9 * HOUR: 13.3, 10 * HOUR: 11.9}},
    "windows-1252.csv": {"temp (°C)": {0: 20.5, 60: 20.6}},
    "utf-16.csv": {"temp": {0: 20.5, 60: 20.6}},
    "footer.csv": {"temp": THREE_ROWS},
    "torn.csv": {"temp": THREE_ROWS},
    "joined.csv": {"temp": THREE_ROWS | {DAY: 20.1}},
    "twin-columns.csv": {
        "temp": {0: 20.5, 60: 20.6},
        "Watt (1)": {0: 10, 60: 11},
        "Watt (2)": {0: 12, 60: 13},
    },
    "zone-name.csv": {"temp": {JULY: 20.5, JULY + 60: 20.6}},
    "midnight.csv": {"temp": {13 * HOUR: 20.5, 14 * HOUR: 20.6}},
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_series(name):
    history = read(EXPORTS / name, zone=BERLIN if name.startswith(("newest", "zone")) else UTC)
    assert series(history) == SAMPLES[name]
    assert len(frames(history)) == max(map(len, SAMPLES[name].values()))


@pytest.mark.parametrize(("name", "line"), [("footer", 6), ("torn", 5), ("joined", 5)])
def test_a_skipped_line_is_noted(name, line):
    assert f"rows of data: 1. First line {line}:" in notes(read(EXPORTS / f"{name}.csv"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("times-across.csv", "line 1: the times run across"),
        ("json-cells.csv", "probe: holds JSON"),
        ("no-times.csv", "has no times"),
        ("year-first.csv", "24/03/13 is ambiguous"),
        ("zone-name.csv", "which zone is CEST? Add --timezone"),
    ],
)
@pytest.mark.parametrize("label", [None, "binary_sensor.presence"])
def test_a_sample_is_refused_with_its_cause(name, message, label):
    message = "for --label" if label and name.startswith("json") else message
    with pytest.raises(InputError, match=re.escape(message)):
        frames(read(EXPORTS / name, label))


@pytest.mark.parametrize(
    ("name", "hall", "shed"),
    [
        ("two-rooms-pivoted.csv", [20, 20.1, 20.2, 20.3], [3, 3.2]),
        ("two-rooms-tagged.csv", [20.5, 20.6], [3.5, 3.6]),
    ],
)
def test_two_rooms_are_two_series(tmp_path, name, hall, shed):
    for column, expected in (("hall.temp", hall), ("shed.temp", shed)):
        history = read(EXPORTS / name, model=temp_model(tmp_path, column))
        assert list(series(history)["temp"].values()) == expected
    with pytest.raises(InputError, match=r"'env\.hall\.temp' or 'env\.shed\.temp'"):
        read(EXPORTS / name, model=temp_model(tmp_path))


@pytest.mark.parametrize("name", ["two-measurements.csv", "twin-columns.csv", "windows-1252.csv"])
def test_a_sensor_finds_its_column(tmp_path, name):
    history = read(EXPORTS / name, model=temp_model(tmp_path))
    assert [row[:2] for row in frames(history)] == [(0, [20.5]), (60, [20.6])]


def test_a_twin_that_is_needed_must_be_told_apart(tmp_path):
    path = EXPORTS / "twin-columns.csv"
    with pytest.raises(InputError, match=re.escape("could mean 'Watt (1)' or 'Watt (2)'")):
        read(path, model=temp_model(tmp_path, "watt"))
    assert series(read(path, model=temp_model(tmp_path, "Watt (2)"))) == {"temp": {0: 12, 60: 13}}


def table(text):
    """@0, @1 and so on stand for the minutes from START."""
    return re.sub(r"@(\d)", r"2024-03-13 10:0\1:00", text)


ROWS = "@0,20.5\n@1,20.6\n@2,20.7\n"
CLEAN = "time,temp\n" + ROWS
TOA5 = '"TOA5","Shed","CR6","7"\n"TIMESTAMP","RECORD","temp"\n"TS","RN","C"\n"","","Avg"\n'
LOCAL = ROWS.replace("@", "2024-03-13 11:0").replace(",", ":00,")
SAME = {
    "summary rows": CLEAN + "\nMinimum,20.5\nMaximum,20.7\nMittelwert,20.6\nCount:,3\n",
    "footer of several lines": CLEAN + "---\nEnd of report\nExported on,2024-04-01\nPage 1 of 1\n",
    "footer like a table": CLEAN + "Made by MeterApp, Inc., in Oslo\nDate,Signature\nmean,20.6\n",
    "footer with a time": CLEAN + "Made at 12:00,2024-04-01\n",
    "footer of psql": CLEAN + "(3 rows)\n",
    "message between rows": CLEAN.replace("@1", "Logger restarted\nWARN,low battery\n@1"),
    "row commented out": CLEAN.replace("@1", "#@5,99\n@1"),
    "row without a time": CLEAN.replace("@0", ",99\n@0"),
    "torn after its time": CLEAN + "2024-03-13 10:0",
    "torn in quotes": CLEAN + '"2024-03-13 10:0',
    "torn in a number": "time,temp,by\n@0,20.5,\n@1,20.6,\n@2,20.7,\n@3,2",
    "torn in its last date": "temp,time\n20.5,@0\n20.6,@1\n20.7,@2\n20.8,2024-03-1",
    "torn, and restarted": CLEAN.replace("@1", "2024-03-1\n@1"),
    "NULs of a power cut": CLEAN.replace("@1", "\0" * 90 + "@1") + "\0" * 90,
    "no last line end": CLEAN.strip(),
    "joined, in another order": "time,temp\n@0,20.5\nTemp,Time\n20.6,@1\n20.7,@2\n",
    "joined, with more columns": "time,temp\n@0,20.5\ntime,hum,temp\n@1,40,20.6\n@2,41,20.7\n",
    "joined, with titles": "Shed\ntime,temp\n,°C\n@0,20.5\nShed\ntime,temp\n,°C\n" + ROWS[8:],
    "joined TOA5": f'{TOA5}"@0",7,20.5\n{TOA5}"@1",8,20.6\n"@2",0,20.7\n',
    "three rows of units": "time,temp\nyyyy-mm-dd,°C\n,1 min\n,Avg\n" + ROWS,
    "settings above": "Device,Shed\nSerial,12345\nStart,@0\nEnd,@2\n\n" + CLEAN,
    "padded with commas": "time;temp,,\n@0;20,5,\n@1;20,6,\n@2;20,7,\n",
    "padded with semicolons": CLEAN.replace("\n", ";;\n"),
    "JSON beside it": "time,temp,raw\n" + ROWS.replace("\n", ',"{""on"": true}"\n'),
    "twin times that agree": "time,temp,time,hum\n@0,20.5,@0,1\n@1,20.6,@1,1\n@2,20.7,@2,1\n",
    "rows given twice": CLEAN + ROWS,
    "offset in the name": "Time (UTC+1),temp\n" + LOCAL,
    "bare offset in the name": "Timestamp (+01:00),temp\n" + LOCAL,
    "zone in the name": "Date [Europe/Berlin],temp\n" + LOCAL,
    "abbreviation in the name": "Date-Time (CST),temp\n" + LOCAL.replace(" 11", " 04"),
    "UTC in the name": "time_utc,temp\n" + ROWS,
    "zone among the units": "time,temp\nGMT+01:00,°C\n" + LOCAL,
    "zone in a comment": "# Time zone: Europe/Berlin\ntime,temp\n" + LOCAL,
    "zone in a table above": "latitude,timezone\n52.5,Europe/Berlin\n\ntime,temp\n" + LOCAL,
    "UTC only for the export": "Exported @0 UTC\ntime,temp\n" + LOCAL.replace(" 11", " 05"),
    "abbreviation in cells": "time,temp\n" + LOCAL.replace(" 11", " 05").replace(",", " CDT,"),
    "zone in cells": "time,temp\n" + LOCAL.replace(",", " Europe/Berlin,"),
    "zone in cells, by Java": "time,temp\n" + LOCAL.replace(",", "+01:00[Europe/Berlin],"),
    "zone in cells, by a browser": "time,temp\n" + LOCAL.replace(",", " GMT+0100 (Central Time),"),
    "zone in a column": "time,timezone,temp\n" + LOCAL.replace(",", ",Europe/Berlin,"),
    "a database's ids": "id,time,sensor,value\n1,@0,temp,20.5\n2,@1,temp,20.6\n3,@2,temp,20.7\n",
    "its name after the value": "time,val,what\n" + ROWS.replace("\n", ",temp\n") + "@3,7,wind\n",
    "zone in a column of offsets": "time,utc_offset,temp\n" + LOCAL.replace(",", ",+01:00,"),
    "zone as an offset above": "Logger,7\nUTC Offset,+01:00\ntime,temp\n" + LOCAL,
    "zone column that --timezone explains": "time,timezone,temp\n"
    + LOCAL.replace(" 11", " 05").replace(",", ",Central Standard Time,"),
    "zone repeated by each part": f"# zone: UTC\n{CLEAN}# zone: UTC\n{CLEAN}",
    "UTC denied in a title": "# All times are local time, not UTC\ntime,temp\n"
    + LOCAL.replace(" 11", " 05"),
    "UTC beside local time": "Local Time,UTC Time,temp\n" + ROWS.replace("@", "2024-03-13 11:00,@"),
    "AM or PM in a column": "Date,Time (UTC+12),AM/PM,temp\n"
    + ROWS.replace(",", ",PM,").replace("@", "3/13/2024,10:0"),
    "dots in the time of day": "Aika,temp\n" + ROWS.replace("@", "13.3.2024 10.0"),
    "h in the time of day": "Date,Heure,temp\n" + ROWS.replace("@", "13/03/2024,10h0"),
    "digits alone": "time,temp\n" + ROWS.replace("@", "20240313100"),
    "another time among the values": "time,hum,last_seen,temp\n" + ROWS.replace(",", ",1,@9,"),
    "a sensor beside the value": "time,sensor,value,temp\n" + ROWS.replace(",", ",s1,3,"),
    "any name for the series": "time,Messstelle,value,unit\n"
    "@0,temp,20.5,C\n@1,temp,20.6,C\n@2,temp,20.7,C\n@3,wind,3,m/s\n",
    "WinCC": "VarName;TimeString;VarValue;Time_ms\ntemp;@0;20,5;45364416666\n"
    "rpm;@0;7;45364416666\ntemp;@1;20,6;45364417361\ntemp;@2;20,7;45364418055\n",
}


@pytest.mark.parametrize("name", SAME)
def test_a_shape_gives_the_clean_series(tmp_path, name):
    is_local = name.startswith(("abbreviation", "UTC", "zone"))
    zone = tz.gettz("America/Chicago") if is_local else UTC
    history = read(write(tmp_path, table(SAME[name])), model=temp_model(tmp_path), zone=zone)
    assert {(time, values[0]) for time, values, _ in frames(history)} == THREE_ROWS.items()


REFUSED = {
    "line 6: this row is in another table": CLEAN + "Timestamp,power\n@3,900\n",
    "line 5: this row is in another table": "a,b,y\n1,2,p\n3,4,q\na,c,y\n1,2,p\n",
    "line 4: this row is in another table": "Time GMT-7,temp\n@0,1\nTime GMT-8,temp\n@1,1\n",
    "tables side by side": "time,a,time,b\n@0,1,@5,2\n@1,1,@6,2\n",
    "from 'b Time' on": "a Time,a,b Time,b\n@0,1,@0,2\n@1,1,@2,2\n",
    "line 3: 2 cells under 3": "time       hum temp\n1710324000 40  20\n1710324060     21\n",
    "the last column has no name": "time,temp,\n@0,20,5\n@1,20,6\n",
    "line 4: the zone changes": "# Time zone: UTC\ntime,temp\n@0,1\n# Time zone: UTC+2\n@1,1\n",
    "13/03/21 is ambiguous": "time,temp\n13/03/21,1\n13/03/22,2\n13/03/23,2\n",
    "24.03.13 is ambiguous": "date,temp\n24.03.13,1\n24.03.14,2\n",
    "'2024-03-13 0.41' is not a date": "time,temp\n2024-03-13 0.41,1\n",
    "'2024-03-13 10.5' is not a date": "time,temp\n2024-03-13 10.5,1\n",
    "line 1: the times run across": "date,00:00,00:30\n2024-03-13,1,2\n2024-03-14,3,4\n",
    "line 2: the times run across": "Energy\n,1710324000,1710324060\na,1,2\nb,3,4\n",
    "line 3: the times run across": "Bill\nkWh\nmeter,2024-01,2024-02\ngrid,1,2\n",
    "has no times": "item,value,unit\nco2,800,ppm\ntemp,20,C\nco2,810,ppm\ntemp,21,C\n",
    "line 5: '2024-03-13 10:02024-03": CLEAN + "2024-03-13 10:0@5,1\n",
    "24/03/13 is ambiguous": "time,temp\n24/03/13 10:00,1\n24/03/13 11:00,2\n",
    "15/01/24 is ambiguous": "time,temp\n15/11/23,1\n15/12/23,2\n15/01/24,2\n",
    "lines 2 and 3 give different values": "time,temp\n@0,20\n@0,3\n@1,21\n@1,4\n",
    "lines 2 and 5 give different values": CLEAN + ROWS.replace("20.", "3."),
    "which zone is PDT": "Date-Time (PDT),temp\n" + ROWS,
    "'2024-03-13 24:30' is not a date": CLEAN + "2024-03-13 24:30,1\n",
    "is JSON, XML or binary": '<?xml version="1.0"?>\n<Workbook>\n<Row>1</Row>\n',
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_shape_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(InputError, match=re.escape(message)):
        frames(read(write(tmp_path, table(REFUSED[message]))))


@pytest.mark.parametrize(
    ("row", "step"),
    [
        ("2024-03-13 00:00:00,10:0{}:00", 60),
        ("3/13/2024 0:00:00,12/30/1899 10:0{}:00", 60),
        ("13/03/2024,10.0{}.00", 60),
        ("13.3.2024,10.0{}", 60),
        ("2024-03-13,100{}", 60),
        ("2024-03-13,1{}", HOUR),
    ],
)
def test_a_time_of_day_is_never_dropped(tmp_path, row, step):
    path = write(tmp_path, "Date,Ora,temp\n" + "".join(f"{row.format(n)},{n}\n" for n in range(3)))
    with pytest.raises(InputError, match="--time DATE,TIME"):
        read(path)
    assert series(read(path, time="Date,Ora")) == {"temp": {0: 0, step: 1, 2 * step: 2}}


def test_a_zone_column_that_is_not_understood_is_named_and_can_be_ignored(tmp_path):
    path = write(tmp_path, table("time,timezone,temp\n" + ROWS.replace(",", ",3600,")))
    with pytest.raises(InputError, match="which zone is '3600'"):
        read(path, zone=None)
    assert read(path, zone=None, ignore=("timezone",)).report()["time"] == ["time"]


def test_columns_may_be_named_by_numbers(tmp_path):
    found = series(read(write(tmp_path, table("time,0.5,101\n" + ROWS.replace("\n", ",4\n")))))
    assert (list(found), found["0.5"]) == (["0.5", "101"], THREE_ROWS)


def two_rooms(tag, rooms=("hall", "shed"), lag=0, rows=4, grouped=False):
    lines = [
        (room * grouped, f"{START + 60 * n + lag * room:.0f},{rooms[room]},{(20, 3)[room]}.5\n")
        for n in range(rows)
        for room in (0, 1)
    ]
    return f"time,{tag},temp\n" + "".join(line for _, line in sorted(lines))


MIXED = {
    "any name, at the same times": two_rooms("Raum"),
    "any name, one room after the other": two_rooms("Raum", lag=7, grouped=True),
    "any name, far down the file": two_rooms("Raum", lag=7, rows=4000, grouped=True),
    "spelled two ways": two_rooms("room").replace("shed", "Shed").replace("Shed", "shed", 1),
    "two rows": two_rooms("Raum", rows=1),
    "any name, in turns": two_rooms("Raum", lag=7),
    "a usual name, at other times": two_rooms("device", lag=7),
    "numbered": two_rooms("sensor_id", ("1", "2"), lag=7),
    "numbered, at the same times": two_rooms("channel", ("1", "2")),
}


@pytest.mark.parametrize("name", MIXED)
def test_mixed_series_are_told_apart(tmp_path, name):
    found = series(read(write(tmp_path, MIXED[name])))
    assert list(found) in (["hall.temp", "shed.temp"], ["1.temp", "2.temp"])
    assert [set(readings.values()) for readings in found.values()] == [{20.5}, {3.5}]
    with pytest.raises(InputError, match=r"could mean '(hall|1)\.temp' or"):
        read(tmp_path / "data.csv", model=temp_model(tmp_path))


def test_words_that_alternate_are_no_tag_unless_the_values_jump_with_them(tmp_path):
    rows = "".join(f"@{n},{('fill', 'drain')[n % 2]},2{n}\n" for n in range(9))
    history = read(write(tmp_path, table("time,step,temp\n" + rows)))
    assert [sensor.name for sensor in history.sensors] == ["step", "temp"]


def test_two_tags_with_unusual_names_must_be_named(tmp_path):
    rows = [
        f"@{n},{house},{floor},{('heat', 'idle')[n // 2]},{n}\n"
        for n in range(4)
        for house in "ab"
        for floor in ("up", "down")
    ]
    path = write(tmp_path, table("time,Haus,Etage,mode,temp\n" + "".join(rows)))
    with pytest.raises(InputError, match="--series"):
        read(path)
    history = read(path, series="Haus,Etage")
    assert [s.name for s in history.sensors][:4] == [
        "a.up.mode",
        "a.up.temp",
        "a.down.mode",
        "a.down.temp",
    ]


def test_the_user_has_the_last_word_on_series(tmp_path):
    path = write(tmp_path, two_rooms("depth", ("0.1", "0.5")))
    with pytest.raises(InputError, match="--series"):
        read(path)
    assert list(series(read(path, series="depth"))) == ["0.1.temp", "0.5.temp"]
    assert read(path, series="none").length == 8
    path = write(tmp_path, two_rooms("room", lag=7))
    assert read(path, series="none").report()["categories"] == {"room": ["hall", "shed"]}
    model = model_with(tmp_path, 'room = { topic = "r", map = ["hall", "shed"] }')
    assert read(path, model=model).report()["used"] == {"room": "room"}


def test_a_room_keeps_its_own_labels(tmp_path):
    text = "time,room,temp,label\n@0,hall,20,a\n@0,shed,3,b\n@1,hall,21,a\n@1,shed,4,b\n"
    path = write(tmp_path, table(text))
    assert frames(read(path, model=temp_model(tmp_path, "hall.temp"))) == [
        (0, [20], "a"),
        (60, [21], "a"),
    ]
    with pytest.raises(InputError, match="line 3: each series has its own labels"):
        frames(read(path))


def test_a_logger_that_is_faster_than_its_times_is_one_series(tmp_path):
    rows = "".join(f"13.03.2024 10:0{n // 2},{n}\n" for n in range(6))
    history = read(write(tmp_path, "time,temp\n" + rows))
    assert [values for _, values, _ in frames(history)] == [[n] for n in range(6)]
    assert "lines 2 and 3 give different values for one time" in notes(history)


@pytest.mark.parametrize("direction", [1, -1])
def test_each_series_passes_the_repeated_hour_in_order(tmp_path, direction):
    hours = list(enumerate(["01", "02", "02", "03"]))[::direction]
    rows = [f"2024-10-27 {hour}:00,{name},{n}\n" for n, hour in hours for name in "ab"]
    history = read(write(tmp_path, "time,sensor,value\n" + "".join(rows)), zone=BERLIN)
    expected = {AUTUMN + (n - 3) * HOUR: n for n in range(4)}
    assert series(history) == {"a": expected, "b": expected}


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ("13/03/24 14/03/24", "2024-03-13"),
        ("13.03.24 13.03.24", "2024-03-13"),
        ("2024-02-29T24:00:00Z 2024-03-02T00:00:00Z", "2024-03-01"),
        ("31.12.2023,24:00 01.01.2024,01:00", "2024-01-01"),
    ],
)
def test_dates_are_read_as_they_were_meant(tmp_path, cells, first):
    header = "date,time,temp\n" if "," in cells else "date,temp\n"
    history = read(write(tmp_path, header + "".join(f"{cell},1\n" for cell in cells.split())))
    assert frames(history)[0][0] == since_start(f"{first}T00:00Z")


def test_the_year_comes_first_on_request():
    history = read(EXPORTS / "year-first.csv", dates="ymd")
    assert series(history) == {"temp": {0: 1.5, DAY: 2.5, 2 * DAY: 2.1}}


def test_a_lack_of_labels_is_reported_with_the_times_that_were_read(tmp_path):
    history = read(write(tmp_path, table(CLEAN)))
    assert "2024-03-13T10:00:00.000Z to 2024-03-13T10:02:00.000Z" in no_labelled_frames(history)


def test_a_file_of_ranges_may_give_its_zone(tmp_path):
    ranges = "# times are UTC+1\nfrom,to,label\n2024-03-13 11:01,2024-03-13 24:00,a\nBy the shed\n"
    history = read(write(tmp_path, table(CLEAN)), labels=write(tmp_path, ranges, "ranges.csv"))
    assert [label for *_, label in frames(history)] == [None, "a", "a"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("before", [0, BLOCK - 22])
def test_words_survive_their_encoding_anywhere_in_a_file(tmp_path, encoding, before):
    padding = ("1," + "a" * 97 + "\n") * (before // 100) + "1," + "a" * (before % 100 + 1) + "\n"
    path = tmp_path / "data.csv"
    path.write_text(f"x,label\n{padding}2,geöffnet é\n3,µg/m³ €\n", encoding=encoding)
    assert read(path).classes[-2:] == ("geöffnet é", "µg/m³ €")


def test_utf8_with_few_words_is_not_taken_for_windows_text(tmp_path):
    rows = "".join(f"{n * n},{n}.5,occupied\n" for n in range(15)) + "1,\N{MINUS SIGN}2.5,empty\n"
    assert frames(read(write(tmp_path, "co2,temp,label\n" + rows)))[-1][1] == [1, -2.5]


def test_an_untimed_table_loses_its_units_and_its_footer(tmp_path):
    for units in ("-,-,", "[m],kg,"):
        history = read(write(tmp_path, f"a,b,label\n{units}\n1,2,p\nERR,,q\nby the meter,,\n"))
        assert frames(history, 0) == [(0, [1, 2], "p"), (1, [None, None], "q")]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, None])
def test_a_workbook_or_an_archive_is_refused(tmp_path, method):
    path = tmp_path / "data.xlsx"
    if method is None:
        path.write_bytes(gzip.compress(table(CLEAN).encode(), mtime=0))
    else:
        with zipfile.ZipFile(path, "w", method) as workbook:
            workbook.writestr("xl/worksheets/sheet1.xml", "<row><c>20.5</c></row>\n" * 50)
    with pytest.raises(InputError, match=r"Save .* as \"?CSV"):
        read(path)


def test_files_that_cover_the_same_times_are_merged_only_if_they_agree(tmp_path):
    def read_beside(rows):
        paths = [write(tmp_path, table(CLEAN)), write(tmp_path, table(rows), "other.csv")]
        return [values[0] for _, values, _ in frames(read(paths, model=temp_model(tmp_path)))]

    assert read_beside("time,temp\n@1,20.6\n@2,20.7\n@3,20.8\n") == [20.5, 20.6, 20.7, 20.8]
    assert read_beside("time,temp\n@1,20.6\n@2,3\n") == [20.5, 20.6, 20.7, 20.6, 3]
