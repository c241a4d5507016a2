"""`train`, `dump`, `rollback`, `status` and `backup` for a model with places."""

import csv
import random

import pytest

from edge_runtime.store.folder import StateFolder
from tests.support.building import CLASSES, readings, write_building
from tests.support.datafiles import START
from tests.support.state import Box


class Rooms(Box):
    def __init__(self, folder, **parts):
        self.config = write_building(folder, 1, ["hall", "attic", "cellar"], **parts)

    def table(self, name, places, rows=30):
        """Every place has the very same rows, which are still different frames."""
        with (path := self.config.parent / name).open("w", newline="") as file:
            write = csv.writer(file).writerow
            write(["time", *["Place"] * bool(places), "co2", "light", "label"])
            for row in range(rows):
                values = readings(random.Random(row), truth := CLASSES[row // 3 % 2]).values()
                for place in places or [None]:
                    write([START + 60 * row, *[place] * bool(places), *values, truth])
        return path

    def counts(self):
        places = self.json("status")["models"]["room"]["places"]
        return {name: each["labels_stored"] for name, each in places.items()}


def test_files_teach_their_places_and_a_mistake_is_undone_at_one(tmp_path):
    box = Rooms(tmp_path)
    both, plain = box.table("both.csv", ["hall", "Attic"]), box.table("plain.csv", [], rows=12)
    result = box.json("train", both)
    assert (result["places"], result["labels_learned"]) == ({"hall": 30, "attic": 30}, 60)
    assert list(result["columns"]["files"]) == [str(both)]
    assert box.json("train", both)["labels_repeated"] == 60
    assert "Add --place" in box.run("train", plain, status=2)
    box.run("train", plain, "--place", "cellar")
    assert box.counts() == {"hall": 30, "attic": 30, "cellar": 12}

    box.run("dump", "-o", dump := tmp_path / "dump.csv")
    header, first, *rest = dump.read_text().splitlines()
    assert header.startswith("frame_id,time,place,co2") and ",attic," in first and len(rest) == 71
    dump.write_text("\n".join([header, first.replace("empty", "occupied"), *rest]))
    result = box.json("train", dump)
    assert (result["labels_corrected"], result["labels_repeated"]) == (1, 71)

    span = "--withdraw", START, START + 60 * 4
    assert "3 places have labels" in box.run("rollback", *span, status=2)
    assert "5 labels withdrawn" in box.run("rollback", *span, "--place", "attic")
    assert "10 labels withdrawn" in box.run("rollback", *span, "--place", "*")
    assert box.counts() == {"hall": 25, "attic": 25, "cellar": 7}
    assert "25 labels" in box.run("status") and "25 stored" in box.run("status", "--place", "hall")
    assert "share its versions" in box.run("rollback", "--place", "hall", status=2)


@pytest.mark.parametrize(
    ("places", "words"),
    [(["hall", "atic"], "line 3: 'atic' is no place. Did you mean 'attic'"), ([" "], "no place")],
)
def test_a_row_of_no_place_is_refused_before_anything_is_stored(tmp_path, places, words):
    box = Rooms(tmp_path)
    assert words in box.run("train", box.table("rooms.csv", places), status=2)
    assert not (tmp_path / "state").exists()


def test_each_place_of_a_watch_model_has_its_own_normal(tmp_path):
    box = Rooms(tmp_path)
    box.edit(('classes = ["empty", "occupied"]', 'task = "watch"\nwarm_up = "50 frames"'))
    box.run("train", box.table("normal.csv", ["hall", "attic"], rows=80), "--ignore", "label")
    assert "Add --place" in box.run("rollback", status=2)
    box.run("rollback", "--place", "attic")
    places = box.json("status")["models"]["room"]["places"]
    assert [each["warm_up"] for each in places.values()] == [1, 0, 0]
    box.run("backup", tmp_path / "copy")
    assert StateFolder(tmp_path / "copy").model("room").at("hall").sensor_models.versions.numbers()


def test_a_follower_stores_files_for_its_learner_and_makes_no_version(tmp_path):
    box = Rooms(tmp_path, model='share = { role = "follower", key_file = "key" }')
    assert box.json("train", box.table("rooms.csv", ["hall"]))["labels_stored"] == 30
    assert not StateFolder(tmp_path / "state").model("room").versions.numbers()
    for command in (["rollback"], ["train"], ["import", "model.onnx"]):
        assert "on the learner" in box.run(*command, status=2)


def test_a_table_that_is_split_keeps_its_zone_and_its_notes(tmp_path):
    box = Rooms(tmp_path, model='share = { role = "follower", key_file = "key" }')
    rows = ["2027-01-01 10:00,hall,500,30,empty", "2027-01-01 10:01,attic,900,400,occupied"]
    lines = ["Time zone: UTC+05:00", "time,place,co2,light,label", *rows, "End of export", ""]
    (path := tmp_path / "rooms.csv").write_text("\n".join(lines))
    assert "End of export" in box.run("train", path)
    with StateFolder(tmp_path / "state").model("room").labels() as labels:
        assert [row.frame.time % 86_400 for row in labels.after(0)] == [5 * 3600, 5 * 3600 + 60]
