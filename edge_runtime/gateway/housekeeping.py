"""Slow disk work, off the loop: syncing frames, pruning them, and writing notes."""

import asyncio
import time
from typing import Any

from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.runtime_state import MAX_REPLAYED, take_notes

SYNC_EVERY = 30.0
LONGEST_BETWEEN_NOTES = 600.0  # they start sooner, while there is most to learn about the sensors


class Housekeeping:
    def __init__(self, desk: LabelQueue, problems: Problems) -> None:
        self._desk, self._model, self._problems = desk, desk.model, problems
        self._subject = f"{desk.model.config.name}: saving state"
        self._started = self._synced_at = self._noted_at = time.monotonic()
        self._noted_frames = 0

    async def tidy(self, *, closing: bool = False) -> None:
        """Do whatever is due. When `closing`, all is."""
        model, now = self._model, time.monotonic()
        unnoted = model.predictions - self._noted_frames
        wait = min(LONGEST_BETWEEN_NOTES, max(SYNC_EVERY, self._noted_at - self._started))
        notes = None
        if closing or unnoted > MAX_REPLAYED * 0.6 or (unnoted and now - self._noted_at > wait):
            for sensor in model.sensors:
                sensor.cadence.fade(now - self._noted_at)
            self._noted_at, self._noted_frames = now, model.predictions
            notes = take_notes(self._desk)
        elif now - self._synced_at < SYNC_EVERY and not model.writer.needs_pruning:
            return
        self._synced_at = now
        try:
            await asyncio.to_thread(self._save, notes, model.uptime - model.config.label_window)
        except OSError as error:
            fault = f"cannot save state in {model.folder.path}: {error.strerror}."
            self._problems.report(self._subject, f"{fault} Predictions go on.")
        else:
            if notes is not None:
                self._problems.clear(self._subject)

    def _save(self, notes: dict[str, Any] | None, oldest_uptime: float) -> None:
        self._model.writer.sync_and_prune(oldest_uptime)
        if notes is not None:
            self._model.folder.write_notes(notes)
