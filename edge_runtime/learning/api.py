"""The gateway's learning, for a user's own program. See docs/python-api.md."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from edge_runtime.config.errors import InputError, LabelRefused, suggest
from edge_runtime.config.load_model import load_model
from edge_runtime.config.records import Examples, Floats, Frame, Inputs, Target
from edge_runtime.config.settings import MAX_CLASSES, MAX_INPUTS, ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.config.table import TomlTable
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.predictor import RowModel, read_rows
from edge_runtime.core.rows import (
    Row,
    RowReader,
    as_numbers,
    each_row,
    is_absent,
    named_values,
    pad_missing,
)
from edge_runtime.learning.export import export_file
from edge_runtime.learning.frame_sample import FrameSample
from edge_runtime.learning.online import OnlineModel
from edge_runtime.learning.replay_restore import REPLAYED
from edge_runtime.learning.schedule import Example, to_examples
from edge_runtime.store.exchange import resume_metadata
from edge_runtime.store.files import write_whole

SETTINGS = (
    *("task", "unit", "range"),
    *("model", "preset", "seed", "favour_rare", "mask_suspects"),
    *("blocks", "dropout", "learning_rate", "copies", "recurrent"),
)


@contextmanager
def _one_thread() -> Iterator[None]:
    """At these sizes torch's threads only wait for each other: many times slower on a busy host."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner(RowModel):
    """Learns from a stream of rows, and predicts through the same ONNX path as the gateway.

    `classes` and `sensors` are fixed when given, and otherwise grow with the data. `settings` are
    a model's keys in the config file. Predicting changes nothing; `update`, `fit` and `observe`
    move the stream on.
    """

    def __init__(
        self,
        classes: Iterable[Hashable] = (),
        sensors: Iterable[str] = (),
        *,
        base: Iterable[str] = (),
        every: float = 1.0,
        **settings: Any,
    ) -> None:
        super().__init__(every)
        labels = _distinct("classes", classes, _class_name)
        names = tuple(_distinct("sensors", sensors, str))
        self._base = tuple(_distinct("base", base, str))
        for name in self._base:
            if names and name not in names:
                raise InputError(f"base names {name!r}, which is no sensor. {suggest(name, names)}")
        self._fixed_classes, self._fixed_sensors = bool(labels), bool(names)
        self._labels: dict[str, Hashable] = {}  # the caller's own value for each class name
        self._recent: deque[Example] = deque(maxlen=REPLAYED)
        self._sample = FrameSample()
        self._model: OnlineModel | None = None
        self._engine = ModelEngine(ModelConfig.for_rows(_empty_spec(settings)))
        self._reader = RowReader(self._engine.spec, warn_of_unknown=False)
        if labels and self._estimates:
            raise InputError('task="estimate" has no classes.')
        self._grow(self._spec_for(names, labels), labels)

    @property
    def classes(self) -> tuple[Any, ...]:
        return tuple(self._labels.values())

    @property
    def _estimates(self) -> bool:
        return self._engine.spec.task == "estimate"

    @_one_thread()
    def fit(self, rows: Iterable[Row], labels: Iterable[Hashable]) -> Self:
        """Carry on learning from rows in time order. A label of None or NaN is no label."""
        rows, labels = list(each_row(rows)), list(labels)
        if len(rows) != len(labels):
            raise InputError(f"{len(rows)} rows, but {len(labels)} labels. Use None for no label.")
        table, names = self._admit(rows, labels)
        for readings, name in zip(table, names, strict=True):
            frame = self._observe(readings)
            if name is not None and self._model is not None:
                self._recent.append(self._model.learn(frame, name))
        self._flush()
        return self

    @_one_thread()
    def update(self, row: Row | Frame, label: Hashable) -> None:
        """Learn the stream's next row, or an earlier one that `observe` returned."""
        if isinstance(row, Frame):
            _, (name,) = self._admit([], [label])
            frame = row._replace(inputs=_widen(row.inputs, self._engine.spec))
            prediction = self._engine.predict(frame)
        else:
            (readings,), (name,) = self._admit([row], [label])
            prediction = self._engine.answer(self._observe(readings))
        if name is not None and self._model is not None:
            self._recent.append(self._model.teach(prediction, name))

    def observe(self, row: Row) -> Frame:
        """Take the stream's next row without a label. Give the result to `update` if one comes."""
        (readings,), _ = self._admit([row], [])
        frame = self._observe(readings)
        if self._engine.recent_label.target is not None:  # its label may be held against it
            self._engine.answer(frame)
        return frame

    @_one_thread()
    def export(self, path: str | PathLike[str]) -> None:
        """Write one ONNX file, for `Predictor`, `edge-runtime import` or plain onnxruntime."""
        if self._model is None or self._engine.task.lack(self._model.taught):
            wanted = "a number" if self._estimates else "two classes or more"
            raise InputError(f"There is nothing to export yet. Teach {wanted} first.")
        self._flush()
        trainer = self._model.trainer
        metadata = resume_metadata(
            trainer.spec, trainer.shared_state(), self._model.taught, self._engine.sensor_model
        )
        write_whole(Path(path), export_file(trainer, metadata | {"every": str(self.every)}))

    def _recent_examples(self, spec: ModelSpec) -> Examples:
        return to_examples([row._replace(inputs=_widen(row.inputs, spec)) for row in self._recent])

    def _answers(self, rows: Iterable[Row]) -> list[Floats | None]:
        if self._model is None:
            return [None for _ in rows]
        rows = list(rows)
        with self._engine.trial(len(rows)):
            return super()._answers(rows)

    def _observe(self, readings: Floats) -> Frame:
        frame = self._next_frame(readings)
        self._sample.add(frame.inputs)
        return frame

    def _flush(self) -> None:
        if self._model is not None:
            self._model.flush()

    def _admit(
        self, rows: list[Row], labels: list[Hashable]
    ) -> tuple[Sequence[Floats], list[Target | None]]:
        """Read rows and labels and make room for their new names. Bad input changes nothing."""
        read = self._number if self._estimates else _class_name
        names: list[Target | None] = [None if is_absent(label) else read(label) for label in labels]
        known = dict(self._labels)
        for name, label in zip(names, labels, strict=True):
            if isinstance(name, str) and name not in known:
                if self._fixed_classes:
                    raise InputError(f"{label!r} is not one of the classes. {suggest(name, known)}")
                known[name] = _plain(label)
        sensors = self.sensors if self._fixed_sensors else self._sensors_with(rows)
        grown = None
        if sensors != self.sensors or len(known) > len(self._labels):
            grown = self._spec_for(sensors, known)
        table = read_rows(RowReader(grown) if grown else self._reader, rows)
        if any(len(readings) > len(sensors) for readings in table):
            raise InputError(f"A list is longer than the {len(sensors)} sensors that were named.")
        if grown:
            self._grow(grown, known)
        return table, names

    def _number(self, label: Any) -> Target:
        try:
            return self._engine.task.read_target(str(_plain(label)))
        except LabelRefused as refusal:
            raise InputError(f"A label is refused: {refusal}") from None

    def _sensors_with(self, rows: list[Row]) -> tuple[str, ...]:
        sensors = dict.fromkeys(self.sensors)
        for row in rows:
            named = named_values(row)
            if named is not None:
                sensors.update(dict.fromkeys(named))
            elif not sensors or self._engine.spec.adapter.takes_lists:
                slots = range(len(sensors), len(as_numbers(row)))
                sensors.update(dict.fromkeys(f"x[{slot}]" for slot in slots))
        return tuple(sensors)

    def _spec_for(self, sensors: tuple[str, ...], labels: dict[str, Hashable]) -> ModelSpec:
        if len(sensors) > MAX_INPUTS:
            raise InputError(f"{len(sensors)} sensors are over the limit of {MAX_INPUTS}.")
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"{len(labels)} classes are over the limit of {MAX_CLASSES}. "
                'If the label is a measurement, use task="estimate".'
            )
        base = tuple(name for name in sensors if name in self._base)
        return replace(self._engine.spec, sensors=sensors, classes=tuple(labels), base=base)

    def _grow(self, spec: ModelSpec, labels: dict[str, Hashable]) -> None:
        """Move to a spec with more names, keeping the history and all that was learned."""
        self._flush()
        before = self._engine
        engine = ModelEngine(ModelConfig.for_rows(spec), before.next_id)
        engine.restore(before.save())
        if engine.sensor_model and before.sensor_model:
            engine.sensor_model.restore(before.sensor_model.save(), before.spec.sensors)
        self._sample.frames = [_widen(each, spec) for each in self._sample.frames]
        if spec.sensors and (spec.classes or self._estimates):
            model = OnlineModel(spec, engine, self._sample)
            if self._model is not None and self._recent:
                model.trainer.restore(before.spec, self._model.trainer.state())
                model.trainer.remember(self._recent_examples(spec))
                model.taught |= self._model.taught
                model.serve_weights()
            self._model = model
        self._engine, self._labels = engine, labels
        self._reader = RowReader(spec, warn_of_unknown=self._fixed_sensors)


