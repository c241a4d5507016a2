"""A watch model for a user's own program. No torch. See docs/python-api.md."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Estimate, Floats
from edge_runtime.config.settings import (
    FEWEST_WARM_UP_FRAMES,
    MAX_INPUTS,
    SENSITIVITIES,
    WATCH_WARM_UP,
    ModelConfig,
    WarmUpLength,
)
from edge_runtime.config.spec import WATCH_STATES, ModelSpec
from edge_runtime.core.predictor import read_rows
from edge_runtime.core.rows import Row, RowReader, each_row
from edge_runtime.core.suspects import suspects_of
from edge_runtime.sensing.frames import row_snapshot
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.files import write_whole
from edge_runtime.store.normal_frames import MOST_FRAMES
from edge_runtime.store.sensor_models import state_of as stored_state_of
from edge_runtime.store.versions import Version
from edge_runtime.tasks.watch.task import state_of


class Report(NamedTuple):
    state: str  # learning, normal or alarm
    score: float
    alarm: bool
    suspects: dict[str, str]  # how each departs
    estimates: dict[str, Estimate]  # for missing and suspect sensors


class Watcher:
    """Rows are frames in time order. The first `warm_up` of them are taken to be normal."""

    def __init__(
        self,
        sensors: Iterable[str],
        *,
        warm_up: int = WATCH_WARM_UP.frames,
        sensitivity: float = 1.0,
    ) -> None:
        self.sensors = names = tuple(map(str, sensors))
        if isinstance(sensors, str) or not 0 < len(set(names)) == len(names) <= MAX_INPUTS:
            raise InputError(f"sensors must be a list of 1 to {MAX_INPUTS} different names.")
        if not (isinstance(warm_up, int | np.integer) and warm_up >= FEWEST_WARM_UP_FRAMES):
            raise InputError(f"warm_up counts rows, and must be at least {FEWEST_WARM_UP_FRAMES}.")
        if not SENSITIVITIES[0] <= sensitivity <= SENSITIVITIES[1]:
            raise InputError("sensitivity must be from {:g} to {:g}.".format(*SENSITIVITIES))
        config = ModelConfig.for_rows(ModelSpec(sensors=names, classes=WATCH_STATES, task="watch"))
        self._config = replace(config, warm_up=WarmUpLength(warm_up), sensitivity=sensitivity)
        self._reader, self._model = RowReader(config.spec), SensorModel(self._config)
        self._alarm: deque[Floats] = deque(maxlen=MOST_FRAMES)

    def update(self, row: Row) -> Report:
        """Judge the next row, and learn from it."""
        readings = self._reader.read(row)
        assessment = self._model.step(row_snapshot(readings, 0.0))
        self._alarm.append(readings) if assessment.is_alarm else self._alarm.clear()
        estimates = {self.sensors[at]: each for at, each in assessment.estimates.items()}
        suspects = suspects_of(self._config, assessment)
        return Report(
            state_of(assessment), assessment.score, assessment.is_alarm, suspects, estimates
        )

    def fit(self, rows: Iterable[Row]) -> Self:
        """Learn rows of normal running, however many. They count toward the warm-up."""
        table = read_rows(self._reader, each_row(rows))
        self._model.warm_up.is_extended = True
        for readings in table:
            self._model.step(row_snapshot(readings, 0.0))
        self._model.warm_up.is_extended = False
        return self

    def accept(self, rows: Iterable[Row] | None = None) -> None:
        """The present alarm is about nothing; or these consecutive rows are normal too."""
        table = list(self._alarm if rows is None else read_rows(self._reader, each_row(rows)))
        if table:
            self._model.accept_frames(np.array(table), is_present=rows is None)

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), stored_state_of(self._config, self._model).encode())

    def load(self, path: str | PathLike[str]) -> Self:
        """Go on from what `save` wrote. Sensors may have come and gone since."""
        try:
            saved = Version.decode(Path(path).read_bytes())
            if set(saved.spec.sensors).isdisjoint(self.sensors):
                raise ValueError("it has none of these sensors")
            (model := SensorModel(self._config)).restore(saved.state, saved.spec.sensors)
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"{path} is no saved Watcher that fits: {error}.") from None
        self._model = model
        self._alarm.clear()
        return self
