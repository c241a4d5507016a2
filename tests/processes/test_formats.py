"""State that a release has stored opens, whole, in every later one.

tests/data/state-N is a real gateway's folder in format N: the room of tests/office.py after 40
labels. Never regenerate one. Add another when a new format is released.
"""

import shutil

import pytest

from edge_runtime.store.folder import StateFolder
from tests.support import DATA
from tests.support.office import NO_LEARNER, Office, write_config
from tests.support.processes import Gateway
from tests.support.state import Box

RELEASED = [1]


@pytest.mark.parametrize("number", RELEASED)
def test_stored_state_is_served_joined_and_learned_from(tmp_path, broker, number):
    shutil.copytree(DATA / f"state-{number}", tmp_path / "state")
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.wait_for_status(labels_stored=40, labels_learned=40, state="occupied")
        unlabelled = gateway.folder("office").frames().newest()
        assert office.answers() == ["empty", "occupied"]
        # Its model is of an earlier design, and is relearned without waiting for a label.
        status = office.wait_for_status(model_version=4, labels_learned=40, problems=[])
        assert not gateway.folder("office").versions.newest().is_outdated
        assert office.answers() == ["empty", "occupied"]
        office.label({"id": unlabelled.id}, "occupied")
        after = office.wait_for_status(labels_learned=41, damaged_files=[], problems=[])
        assert after["model_version"] > status["model_version"]
        assert office.answers() == ["empty", "occupied"]


def test_every_frame_label_and_version_of_format_1_is_there_before_and_after_migrating(tmp_path):
    """This one has an imported model, labels from a file and live ones, and two withdrawn."""
    shutil.copytree(DATA / "state-1-imported", tmp_path / "state")
    box = Box(tmp_path)

    def contents():
        box.run("dump", "-o", tmp_path / "dump.csv")
        status = box.status()
        assert (status["labels_stored"], status["labels_learned"]) == (16, 16)
        assert (status["problems"], status["damaged_files"]) == ([], [])
        assert (tmp_path / "dump.csv").read_text() == (DATA / "state-1-imported.csv").read_text()
        return (
            box.labels(),
            status["quality"],
            box.folder.runtime_state(),
            box.run("rollback", "--list"),
        )

    files = {path: path.read_bytes() for path in tmp_path.glob("state/**/*.*")}
    before = contents()
    assert all(path.read_bytes() == content for path, content in files.items())
    box.run("backup", tmp_path / "copy")
    assert StateFolder(tmp_path / "copy").format == 1
    with StateFolder(tmp_path / "state").as_gateway():
        assert "earlier release" in box.run("train", status=2)
    box.run("train")  # it also learns the model anew, in today's design
    *after, versions = contents()
    assert (*after, versions.partition("learned\n")[2]) == before
    with box.folder.labels() as labels:
        assert not labels.is_format_1
        assert labels.first_withdrawn_since(3) == 11
    box.teach(1)
    assert len(box.folder.versions.inherited(box.folder.versions.newest()).state["ids"]) == 200
    assert box.accuracy() > 0.95


def test_a_model_of_the_first_design_answers_where_it_cannot_be_relearned(tmp_path, broker):
    shutil.copytree(DATA / "state-1", tmp_path / "state")
    config = write_config(tmp_path, broker.port, top=NO_LEARNER)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        assert office.answers() == ["empty", "occupied"]
        office.wait_for_status(model_version=3, labels_learned=40, problems=[])
        assert office.answers() == ["empty", "occupied"]
        assert gateway.folder("office").versions.newest().is_outdated