def _widen(inputs: Inputs, spec: ModelSpec) -> Inputs:
    """An earlier frame's inputs, with the sensors that came since as missing."""
    return Inputs(*(pad_missing(part, len(spec.sensors)) for part in inputs))


def _empty_spec(settings: dict[str, Any]) -> ModelSpec:
    """The settings, checked by the config file's own rules, with no sensors or classes yet."""
    place = Path("Learner")
    TomlTable(settings, place).allow(SETTINGS)
    if settings.get("task") == "watch":
        raise InputError('For task="watch", use Watcher.')
    values = {
        key: list(each) if isinstance(each, tuple) else each for key, each in settings.items()
    }
    values["sensors"] = {"x": {"topic": "x"}}
    if settings.get("task") != "estimate":
        values["classes"] = ["a", "b"]
    spec = load_model("learner", TomlTable(values, place)).spec
    return replace(spec, sensors=(), classes=())


def _distinct(what: str, values: Iterable[Any], name_of: Callable[[Any], str]) -> dict[str, Any]:
    listed = list(values)
    by_name = {name_of(value): _plain(value) for value in listed}
    if isinstance(values, str) or len(by_name) < len(listed):
        raise InputError(f"{what} must be a list of different names, like ['a', 'b'].")
    return by_name


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _class_name(label: Any) -> str:
    """1 and 1.0 are one class: a column of whole numbers turns to floats once it holds a NaN."""
    label = _plain(label)
    if not isinstance(label, str | int | float):
        raise InputError(f"A label is a text, a number or None, not {label!r:.40}.")
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
