"""Through any sequence of operations and one damaged file, the stored labels are those of a plain
dict, or their loss is reported."""

import os
import random
import shutil

import pytest

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label
from edge_runtime.store.label_writer import LabelWriter
from tests.support.state import CLASSES, Box, shared_model

# Each of the usual seeds damages another file, or in another way.
SEEDS = range(int(os.environ.get("REFERENCE_SEEDS", "0"))) or (0, 1, 2, 4, 6, 7, 8, 11)
STEPS = 30


class Installation:
    """A box beside the reference: the index of each labelled frame's class, by the frame's id."""

    def __init__(self, folder, chance, exported):
        self.box, self.chance, self.exported = Box(folder, model="renamed = {}"), chance, exported
        self.reference, self.former = {}, {}
        self.frames = [frame for frame, _ in self.box.serve(60)]
        self.writer = LabelWriter(self.box.folder, self.box.model)

    def label(self, frames=None):
        target = self.chance.randrange(2)
        for frame in frames or self.chance.sample(self.frames, 5):
            label = Label(self.box.model.spec.classes[target], id=frame.id)
            (outcome,) = self.box.give([label], self.writer)
            if not isinstance(outcome, LabelRefused):  # as for a damaged frame, which is reported
                self.reference[frame.id] = target

    def correct(self):
        self.label([frame for frame in self.frames if frame.id in self.reference][::3])

    def withdraw(self):
        start = self.chance.randrange(len(self.frames))
        some = self.frames[start : start + 10]
        gone = [frame for frame in some if self.reference.pop(frame.id, None) is not None]
        if gone:
            self.box.run("rollback", "--withdraw", some[0].time, some[-1].time)

    def learn(self):
        if not self.box.status()["problems"]:
            self.box.run("train")

    def import_model(self):
        self.box.run("import", self.exported)

    def roll_back(self):
        if versions := list(self.box.folder.versions.newest_first()):
            self.box.run("rollback", "--to", self.chance.choice(versions).number)

    def rename(self):
        """A class or a sensor. The config goes on saying what its first name was."""
        first = self.chance.choice([*CLASSES, "co2", "light"])
        old, new = self.former.get(first, first), f"name{self.chance.randrange(10**6)}"
        self.former[first] = new
        before = next(
            line for line in self.box.config.read_text().splitlines() if "renamed" in line
        )
        pairs = ", ".join(f'{was} = "{now}"' for was, now in (self.former | {old: new}).items())
        name = (f'"{old}"', f'"{new}"') if first in CLASSES else (f"\n{old} =", f"\n{new} =")
        self.box.edit((before, "RENAMED"), name, ("RENAMED", f"renamed = {{ {pairs} }}"))
        self.restart()

    def restart(self, meanwhile=lambda: None):
        """Half the time as after a kill, which leaves SQLite's log behind."""
        state = self.box.config.parent / "state"
        if self.chance.random() < 0.5:
            shutil.copytree(state, state.with_name("killed"))
            self.writer.close()
            shutil.rmtree(state)
            state.with_name("killed").rename(state)
        else:
            self.writer.close()
        meanwhile()
        self.box.folder.save_names()
        self.writer = LabelWriter(self.box.folder, self.box.model)
        self.writer.repair()

    def damage_a_file(self):
        files = sorted(path for path in self.box.config.parent.glob("state/**/*") if path.is_file())
        path = self.chance.choice([*files, *[each for each in files if ".db" in each.name] * 4])
        content = bytearray(path.read_bytes() or b"0")
        filled = [at for at, byte in enumerate(content) if byte] or [0]
        content[self.chance.choice(filled)] ^= 1 << self.chance.randrange(8)
        how = self.chance.choice(
            [None, b"", content[: self.chance.choice(filled)], content, content]
        )
        path.unlink() if how is None else path.write_bytes(how)

    def check(self, may_have_lost=False):
        classes = self.box.model.spec.classes
        stored = {row.frame.id: row.target for row in self.box.labels()}
        expected = {frame_id: classes[target] for frame_id, target in self.reference.items()}
        status = self.box.status()
        assert status["labels_stored"] == len(stored)
        if may_have_lost and stored != expected:
            assert status["losses"] or status["problems"]
            self.reference = {key: classes.index(name) for key, name in stored.items()}
        else:
            assert stored == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_stored_labels_equal_the_reference_or_the_loss_is_reported(tmp_path, shared, seed):
    chance = random.Random(seed)
    site = Installation(tmp_path, chance, shared_model(shared))
    usual = [site.label, site.label, site.correct, site.withdraw, site.restart, site.rename]
    damaged_at = chance.randrange(5, STEPS)
    for step in range(STEPS):
        if step == damaged_at:
            site.restart(meanwhile=site.damage_a_file)
        else:
            chance.choice([*usual, site.learn, site.import_model, site.roll_back])()
        site.check(may_have_lost=step == damaged_at)
    site.writer.close()
