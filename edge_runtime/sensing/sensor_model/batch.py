"""The frames since the last lesson. Learning them together costs far less than one by one."""

import numpy as np

from edge_runtime.sensing.history import WILD
from edge_runtime.sensing.sensor_model.departures import SIGNALS, SPANS
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags

FEWEST_FRAMES, MOST_FRAMES = 8, 32
TAME = 10  # times the distance from the median that three in four readings keep within


class Batch:
    def __init__(self, frames: int, inputs: int) -> None:
        self.count, self.size = 0, frames  # filled, and wanted
        self.readings = np.empty((frames, inputs))
        self.is_believed = np.empty((frames, inputs), bool)
        self.rows = np.empty((frames, 3, inputs))  # the filter's, with its estimates in the gaps
        self.signals = np.empty((frames, len(SPANS), len(SIGNALS), inputs))
        self.residuals = np.empty((frames, 2, inputs))
        self.shares = np.empty((frames, 2, inputs))
        self.is_known: Flags = np.zeros(inputs, bool)  # whether each has a value in every row
        self.uncertainty: Doubles = np.zeros((0, 0))
        self.is_surprising = False  # a score was over 1
        self.may_be_normal = True

    @classmethod
    def of_readings(cls, readings: Doubles) -> "Batch":
        """From consecutive frames [b, n], with each gap filled from a reading beside it."""
        batch, present = cls(*readings.shape), np.abs(readings) < WILD
        batch.readings[:], batch.is_believed[:], batch.is_known[:] = (
            readings,
            present,
            present.any(0),
        )
        frames = np.arange(len(readings))[:, None]
        last = np.maximum(np.maximum.accumulate(frames * present), present.argmax(0))
        filled = np.take_along_axis(np.where(present, readings, 0), last, 0)
        batch.rows[:, 0], batch.rows[:, 1] = filled, np.vstack([filled[:1], filled[:-1]])
        return batch

    @property
    def believed(self) -> Doubles:
        return np.where(self.is_believed, self.readings, np.nan)

    def close_early(self) -> None:
        self.size = end = self.count
        self.readings, self.is_believed = self.readings[:end], self.is_believed[:end]
        self.rows = self.rows[:end]

    def tame(self, is_first: Flags) -> None:
        """A device's first readings are often junk, and nothing yet says what a leap would be."""
        for at in np.flatnonzero(is_first & self.is_believed.any(0)):
            readings = np.sort(self.readings[self.is_believed[:, at], at])
            centre = readings[len(readings) // 2]
            reach = TAME * np.sort(np.abs(readings - centre))[(len(readings) - 1) * 3 // 4]
            self.is_believed[:, at] &= np.abs(self.readings[:, at] - centre) <= reach
            rows = self.rows[:, :, at]
            rows[np.abs(rows - centre) > reach] = centre
