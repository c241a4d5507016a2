"""`export`, `import` and `rollback`: nothing bad replaces something good, and nothing leaks."""

import base64
import io
import random
import shutil
import zipfile

import numpy as np
import onnx
import pytest

from edge_runtime import InputError, Predictor
from edge_runtime.config.records import Label
from edge_runtime.core.model_file import read_metadata
from edge_runtime.store.versions import Version
from tests.support import DATA
from tests.support.state import CLASSES, Box, shared_model

RELEASED = DATA / "export-1.onnx"


@pytest.fixture(scope="module")
def good(shared):
    return shared_model(shared)


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path)


def with_metadata(content, **changes):
    model = onnx.load_from_string(content)
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | changes)
    return model.SerializeToString()


@pytest.mark.parametrize("release", ["this", "first"])
def test_a_rollback_brings_back_all_that_its_version_needs(box, good, shared, release):
    box.run("import", good if release == "this" else RELEASED)
    box.teach(2)
    box.run("import", shared_model(shared, CLASSES[::-1]))
    box.teach(2)
    assert box.accuracy() < 0.2
    box.run("rollback", "--to", 2)
    for _restart in range(3):
        box.teach(2)
        assert box.accuracy() > 0.97


def test_a_flipped_bit_is_refused_wherever_it_is(box, good, tmp_path):
    content, chance = good.read_bytes(), random.Random(0)
    for at in [*(chance.randrange(len(content)) for _ in range(60)), *range(-80, 0)]:
        damaged = bytearray(content)
        damaged[at] ^= 1 << chance.randrange(8)
        (tmp_path / "bad.onnx").write_bytes(damaged)
        box.run("import", tmp_path / "bad.onnx", status=2)
    with pytest.raises(InputError):
        Predictor(tmp_path / "bad.onnx")
    assert box.folder.versions.numbers() == []


def test_in_a_file_of_the_first_release_a_flipped_weight_is_refused(box, tmp_path):
    content = RELEASED.read_bytes()
    for weights in onnx.load_from_string(content).graph.initializer:
        damaged = bytearray(content)
        damaged[content.index(weights.SerializeToString()) + weights.ByteSize() - 4] ^= 1
        (tmp_path / "bad.onnx").write_bytes(damaged)
        assert "damaged" in box.run("import", tmp_path / "bad.onnx", status=2), weights.name


def test_an_untrained_model_and_one_that_unpacks_to_much_more_are_refused(box, good, tmp_path):
    box.run("export", "-o", tmp_path / "untrained.onnx")
    box.run("import", good)
    assert "learned nothing" in box.run("import", tmp_path / "untrained.onnx", status=2)
    packed = io.BytesIO(base64.b64decode(read_metadata(RELEASED.read_bytes())[1]["checkpoint"]))
    with (
        zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("state/more.npy", "w") as member,
    ):
        np.save(member, np.zeros(20_000_000, np.uint8))
    bomb = with_metadata(RELEASED.read_bytes(), checkpoint=base64.b64encode(packed.getvalue()))
    (tmp_path / "bomb.onnx").write_bytes(bomb)
    assert "unpacks to more" in box.run("import", tmp_path / "bomb.onnx", status=2)
    assert box.folder.versions.numbers() == [1]


@pytest.mark.parametrize("start", ["labels", "a file of the first release"])
def test_an_export_holds_no_readings_labels_or_times(box, shared, tmp_path, start):
    frames = []
    if start == "labels":
        frames = [row.frame for row in box.start_taught(shared, 300).labels()]
    else:
        box.run("import", RELEASED)
    box.run("export", "-o", tmp_path / "model.onnx")
    _, metadata = read_metadata((tmp_path / "model.onnx").read_bytes())
    state = Version.decode(base64.b64decode(metadata.pop("checkpoint"))).state
    assert "frames" not in metadata
    assert max(max(array.shape) for array in state.values()) <= 64  # no axis runs over frames
    del state["forest.leaves"]  # weights, which are large
    numbers = np.concatenate([array.ravel().astype(float) for array in state.values()])
    assert not (np.abs(numbers) > 1e8).any()
    assert not any(f"{frame.id}"[:8] in str(metadata) for frame in frames)
    readings = [value for frame in frames for value in frame.inputs.readings]
    assert np.isin(readings, numbers).sum() <= 2  # each sensor's median

    other = Box(tmp_path / "other")
    other.run("import", tmp_path / "model.onnx")
    for _restart in range(3):
        other.teach(2)
        assert other.accuracy() > 0.97


@pytest.mark.parametrize("state", ["new", "state-1"])
def test_a_model_whose_labels_are_lost_keeps_what_it_knew(box, shared, tmp_path, state):
    if state == "new":
        box.start_taught(shared, 300)
    else:
        shutil.copytree(DATA / state, tmp_path / "state")
    before = box.accuracy()
    box.folder.labels_path.unlink()
    assert "deleted" in box.status()["problems"][0]
    served = [each for each in box.serve(30) if each[1] == "empty"][:6]
    box.give(Label(name, id=frame.id) for frame, name in served)
    box.run("train")
    status = box.status()
    assert (status["labels_stored"], status["labels_learned"], len(status["losses"])) == (6, 6, 1)
    assert box.accuracy() > before - 0.03 > 0.9
