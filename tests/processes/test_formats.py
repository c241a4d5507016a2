"""State that a release has stored opens, whole, in every later one.

tests/data/state-N is a real gateway's folder in format N: the room of tests/office.py after 40
labels. Never regenerate one. Add another when a new format is released.
"""

import shutil

import pytest

from tests.support import DATA
from tests.support.office import Office, write_config
from tests.support.processes import Gateway

RELEASED = [1]


@pytest.mark.parametrize("number", RELEASED)
def test_stored_state_is_served_joined_and_learned_from(tmp_path, broker, number):
    shutil.copytree(DATA / f"state-{number}", tmp_path / "state")
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        status = office.wait_for_status(labels_stored=40, labels_learned=40, state="occupied")
        unlabelled = gateway.folder("office").frames().newest()
        assert office.answers() == ["empty", "occupied"]
        office.label({"id": unlabelled.id}, "occupied")
        after = office.wait_for_status(labels_learned=41, damaged_files=[], problems=[])
        assert after["model_version"] > status["model_version"]
        assert office.answers() == ["empty", "occupied"]
