"""The state folder's files, with real disks and virtual time."""

from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.stored_frame import Labelled, StoredFrame, packed_size
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.label_writer import LabelWriter
from edge_runtime.store.rollback import roll_back, unlearn, withdraw
from edge_runtime.store.versions import MAX_VERSIONS, Overtaken, Version

SPEC = ModelSpec(sensors=("a", "b"), classes=("no", "yes"))
LAYOUT = FrameLayout.of(SPEC)
MODEL = ModelConfig(name="m", spec=SPEC, sensors=(), every=10)
START = 1_800_000_000


@pytest.fixture
def folder(tmp_path):
    return StateFolder(tmp_path).model("m")


def frame(frame_id, time, uptime=0.0):
    return StoredFrame(frame_id, time, LAYOUT, bytes(packed_size(LAYOUT)), "no", uptime=uptime)


def write(folder, seconds, uptimes=None, max_bytes=10**9):
    writer = FrameWriter(folder.frames(), max_bytes)
    writer.first_id = folder.frames().next_free_id(START)
    for at, second in enumerate(seconds):
        writer.append(frame(writer.first_id + at, START + second, (uptimes or seconds)[at]))
    return writer


def joined(folder, uptime=0.0, **place):
    """The rows that this label stores."""
    writer, target = LabelWriter(folder, MODEL), str(place)
    (outcome,) = writer.commit([LabelGiven("m", Label(target, **place), uptime)])
    writer.close()
    if isinstance(outcome, LabelRefused):
        raise outcome
    with folder.labels() as labels:
        return [row for row in labels.after(0) if row.target == target]


def add_labels(folder, names, first=1, corrects=True):
    with folder.labels(write=True) as labels, labels.transaction():
        rows = [Labelled(frame(at, at), name) for at, name in enumerate(names, first)]
        return labels.add(rows, corrects=corrects)


def version(cursor=0, value=0.0):
    return Version(spec=SPEC, graph=b"g", weights={"w": np.full(99, value)}, cursor=cursor)


def test_a_label_joins_up_to_a_day_late_across_segments(folder):
    first = write(folder, range(0, 100_000, 10)).first_id
    assert len(folder.frames().files()) > 20
    assert joined(folder, 86_400, id=first)[0].frame.time == START
    assert joined(folder, time=START + 50_004)[0].frame.id == first + 5000
    assert joined(folder, time=START + 50_006)[0].frame.id == first + 5001
    rows = joined(folder, span=(START + 3000, START + 40_000))
    assert [row.frame.id - first for row in rows] == list(range(300, 4001))
    assert sum(row.weight for row in rows) == pytest.approx(32)
    for kind, late in [("too_old", {"id": first}), ("no_frame", {"time": START + 200_000})]:
        with pytest.raises(LabelRefused) as refusal:
            joined(folder, 86_401, **late)
        assert refusal.value.kind == kind


def test_a_time_that_was_passed_twice_means_the_newer_run(folder):
    first = write(folder, [0, 10, 20, 30, 40, 15, 25], uptimes=range(0, 70, 10)).first_id
    assert joined(folder, time=START + 21)[0].frame.id == first + 6
    assert joined(folder, time=START + 40)[0].frame.id == first + 4
    rows = joined(folder, span=(START + 5, START + 35))
    assert [row.frame.id - first for row in rows] == [1, 3, 5, 6]


def test_no_frame_is_found_in_the_time_that_the_gateway_was_down(folder):
    write(folder, [0, 10])
    write(folder, [500, 510])
    with pytest.raises(LabelRefused, match="no frame"):
        joined(folder, time=START + 250)


def test_a_torn_or_damaged_record_costs_only_itself_and_no_id_is_reused(folder):
    first = write(folder, range(0, 100, 10)).first_id
    (path,) = folder.frames().folder.iterdir()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content[:-5] + bytes(4096))
    assert len(list(folder.frames().since())) == 8
    assert joined(folder, time=START + 80)[0].frame.id == first + 8
    assert write(folder, []).first_id > first + 10


def test_frames_are_pruned_by_age_and_by_size(folder):
    writer = write(folder, range(0, 100_000, 10), max_bytes=500_000)
    writer.sync_and_prune()
    assert 400_000 < sum(path.stat().st_size for path in folder.frames().folder.iterdir()) < 500_000
    writer.sync_and_prune(oldest_uptime=90_000)
    assert 86_000 < next(folder.frames().since()).uptime <= 90_000


def test_pruning_labels_spares_the_rare_class(folder):
    add_labels(folder, ["yes"] * 20 + ["no"] * 5000)
    with folder.labels(write=True) as labels:
        labels.prune(200_000)
        names, counts = [row.target for row in labels.after(0)], labels.counts()
        assert names.count("yes") == 20
        assert counts.stored == len(names) == 5020 - counts.pruned < 2000
        assert [row.target for row in labels.for_replay(5020, 100)].count("yes") == 20


