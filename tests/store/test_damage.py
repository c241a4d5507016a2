"""Files are cut short, emptied, deleted and garbled. The readable is kept, and the rest told."""

import os
import sqlite3
import stat
from dataclasses import replace

import pytest

from edge_runtime.config.records import Label
from edge_runtime.store import backup
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.label_writer import LabelWriter
from edge_runtime.store.segment import Segment
from tests.support.state import Box


@pytest.fixture
def box(tmp_path):
    box = Box(tmp_path)
    box.give(Label(name, id=frame.id) for frame, name in box.serve(600))
    return box


def repaired(box):
    LabelWriter(box.folder, box.model).repair()
    return box.status()


def flip(path, at, bit=1):
    content = bytearray(path.read_bytes())
    content[at] ^= bit
    path.write_bytes(content)


@pytest.mark.parametrize("cut", [100, 4096, 20_000])
def test_a_file_without_its_end_gives_up_the_rest(box, cut):
    before, path = box.labels(), box.folder.labels_path
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[:-cut])
    status = repaired(box)
    assert 600 * (1 - 2 * max(cut, 4096) / size) < status["labels_stored"] == len(box.labels())
    assert f"{status['labels_stored']} of its 600 labels were rescued" in status["losses"][0]
    assert set(box.labels()) <= set(before)


def test_a_flipped_bit_in_a_row_costs_that_row(box):
    before, path = box.labels(), box.folder.labels_path
    flip(path, path.read_bytes().index(before[300].frame.packed))
    assert "599 of its 600" in repaired(box)["losses"][0]
    assert box.labels() == before[:300] + before[301:]


@pytest.mark.parametrize("how", ["emptied", "deleted"])
def test_a_file_that_is_gone_is_reported(box, how):
    path = box.folder.labels_path
    path.write_bytes(b"") if how == "emptied" else path.unlink()
    assert "it had 600" in box.status()["problems"][0]
    assert "it had 600" in repaired(box)["losses"][0]
    assert repaired(box)["losses"] == box.status()["losses"][:1]


@pytest.mark.parametrize("files", ["labels.db", "labels.db-wal", "labels.*"])
def test_a_file_that_is_deleted_while_in_use_is_written_again(box, files):
    writer = LabelWriter(box.folder, box.model)
    first, second = (Label(name, id=frame.id) for frame, name in box.serve(2))
    box.give([first], writer)
    for path in list(box.folder.path.glob(files)):
        path.unlink()
    box.give([second], writer)
    status = box.status()
    assert (status["labels_stored"], len(box.labels()), len(status["losses"])) == (602, 602, 1)


def test_a_file_that_is_cut_short_while_in_use_is_noticed_at_the_next_label(box):
    writer, path = LabelWriter(box.folder, box.model), box.folder.labels_path
    first, second = (Label(name, id=frame.id) for frame, name in box.serve(2))
    box.give([first], writer)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(sqlite3.DatabaseError):
        box.give([second], writer)
    box.give([second], writer)
    assert "labels were rescued" in box.status()["losses"][-1]
    assert (box.folder.label_damage(), box.labels()[-1].frame.id) == (None, second.id)


def test_a_repeated_range_reads_no_frame_and_a_long_one_stays_within_the_disk(box, monkeypatch):
    served, writer = box.serve(12_000), LabelWriter(box.folder, replace(box.model, max_disk=10**6))
    span = served[0][0].time, served[-1][0].time
    box.give([Label("occupied", id=served[1][0].id), Label("empty", span=span)], writer)
    assert sum(path.stat().st_size for path in box.folder.path.glob("labels.*")) < 450_000
    rows = [row for row in box.labels() if row.frame.time >= span[0]]
    assert {row.target for row in rows} == {"empty"}
    assert sum(row.weight for row in rows) == pytest.approx(32, abs=1)
    assert rows[-1].frame.time > span[1] - 200
    monkeypatch.setattr(Segment, "_decode", None)
    assert {each.changed for each in box.give([Label("empty", span=span)] * 20, writer)} == {0}


def test_a_backup_is_private_and_whole(box, tmp_path):
    box.run("backup", copy := tmp_path / "copy" / "state")
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [copy, *copy.rglob("*")])
    restored = Box(tmp_path / "copy")
    assert (restored.labels(), restored.status()["problems"]) == (box.labels(), [])


def test_a_backup_that_was_stopped_is_refused(box, tmp_path, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(backup, "_faults", die)
    box.run("backup", tmp_path / "copy" / "state", status=130)
    for command in ("run", "status", "train"):
        assert "did not finish" in Box(tmp_path / "copy").run(command, status=2)


@pytest.mark.parametrize("file", ["labels.db", "names.json", "versions/*", "frames/*"])
def test_a_backup_says_what_is_damaged(shared, tmp_path, file):
    box = Box(tmp_path).start_taught(shared, 60)
    path = next(box.folder.path.glob(file))
    content = path.read_bytes()
    marks = {"labels.db": box.labels()[9].frame.packed, "versions/*": b"probabilities"}
    flip(path, content.index(marks[file]) if file in marks else len(content) // 2)
    assert "is damaged" in box.run("backup", tmp_path / "copy", status=1)


def test_a_flipped_bit_in_the_format_marker_is_not_taken_for_a_newer_release(box, tmp_path):
    marker = tmp_path / "state" / "format.json"
    flip(marker, marker.read_bytes().index(b"2"))
    StateFolder(marker.parent).prepare()
    assert "format.json" in box.status()["damaged_files"][0]
