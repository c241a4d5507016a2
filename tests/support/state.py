"""A model's state folder, driven by commands and by the gateway's own writers, without a broker."""

import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import numpy as np

from edge_runtime import Learner
from edge_runtime.cli.main import main
from edge_runtime.config.load import load_config
from edge_runtime.config.records import Label
from edge_runtime.core.events import LabelGiven
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.label_writer import LabelWriter
from edge_runtime.store.loading import load_newest
from tests.support.datafiles import START
from tests.support.office import write_config

CLASSES = ("empty", "occupied")


def rooms(count, seed=0):
    """Readings of CO2 and light, and whether each room is occupied."""
    random = np.random.default_rng(seed)
    occupied = random.random(count) < 0.4
    readings = random.normal([450, 40], [90, 60], (count, 2)) + occupied[:, None] * [450, 360]
    return readings.astype(np.float32), occupied.astype(int)


def export_model(path, classes=CLASSES):
    readings, occupied = rooms(60, seed=5)
    Learner(sorted(classes), ["co2", "light"]).fit(readings, np.array(classes)[occupied]).export(
        path
    )
    return path


def shared_model(shared, classes=CLASSES):
    """The file of `export_model`, for tests that only read it."""
    return shared.folder(_export_into, *classes) / "model.onnx"


def _export_into(folder, *classes):
    export_model(folder / "model.onnx", classes)


def _teach_in(folder, *counts):
    box = Box(folder)
    for count in counts:
        box.teach(count)


class Box:
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.config = write_config(folder, 1, **settings)
        self._frames = 0

    @property
    def model(self):
        return load_config(self.config).models[0]

    @property
    def folder(self):
        return StateFolder(self.config.parent / "state").model_for(self.model)

    def run(self, command, *arguments, status=0):
        """What the command printed."""
        with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
            found = main([command, str(self.config), *map(str, arguments)])
        assert found == status, printed.getvalue()
        return printed.getvalue()

    def json(self, command, *arguments):
        return json.loads(self.run(command, *arguments, "--json").splitlines()[-1])

    def status(self):
        return self.json("status")["models"]["office"]

    def edit(self, *replacements):
        text = self.config.read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        self.config.write_text(text)

    def serve(self, count):
        """Store so many more frames, as a gateway does. Returns them, each with its true class."""
        StateFolder(self.config.parent / "state").prepare()
        folder, model = self.folder, self.model
        folder.save_names()
        engine = ModelEngine(model, folder.frames().next_free_id(START))
        writer, served = FrameWriter(folder.frames(), 10**9), []
        for readings, occupied in zip(*rooms(count, self._frames), strict=True):
            self._frames += 1
            for sensor, value in zip(engine.sensors, readings.tolist(), strict=False):
                sensor.take(value, self._frames, 0)
            engine.tick(self._frames, START + self._frames)
            writer.append(engine.latest.stored)
            served.append((engine.latest.stored, model.spec.classes[occupied]))
        writer.close()
        return served

    def give(self, labels, writer=None):
        own, waiting = writer or LabelWriter(self.folder, self.model), list(labels)
        outcomes = []
        while waiting[len(outcomes) :]:
            outcomes += own.commit(
                [LabelGiven("office", each, 0) for each in waiting[len(outcomes) :]]
            )
        if writer is None:
            own.close()
        return outcomes

    def teach(self, count):
        served = self.serve(count)
        self.give(Label(name, id=frame.id) for frame, name in served)
        self.run("train")
        return served

    def start_taught(self, shared, *counts):
        """Start from a copy of the state that `teach` leaves, with a version for each count."""
        shutil.copytree(shared.folder(_teach_in, *counts) / "state", self.config.parent / "state")
        self._frames = sum(counts)
        return self

    def labels(self):
        with self.folder.labels() as labels:
            return list(labels.after(0))

    def accuracy(self):
        """Of the served model, on unseen rooms. None if it gives no answer."""
        engine, (readings, occupied) = ModelEngine(self.model), rooms(300, seed=999_999)
        engine.serve(load_newest(self.folder, self.model).model)
        unknown = np.full(len(engine.spec.sensors) - 2, np.nan, np.float32)
        frames = (engine.frame(row_snapshot(np.append(row, unknown), 0)) for row in readings)
        answers = [engine.predict(frame).answer for frame in frames]
        return engine.answering_model and np.mean(
            answers == np.array(engine.spec.classes)[occupied]
        )
