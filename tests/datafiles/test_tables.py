"""Wide files as people save them give the clean file's samples, or say what is ambiguous."""

import gc
import re
import tracemalloc
from datetime import UTC

import pytest
from dateutil import tz
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import as_text, from_text
from edge_runtime.datafiles.options import FileOptions
from edge_runtime.datafiles.samples import open_file
from tests.support.datafiles import START, frames, model_with, write

HEADER = "time,co2,temp,state\n"
BODY = """2024-03-13 10:00:00,1400,21.5,on
2024-03-13 10:01:00,,21.25,off
2024-03-13 10:02:00,650,-3,
2024-03-13 10:03:00,700,0.125,on
"""
CLEAN = HEADER + BODY
EXPECTED = [
    (0, [1400, 21.5], "on"),
    (60, [None, 21.25], "off"),
    (120, [650, -3], None),
    (180, [700, 0.125], "on"),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, text, label="state", **options):
    return open_file(write(folder, text), label, options=FileOptions(**{"zone": UTC, **options}))


def times(spelling):
    return re.sub(r"2024-03-13 10:0(\d):00", lambda found: spelling(int(found[1])), CLEAN)


def each_row(change):
    return "".join(change(n, row) + "\n" for n, row in enumerate(BODY.splitlines()))


SAME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "points for thousands": GERMAN.replace("1400", "1.400"),
    "commas for thousands": CLEAN.replace("1400", '"1,400"'),
    "spaces for thousands": GERMAN.replace("1400", "1 400,0"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "sep line": "sep=;\n" + GERMAN,
    "titles": "Office, first floor\nExported,2024-04-01\n\n" + GERMAN,
    "padded titles": "Office,,,\n,,,\nRoom,Air,,\n" + CLEAN,
    "comments": "# from the logger\n" + CLEAN + "# end, at last\n",
    "units row": HEADER + ",ppm,°C,\n" + BODY,
    "units in cells": re.sub(r"(21\.\d+)", r"\1 °C", CLEAN),
    "empty rows": CLEAN.replace("off\n", "off\n\n  \n,,,\n") + ",,,\n,,,\n",
    "total": CLEAN + "Total,2750,39.875,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("-3,", "-3"),
    "repeated header": CLEAN.replace("off\n", "off\n" + HEADER),
    "NA and ?": CLEAN.replace(",,", ",NA,").replace("-3,", "-3,?"),
    "header case": "Time ,CO2, Temp,STATE\n" + BODY,
    "class spelling": CLEAN.replace("0.125,on", "0.125, ON "),
    "row names as R writes them": HEADER + each_row(lambda n, row: f'"{n + 7}",{row}'),
    "index as pandas writes it": "," + HEADER + each_row(lambda n, row: f"{n},{row}"),
    "ids": "Device ID," + HEADER + each_row(lambda n, row: f"{n * n},{row}"),
    "two time columns": "date," + times(lambda m: f"13/03/2024,10.0{m}.00"),
    "offset": times(lambda m: f"2024-03-13T11:0{m}:00+01:00"),
    "month first": times(lambda m: f"3/13/24 10:0{m} AM"),
    "dotted": times(lambda m: f"13.03.2024 10:0{m}"),
    "month name": times(lambda m: f'"Mar 13, 2024 11:0{m} GMT+1"'),
    "seconds": times(lambda m: f"{START + 60 * m:.0f}"),
    "milliseconds": times(lambda m: f"{START + 60 * m:.0f}000"),
    "nanoseconds": times(lambda m: f"{START + 60 * m:.0f}000000000"),
    "spreadsheet days": times(lambda m: f"{45364 + (600 + m) / 1440:.8f}"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_spelling_gives_the_clean_result(tmp_path, name):
    history = read(tmp_path, SAME[name])
    assert frames(history) == EXPECTED
    assert [sensor.name.casefold() for sensor in history.sensors] == ["co2", "temp"]
    assert history.classes == ("off", "on")
    assert history.length == 4


AMBIGUOUS_DATES = times(lambda m: f"01/02/2024 10:0{m}")
REFUSED = {
    "01/02/2024 is ambiguous. Add `--dates dmy`": AMBIGUOUS_DATES,
    "day first (13/02/2024) and with the month first": times(
        lambda m: "13/02/2024" if m else "02/13/2024"
    ),
    "1.234 is ambiguous. Add `--decimal point`": "a;state\n1.234;on\n5;off\n",
    "1,234 is ambiguous": 'a,state\n"1,234",on\n5,off\n',
    "mixes units (900 W and 1.2 kW)": "power,state\n900 W,on\n1.2 kW,off\n",
    "line 3: 5 cells under 4": CLEAN.replace("21.25", "21,25"),
    "line 3: unexpected end of data": CLEAN.replace("21.25", '"21.25'),
    "line 4: '2024-03-32 10:02:00' is not a date": CLEAN.replace("13 10:02", "32 10:02"),
    "could mean 'state (1)' or 'state (2)'": CLEAN.replace("temp", "state"),
    "Did you mean 'status'": CLEAN.replace("state", "status"),
    "is JSON": '[{"a": 1},\n{"a": 2}]',
    "is empty": "\n",
    "no rows of data": HEADER,
    "no column holds readings": "id,state\n1,on\n2,off\n",
    "more than 100 different labels": "a,state\n" + "".join(f"1,{n}.5\n" for n in range(200)),
    "more than 5000 columns": "a," * 5000 + "state\n" + "1," * 5000 + "on\n",
    "over 1,000,000 characters": CLEAN + "1," * 600_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=re.escape(message)):
        frames(read(tmp_path, REFUSED[message]))


def test_options_settle_what_is_ambiguous(tmp_path):
    assert frames(read(tmp_path, AMBIGUOUS_DATES, dates="dmy"))[0][0] == -41 * 86400
    assert frames(read(tmp_path, AMBIGUOUS_DATES, dates="mdy"))[0][0] == -71 * 86400
    text = "a;state\n1.234;on\n5;off\n"
    assert frames(read(tmp_path, text, decimal="."))[0][1] == [1.234]
    assert frames(read(tmp_path, text, decimal=","))[0][1] == [1234]


def test_a_late_row_settles_the_date_order_and_the_decimal_mark(tmp_path):
    text = "time;a;state\n" + "03/12/2024;1.234;on\n" * 9000 + "03/13/2024 10:00;2,5;off\n"
    rows = frames(read(tmp_path, text))
    assert (rows[0], rows[-1]) == ((-34 * 3600, [1234], "on"), (0, [2.5], "off"))


def test_the_hour_that_repeats_in_autumn_keeps_its_order(tmp_path):
    rows = "".join(
        f"2024-10-27 {at},1,on\n" for at in ("02:00", "02:30", "02:00", "02:30", "03:00")
    )
    history = read(tmp_path, "time,a,state\n" + rows, zone=tz.gettz("Europe/Berlin"))
    first = next(history.samples()).snapshot.time
    assert [time for time, *_ in frames(history, first)] == [0, 1800, 3600, 5400, 7200]


def test_columns_are_sorted_into_sensors_categories_and_the_rest(tmp_path):
    text = "n,level,door,mode,site,remark,NO,state\n" + "".join(
        f"{n},{n % 7},{('true', 'false')[n % 2]},{('off', 'Heat', 'E1')[n % 3]},"
        f"barn,go {n},3,{n % 2}\n"
        for n in range(30)
    )
    history = read(tmp_path, text)
    inputs = [name for sensor in history.sensors for name in sensor.inputs]
    assert inputs == ["level", "door", "mode=e1", "mode=heat", "mode=off", "NO"]
    assert frames(history, 0)[1] == (1, [1, 0, 0, 1, 0, 3], "1")
    assert history.report()["skipped"] == {
        "n": "counts the rows",
        "site": "always the same word",
        "remark": "free text",
    }
    assert [s.name for s in read(tmp_path, text, columns=("N", "level")).sensors] == ["n", "level"]
    assert [s.name for s in read(tmp_path, text, ignore=("mode", "no")).sensors] == [
        "level",
        "door",
    ]


def test_unreadable_cells_and_sentinels_are_missing_and_the_first_are_reported(tmp_path):
    history = read(
        tmp_path, "a,state\n1,on\nERR,on\n-200,on\ninf,on\n2,on\n", missing_values=(-200,)
    )
    assert [values[0] for _, values, _ in frames(history)] == [1, None, None, None, 2]
    (rejected,) = history.report()["rejected"]
    assert rejected["cells"] == 2
    assert rejected["first"].startswith("line 3: 'ERR' is not a number")


def test_classes_are_one_however_they_are_spelled(tmp_path):
    history = read(tmp_path, "a,state\n1,1\n1,1.0\n1,1\n1,None\n1,NA\n1,caf\u00e9\n1,cafe\u0301\n")
    assert [label for *_, label in frames(history)] == ["1", "1", "1", "None", None, "café", "café"]


def test_a_row_in_which_nothing_is_known_is_still_a_row(tmp_path):
    assert read(tmp_path, "a,b,state\n1,,on\n3,4,off\n,,\n").length == 2
    assert len(frames(read(tmp_path, "a,b,state\n1,,on\n,,\n,4,\n,,\n"))) == 4


def test_classes_that_look_like_totals_or_comments_are_kept(tmp_path):
    history = read(tmp_path, "state,a\ntotal,1\n#1,\nmean,2\ntotal,3\n")
    assert [label for *_, label in frames(history)] == ["total", "#1", "mean", "total"]


def test_a_file_without_a_header_has_numbered_columns(tmp_path):
    history = read(tmp_path, "  1.5  2 g\n  2.5  7 h\n  0.5  1 g\n", "3")
    assert frames(history, 0) == [(0, [1.5, 2], "g"), (1, [2.5, 7], "h"), (2, [0.5, 1], "g")]


def test_files_follow_each_other_and_columns_are_matched_by_name(tmp_path):
    first = write(tmp_path, "a,b,y\n1,2,p\n", "first.csv")
    second = write(tmp_path, "Y;B;c\nq;3,5;4\n", "second.csv")
    assert frames(open_file([first, second], "y"), 0) == [
        (0, [1, 2, None], "p"),
        (1, [None, 3.5, 4], "q"),
    ]


def test_a_config_gives_the_sensors_their_order_and_their_rules(tmp_path):
    sensors = """warmth = { topic = "t", column = "Temp", range = [0, 50] }
co2 = { topic = "c", missing_values = [650] }
lux = { topic = "l" }"""
    model, path = model_with(tmp_path, sensors), write(tmp_path, CLEAN)
    with pytest.raises(InputError, match=r"'on' is not one of the classes.*--label-map"):
        open_file(path, "state", model=model)
    options = FileOptions(zone=UTC, label_map={"ON": "occupied", "off": ""})
    history = open_file(path, "state", model=model, options=options)
    assert frames(history)[:3] == [
        (0, [21.5, 1400, None], "occupied"),
        (60, [21.25, None, None], None),
        (120, [None, None, None], None),
    ]
    assert "no column for the sensor 'lux'" in history.report()["notes"][0]


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(rows):
        lines = (f"{START + n},{n}.5,word{n},{n % 2}\n" for n in range(rows))
        path = write(tmp_path, "time,a,b,y\n" + "".join(lines))
        gc.collect()  # tuples that Python keeps for reuse would not be counted
        tracemalloc.start()
        try:
            assert sum(1 for _ in open_file(path, "y").samples()) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # what is loaded or compiled on first use is no growth
    assert peak(22_000) < 1.1 * peak(11_000)


@given(st.text(alphabet="=+-@' \t1a("))
def test_text_for_a_spreadsheet_is_no_formula_and_comes_back(text):
    cell = as_text(text)
    assert from_text(cell) == text
    assert not cell.startswith(tuple("=+-@\t")) or re.fullmatch("[+-]1+", cell)


PIECES = [*',,,;\n\n\n"\t #.-', "1", "2.5", "y", "time", "state", "entity_id", "2024-03-13", "\0"]


@settings(max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_is_read_or_refused(tmp_path, pieces):
    try:
        history = open_file(write(tmp_path, "".join(pieces)))
        assert len(frames(history)) == history.length or history.length is None
    except InputError as error:
        assert "data.csv" in str(error) or "could mean" in str(error)