def test_the_replay_sample_keeps_a_rare_class_rare(folder):
    add_labels(folder, (["no"] * 99 + ["yes"]) * 100)
    with folder.labels() as labels:
        rows = labels.for_replay(10_000, 400)
    weights = {name: sum(row.weight for row in rows if row.target == name) for name in SPEC.classes}
    assert len(rows) <= 400
    assert weights == pytest.approx({"no": 9900, "yes": 100}, rel=0.02)


def test_readable_labels_are_rescued_from_a_damaged_file(folder):
    add_labels(folder, ["no", "yes"] * 1000)
    content = bytearray(folder.labels_path.read_bytes())
    middle = len(content) // 8192 * 4096
    content[middle : middle + 4 * 4096] = bytes(4 * 4096)
    folder.labels_path.write_bytes(content)
    folder.salvage_labels(ValueError("test"))
    with folder.labels() as labels:
        labels.check()
        rows = list(labels.after(0))
    assert 1750 < len(rows) < 2000
    assert all(row.seq == row.frame.id for row in rows)
    assert content in [(folder.path / name).read_bytes() for name in folder.damaged()]


def test_versions_are_bounded_and_reach_far_back(folder):
    for _ in range(300):
        folder.versions.add(version())
        folder.versions.prune(10**9)
    numbers = folder.versions.numbers()
    assert (len(numbers), numbers[0], numbers[-5:]) == (MAX_VERSIONS, 1, [296, 297, 298, 299, 300])
    with pytest.raises(Overtaken):
        folder.versions.add(version(), after=299)


def test_weights_that_are_not_finite_or_not_intact_are_never_loaded(folder):
    with pytest.raises(ValueError, match="finite"):
        folder.versions.add(version(value=np.inf))
    for value in (1.0, 2.0, 3.0):
        folder.versions.add(version(value=value))
    flipped = folder.versions.path(2)
    flipped.write_bytes(flipped.read_bytes().replace(np.float64(2).tobytes(), bytes(8), 1))
    folder.versions.path(3).write_bytes(replace(version(value=np.nan), number=3).encode())
    assert folder.versions.newest(repair=True).number == 1
    assert len(folder.damaged()) == 2
    assert folder.versions.add(version()).number == 4


def test_each_rollback_goes_further_back_and_nothing_is_learned_again(folder):
    for step in (1, 2, 3):
        folder.versions.add(version(cursor=10 * step, value=step))
    assert [roll_back(folder.versions), roll_back(folder.versions)] == [(2, 4), (1, 5)]
    newest = folder.versions.newest()
    assert (newest.weights["w"][0], newest.cursor) == (1, 30)
    with pytest.raises(ValueError, match="no version before 1"):
        roll_back(folder.versions)
    assert roll_back(folder.versions, 3) == (3, 6)


def test_withdrawing_restores_a_version_that_saw_none_of_the_labels(folder):
    add_labels(folder, ["no"] * 40)
    for cursor in (10, 20, 30, 40):
        folder.versions.add(version(cursor))
    assert (withdraw(folder, 15, 18), unlearn(folder)) == (4, 1)
    assert folder.versions.newest().cursor == 10
    assert add_labels(folder, ["no"], first=15, corrects=False) == 0
    assert (withdraw(folder, 35, 36), unlearn(folder)) == (2, None)
    assert (withdraw(folder, 1, 1), unlearn(folder)) == (1, 0)
    with folder.labels() as labels:
        replayed = {row.seq for row in labels.for_replay(40, 100)}
    assert replayed == set(range(1, 41)) - {1, 15, 16, 17, 18, 35, 36}


def test_targets_and_answers_may_be_numbers_and_a_frame_keeps_its_place_and_origin(folder):
    served = frame(1, START)._replace(layout=FrameLayout(("a", "b"), ()), answer=0.0, state=-2.5)
    served = served._replace(place="kitchen", origin="label", step=7)
    FrameWriter(folder.frames(), 10**6).append(served)
    assert folder.frames().get(1) == served
    with folder.labels(write=True) as labels, labels.transaction():
        assert [labels.add([Labelled(served, each)]) for each in (21.5, 21.5, 0.0)] == [1, 0, 1]
        assert labels.get(1, "kitchen")[:2] == (served._replace(state=None), 0.0)
        assert (labels.outcomes(9, "kitchen"), labels.counts(1).waiting) == (
            [(0.0, 0.0, None, None)],
            1,
        )


def test_an_array_that_is_both_weight_and_state_is_written_once():
    weights = {"same": np.arange(10_000.0), "other": np.ones(3), "narrower": np.ones(3, "f4")}
    state = {"same": np.arange(10_000.0), "other": np.zeros(3), "narrower": np.ones(3)}
    content = Version(spec=SPEC, weights=weights, state=state).encode()
    assert len(content) < 1.1 * weights["same"].nbytes
    read = Version.decode(content)
    np.testing.assert_equal((read.weights, read.state), (weights, state))
    assert read.state["narrower"].dtype == np.float64
    assert not np.shares_memory(read.state["same"], read.weights["same"])
