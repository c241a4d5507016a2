"""An exported model in a user's own program. No torch."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Estimate, Floats, Frame, as_reading
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.model_file import read_metadata, unpack_arrays
from edge_runtime.core.network import Network
from edge_runtime.core.rows import Row, RowReader, each_row
from edge_runtime.core.served import ServedModel
from edge_runtime.core.suspects import suspects_of
from edge_runtime.sensing.frames import row_snapshot


class RowModel(ABC):
    """The ways to ask, which `Predictor` and `Learner` share.

    Rows are frames in time order, `every` seconds apart. As in the gateway, there is no answer
    before two classes have been taught, or from hapnet when every sensor is missing.
    """

    _engine: ModelEngine
    _reader: RowReader

    def __init__(self, every: float) -> None:
        if not 0 < every < math.inf:
            raise InputError(f"every = {every!r}: give the seconds between rows, above 0.")
        self.every = every
        self.unfamiliar = False  # whether the last row asked about is unlike any labelled one

    @property
    def sensors(self) -> tuple[str, ...]:
        """The order of an array's values."""
        return self._engine.spec.sensors

    @property
    def suspects(self) -> dict[str, str]:
        """The sensors that were not believed in the stream's last row, and how each lies."""
        return suspects_of(self._engine.config, self._engine.assessment)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """For the sensors that were missing or suspect in the stream's last row."""
        model = self._engine.sensor_model
        return {self.sensors[at]: each for at, each in model.estimates().items()} if model else {}

    def accept(self, sensor: str) -> None:
        """Believe a suspect again: its new level is right."""
        if sensor not in self.suspects or self._engine.sensor_model is None:
            raise InputError(f"{sensor!r} is not a suspect. Those are: {list(self.suspects)}.")
        self._engine.sensor_model.accept_level(self.sensors.index(sensor))

    @property
    @abstractmethod
    def classes(self) -> tuple[Any, ...]:
        """The order of an array's probabilities."""

    def predict(self, row: Row) -> Any:
        """The likeliest class or the estimated number, or None when there is no answer."""
        return self.predict_many([row])[0]

    def predict_proba(self, row: Row) -> dict[Any, float]:
        """Each class's probability, or an empty dict when there is no answer."""
        self._require("classify", "predict_proba")
        answer = self._answers([row])[0]
        return {} if answer is None else dict(zip(self.classes, answer.tolist(), strict=True))

    def predict_many(self, rows: Iterable[Row]) -> list[Any]:
        """`predict` for consecutive rows."""
        classes = self.classes
        answers = self._answers(each_row(rows))
        if self._engine.spec.task == "estimate":
            return [None if answer is None else as_reading(answer[0]) for answer in answers]
        return [None if answer is None else classes[answer.argmax()] for answer in answers]

    def predict_proba_many(self, rows: Iterable[Row]) -> Floats:
        """Probabilities [rows, classes] for consecutive rows, with NaN for no answer."""
        self._require("classify", "predict_proba_many")
        return self._table(rows)

    def predict_range(self, row: Row) -> Estimate | None:
        """The estimated number with its 90% range, or None when there is no answer."""
        self._require("estimate", "predict_range")
        answer = self._answers([row])[0]
        return None if answer is None else Estimate(*map(as_reading, answer))

    def predict_range_many(self, rows: Iterable[Row]) -> Floats:
        """The value, low and high [rows, 3] for consecutive rows, with NaN for no answer."""
        self._require("estimate", "predict_range_many")
        return self._table(rows)

    def _require(self, task: str, method: str) -> None:
        if (own := self._engine.spec.task) != task:
            raise InputError(f"{method} is for task {task!r}, and this model's is {own!r}.")

    def _table(self, rows: Iterable[Row]) -> Floats:
        answers = self._answers(each_row(rows))
        table = np.full((len(answers), self._engine.task.outputs), np.nan, np.float32)
        for at, answer in enumerate(answers):
            if answer is not None:
                table[at] = answer
        return table

    def _answers(self, rows: Iterable[Row]) -> list[Floats | None]:
        return [self._answer(readings) for readings in read_rows(self._reader, rows)]

    def _answer(self, readings: Floats) -> Floats | None:
        frame = self._next_frame(readings[: len(self.sensors)])
        # A list may be longer than any that the model was trained on.
        frame = frame._replace(inputs=frame.inputs._replace(readings=readings))
        prediction = self._engine.predict(frame, self._engine.spec.adapter.takes_lists or None)
        self.unfamiliar = prediction.is_unfamiliar
        return prediction.output

    def _next_frame(self, readings: Floats) -> Frame:
        time = self._engine.next_id * self.every
        return self._engine.frame(row_snapshot(readings, time, self.every))


class Predictor(RowModel):
    """Serves an exported file. Each row that it is asked about is the next frame of one stream."""

    def __init__(self, path: str | PathLike[str], *, every: float | None = None) -> None:
        try:
            graph = Path(path).read_bytes()
            self._spec, self.metadata = read_metadata(graph)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Name an exported .onnx file.") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        super().__init__(float(self.metadata.get("every", 1.0)) if every is None else every)
        spec = self._spec
        taught = json.loads(self.metadata.get("taught", "null")) or spec.classes
        groups = unpack_arrays(self.metadata.get("labelled_groups"))
        self._model = ServedModel(Network(graph, spec, {}), spec, spec, 1, taught, groups.copy)
        self._reader = RowReader(self._spec)
        self.reset()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._spec.classes

    def reset(self) -> None:
        """Forget the earlier rows, before starting on another stream."""
        self._engine = ModelEngine(ModelConfig.for_rows(self._spec))
        self._engine.serve(self._model)
        learned = unpack_arrays(self.metadata.get("sensor_model"))
        if learned and self._engine.sensor_model:
            self._engine.sensor_model.restore(learned, self._spec.sensors)


def read_rows(reader: RowReader, rows: Iterable[Row]) -> Sequence[Floats]:
    """Read every row before any is used, so that a bad one leaves the stream where it was."""
    table: list[Floats] = []
    for row in rows:
        try:
            table.append(reader.read(row))
        except InputError as error:
            raise InputError(f"Row {len(table)}: {error}") from None
    return table
