"""Correcting labels and names: each frame keeps one label, and what was learned stays."""

import json
from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pytest

from edge_runtime import Predictor
from edge_runtime.cli.main import main
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Label
from tests.support.datafiles import START, write
from tests.support.state import CLASSES, Box, rooms

NOISE = ("light = {", 'noise = { topic = "noise" }\nlight = {')
ROWS = 12  # of a table


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path, model='every = "10s"')


def table(folder, name="a.csv", seed=0, columns=("co2", "light", "noise")):
    rows = [{"co2": a, "light": b, "noise": a - b} for a, b in rooms(ROWS, seed)[0]]
    lines = [",".join(["time", *columns, "label"])] + [
        ",".join(map(str, [START - 1000.25 + 10 * at, *map(row.get, columns), CLASSES[occupied]]))
        for at, (row, occupied) in enumerate(zip(rows, rooms(ROWS, seed)[1], strict=True))
    ]
    return write(folder, "\n".join(lines), name)


def test_a_withdrawn_label_can_be_given_again_but_not_by_a_retained_message(box):
    (frame, name), *_ = box.teach(4)
    box.run("rollback", "--withdraw", frame.time, frame.time)
    outcomes = box.give([Label(name, id=frame.id, corrects=False), Label(name, id=frame.id)])
    assert [outcome.changed for outcome in outcomes] == [0, 1]
    assert box.json("train")["labels_learned"] == 4


def test_withdrawing_a_corrected_label_undoes_the_first_one_too(box):
    box.teach(10)
    ((frame, name),) = box.teach(1)
    box.teach(3)
    box.give([Label(CLASSES[name == "empty"], id=frame.id)])
    box.run("train")
    assert "from version 1" in box.run("rollback", "--withdraw", frame.time, frame.time)


