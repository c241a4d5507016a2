"""A model's slow disk work, off the loop: syncing and pruning frames, and saving its state."""

import asyncio
import time
from typing import Any

from edge_runtime.gateway.live_model import MOST_REPLAYED, LiveModel
from edge_runtime.gateway.problems import Problems

SYNC_EVERY = 30.0
LONGEST_BETWEEN_SAVES = 600.0  # they start sooner, while there is most to learn about the sensors


class Housekeeping:
    def __init__(self, model: LiveModel, problems: Problems) -> None:
        self._model, self._problems = model, problems
        self._started = self._synced_at = self._saved_at = time.monotonic()
        self._saved_frames = self._labels_size = 0
        self._was_unknown = model.engine.state.is_unknown

    async def tidy(self, *, closing: bool = False) -> None:
        """Do whatever is due. When `closing`, all is."""
        await self._model.sensor_model.save_if_due(closing)
        model, now = self._model, time.monotonic()
        unsaved, is_unknown = model.predictions - self._saved_frames, model.engine.state.is_unknown
        wait = min(LONGEST_BETWEEN_SAVES, max(SYNC_EVERY, self._saved_at - self._started))
        is_due = (unsaved or is_unknown != self._was_unknown) and now - self._saved_at > wait
        saved = None
        if closing or is_due or unsaved > MOST_REPLAYED * 0.6:
            model.engine.age_gaps(now - self._saved_at)
            self._saved_at, self._saved_frames = now, model.predictions
            self._was_unknown, saved = is_unknown, model.runtime_state()
        elif now - self._synced_at < SYNC_EVERY and not model.writer.needs_pruning:
            return
        self._synced_at = now
        try:
            oldest = model.uptime - model.config.label_window
            size = await asyncio.to_thread(self._save, saved, oldest)
        except OSError as error:
            fault = f"cannot save state in {model.folder.path}: {error.strerror}."
            self._problems.report("saving state", f"{fault} Predictions go on.", model.name)
            return
        if saved is not None:
            self._problems.clear("saving state", model.name)
        has_shrunk, self._labels_size = size < self._labels_size, size
        if has_shrunk or (model.labels.summary["labels_stored"] and not size):
            await model.labels.refresh_summary(exact=True)

    def _save(self, saved: dict[str, Any] | None, oldest_uptime: float) -> int:
        """Returns the size of the label file."""
        folder = self._model.folder
        self._model.writer.sync_and_prune(oldest_uptime)
        if saved is not None:
            folder.save_names()
            folder.write_runtime_state(saved)
        return folder.labels_path.stat().st_size if folder.labels_path.exists() else 0
