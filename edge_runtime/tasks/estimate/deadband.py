"""The steady value that automations and Home Assistant get: it moves only when that is news."""

import math
from typing import Any

from edge_runtime.config.records import Inputs, Prediction, Target, as_reading
from edge_runtime.tasks.task import Predict

BAND = 0.15  # of the range's width, which makes it about half the usual error
PATIENCE = 60.0  # seconds since the last change, after which one frame beyond the band will do


class Deadband:
    has_events = False
    held_by: str | None = None

    def __init__(self, frames: int, state: float | None) -> None:
        self.state: Target | None = state
        self._needed = frames
        self._band = 0.0
        self._beyond = 0  # frames in a row, signed by their side
        self._changed_at: float | None = None

    @property
    def is_settled(self) -> bool:
        return self.state is not None and not self._beyond

    def step(
        self, prediction: Prediction, now: float = 0.0, predict: Predict | None = None
    ) -> bool:
        if prediction.output is None:
            return False
        value, low, high = prediction.output.tolist()
        self._band = BAND * (high - low)
        if not isinstance(self.state, float):
            return self._become(value, now)
        self._changed_at = now if self._changed_at is None else self._changed_at
        gap = value - self.state
        side = 1 if gap > 0 else -1
        self._beyond = (max(self._beyond * side, 0) + 1) * side * (abs(gap) > self._band)
        needed = 1 if now - self._changed_at >= PATIENCE else self._needed
        return abs(self._beyond) >= needed and self._become(value, now)

    def follow(self, label: Target, sensors_answer: Target, inputs: Inputs, now: float) -> None:
        if not isinstance(self.state, float) or abs(float(label) - self.state) > self._band:
            self.state, self._beyond, self._changed_at = label, 0, now

    def confirm(self, inputs: Inputs, now: float) -> None:
        pass

    def release(self) -> None:
        pass

    def save(self, now: float) -> dict[str, Any]:
        return {}

    def restore(self, saved: dict[str, Any], now: float, is_current: bool) -> None:
        pass

    def _become(self, value: float, now: float) -> bool:
        """Rounded to the digits that mean something."""
        digits = -math.floor(math.log10(self._band / 3)) if self._band > 0 else 30
        before, self.state = self.state, as_reading(round(value, digits)) + 0.0
        self._beyond, self._changed_at = 0, now
        return self.state != before