EDITS = {
    "nothing else": lambda row: row,
    "ids rounded": lambda row: ["1.71032E+12", *row[1:]],
    "times in whole seconds": lambda row: [row[0], row[1][:19] + "Z", *row[2:]],
    "two decimals": lambda row: [*row[:2], *(f"{float(x):.2f}" for x in row[2:4]), *row[4:]],
    "a column emptied": lambda row: [*row[:2], "", *row[3:]],
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_corrected_dump_corrects(box, tmp_path, edit):
    box.run("train", table(tmp_path))
    served = box.teach(8) + box.serve(5)
    box.run("dump", "-o", dump := tmp_path / "dump.csv")
    header, *rows = (line.split(",") for line in dump.read_text().splitlines())
    rows = [[*EDITS[edit]([*row[:4], "empty", *row[5:]]), "a note"] for row in rows]
    dump.write_text("\n".join(map(",".join, [[*header, "Notes"], *rows])))
    wrong = sum(row.target == "occupied" for row in box.labels())
    assert wrong
    result = box.json("train", dump)
    assert (result["labels_added"], result["labels_corrected"]) == (5, wrong)
    assert [row.target for row in box.labels()] == ["empty"] * (ROWS + len(served))
    stored = {row.frame.id: row.frame.packed for row in box.labels()}
    assert all(stored[frame.id] == frame.packed for frame, _ in served)


@pytest.mark.parametrize("first", [("co2", "light", "noise"), ("co2", "light")])
def test_a_file_is_stored_once_though_a_sensor_was_added(box, tmp_path, first):
    box.run("train", table(tmp_path, columns=first))
    box.edit(NOISE)
    assert box.json("train", table(tmp_path))["labels_stored"] == ROWS
    assert all(row.frame.inputs.readings.size == 3 for row in box.labels())
    assert box.json("train", table(tmp_path))["labels_repeated"] == ROWS
    before = [row.frame for row in box.labels()]
    box.edit(("co2 = {", "# co2 = {"))
    assert box.json("train", table(tmp_path))["labels_repeated"] == ROWS
    assert [row.frame for row in box.labels()] == before


def test_a_file_is_stored_once_though_a_new_sensor_moves_its_frames(box, tmp_path):
    lines = ["time,sensor,value,label"]
    for at in range(20):
        lines += [
            f"{START + 10 * at + late},{name},{at},empty"
            for late, name in enumerate(["noise", "co2"])
        ]
    file = write(tmp_path, "\n".join(lines).replace("empty", "occupied", 12))
    box.edit(('"10s"', '"20s"'))
    before = box.json("train", file)["labels_stored"]
    box.edit(NOISE)
    assert box.json("train", file)["labels_stored"] == before


def test_two_rooms_with_the_same_dates_keep_all_their_rows(box, tmp_path):
    files = table(tmp_path, "kitchen.csv", seed=1), table(tmp_path, "hall.csv", seed=2)
    assert box.json("train", *files)["labels_stored"] == 2 * ROWS
    assert box.json("train", *files[::-1])["labels_repeated"] == 2 * ROWS
    refusal = box.run("train", files[0], table(tmp_path, columns=["co2"]), status=2)
    assert "both give the sensor 'co2'" in refusal


def test_exports_of_one_place_that_overlap_are_merged(box, tmp_path):
    def export(start, end):
        changes = [start + 1, *range(start + 20, end, 20)]  # it begins with the state at its start
        lines = [f"sensor.co2,{at // 20},{START + at}" for at in changes]
        lines += [f"label,{CLASSES[at // 20 % 2]},{START + at}" for at in changes]
        return write(
            tmp_path, "\n".join(["entity_id,state,last_changed", *lines]), f"{start}-{end}"
        )

    merged, whole = (
        box.json("train", *files, "--dry-run")
        for files in ([export(0, 400), export(200, 600)], [export(0, 600)])
    )
    assert merged["labelled_frames"] == whole["labelled_frames"]


def test_evaluate_and_train_make_the_same_frames_and_a_range_weighs_as_it_does_live(box, tmp_path):
    rows = [f"{START + 2 * at},{at if at % 2 else ''},{'' if at % 2 else at}" for at in range(600)]
    file = write(tmp_path, "\n".join(["time,co2,light", *rows]))
    spans = f"from,to,label\n{START},{START + 99},empty\n{START + 100},{START + 1200},occupied"
    options = file, "--labels", write(tmp_path, spans, "labels.csv")
    with redirect_stdout(printed := StringIO()):
        assert main(["evaluate", *map(str, options), "--config", str(box.config), "--json"]) == 0
    assert json.loads(printed.getvalue())["rows"] == box.json("train", *options)["frames"] == 121
    weights = [sum(row.weight for row in box.labels() if row.target == name) for name in CLASSES]
    assert weights == pytest.approx([11, 32])


@pytest.mark.parametrize(
    "edits",
    [
        [("co2 =", "air ="), ("light =", "lux =")],
        [("co2 =", "x ="), ("light =", "co2 ="), ("x =", "light =")],
        [("light =", "lux ="), ("office/light", "new"), ("every", 'renamed.light = "lux"\nevery')],
        [('"occupied"', '"in use"'), ("every", 'renamed.occupied = "in use"\nevery')],
    ],
    ids=["same sources", "swapped", "a new source too", "a class"],
)
def test_a_rename_keeps_labels_and_weights(box, shared, tmp_path, edits):
    box.start_taught(shared, 60)
    before = (
        box.accuracy(),
        [row.frame.inputs_for(row.frame.layout).readings for row in box.labels()],
    )
    box.edit(*edits)
    assert box.accuracy() == before[0] > 0.97
    box.teach(6)
    layout = FrameLayout.of(box.model.spec)
    assert {row.target for row in box.labels()} == set(layout.classes)
    assert np.array_equal(
        [row.frame.inputs_for(layout).readings for row in box.labels()[:60]], before[1]
    )
    box.run("rollback")
    assert box.accuracy() == before[0]
    box.run("export", "-o", tmp_path / "model.onnx")
    exported = Predictor(tmp_path / "model.onnx")
    assert (exported.sensors, exported.classes) == layout


def test_a_sensor_that_takes_the_name_of_one_that_is_gone_does_not_take_its_readings(box):
    served = box.teach(6)
    box.edit(("co2 = {", "# co2 = {"), ("\nlight =", "\nco2 ="))
    stored = [row.frame.inputs_for(FrameLayout.of(box.model.spec)).readings for row in box.labels()]
    assert np.array_equal(stored, [frame.inputs.readings[1:] for frame, _ in served])


@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.parametrize(
    ("edits", "gone"),
    [
        ([('"occupied"', '"in use"')], "occupied"),
        ([("light =", "lux ="), ("office/light", "new")], "light"),
    ],
)
def test_a_config_that_orphans_what_was_learned_says_so(box, shared, edits, gone, learned):
    if learned:
        box.start_taught(shared, 20)
    else:
        box.give(Label(name, id=frame.id) for frame, name in box.serve(8))
    box.edit(*edits)
    assert box.accuracy() is None
    assert f'dropped = ["{gone}"]' in box.status()["problems"][0]
    assert gone in box.run("train", status=2)
    assert gone in box.run("check", "--offline")
    box.edit(("every", f'dropped = ["{gone}"]\nevery'))
    assert box.status()["problems"] == []
    if learned:  # with one class left, it would be sure of that one whatever it saw
        assert (box.accuracy() is None) == (gone == "occupied")
    box.teach(16)
    assert box.accuracy() > 0.9


@pytest.mark.parametrize(
    ("setting", "words"),
    [('renamed.a = "lihgt"', "Did you mean 'light'?"), ('renamed.co2 = "light"', "still in use")],
)
def test_a_rename_that_cannot_be_meant_is_refused(box, setting, words):
    box.edit(("every", f"{setting}\nevery"))
    assert words in box.run("train", status=2)
