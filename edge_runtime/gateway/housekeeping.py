"""Slow disk work, off the loop: syncing and pruning frames, and saving state."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.live_place import MOST_REPLAYED, LivePlace
from edge_runtime.gateway.problems import Problems

SYNC_EVERY = 30.0
LONGEST_BETWEEN_SAVES = 600.0  # they start sooner, while there is most to learn about the sensors


class PlaceHousekeeping:
    def __init__(self, place: LivePlace, problems: Problems) -> None:
        self._place, self._problems = place, problems
        self._started = self._synced_at = self._saved_at = time.monotonic()
        self._saved_frames = 0
        self._was_unknown = place.engine.state.is_unknown

    async def tidy(self, *, closing: bool = False) -> None:
        """Do whatever is due. When `closing`, all is."""
        await self._place.sensor_model.save_if_due(closing)
        place, now = self._place, time.monotonic()
        unsaved, is_unknown = place.predictions - self._saved_frames, place.engine.state.is_unknown
        wait = min(LONGEST_BETWEEN_SAVES, max(SYNC_EVERY, self._saved_at - self._started))
        is_due = (unsaved or is_unknown != self._was_unknown) and now - self._saved_at > wait
        saved = None
        if closing or is_due or unsaved > MOST_REPLAYED * 0.6:
            place.engine.age_gaps(now - self._saved_at)
            self._saved_at, self._saved_frames = now, place.predictions
            self._was_unknown, saved = is_unknown, place.runtime_state()
        elif now - self._synced_at < SYNC_EVERY and not place.writer.needs_pruning:
            return
        self._synced_at = now
        save = partial(self._save, saved, place.uptime - place.config.label_window)
        if await _try_saving(save, place, self._problems) and saved is not None:
            self._problems.clear("saving state", place.title)

    def _save(self, saved: dict[str, Any] | None, oldest_uptime: float) -> None:
        self._place.writer.sync_and_prune(oldest_uptime)
        if saved is not None:
            self._place.folder.write_runtime_state(saved)


class ModelHousekeeping:
    def __init__(self, model: LiveModel, problems: Problems) -> None:
        self._model, self._problems = model, problems
        self._checked_at, self._labels_size = time.monotonic(), 0
        self._saved = model.labels.save()

    async def tidy(self, *, closing: bool = False) -> None:
        model, now = self._model, time.monotonic()
        if now - self._checked_at < SYNC_EVERY and not closing:
            return
        self._checked_at, size_before = now, self._labels_size
        if not await _try_saving(self.saver(), model, self._problems):
            return
        if "" not in model.places:
            self._problems.clear("saving state", model.name)
        size = self._labels_size
        if size < size_before or (model.labels.summary["labels_stored"] and not size):
            await model.labels.refresh_summary(exact=True)

    def saver(self) -> Callable[[], None]:
        """What writes the model's own state as it is now, in any thread."""
        folder, refusals = self._model.folder, self._model.labels.save()
        is_apart = "" not in self._model.places  # or the place saves them with its own

        def save() -> None:
            folder.save_names()
            if is_apart and refusals != self._saved:
                folder.write_runtime_state(refusals)
                self._saved = refusals
            path = folder.labels_path
            self._labels_size = path.stat().st_size if path.exists() else 0

        return save


async def _try_saving(
    save: Callable[[], None], owner: LivePlace | LiveModel, problems: Problems
) -> bool:
    try:
        await asyncio.to_thread(save)
    except OSError as error:
        fault = f"cannot save state in {owner.folder.path}: {error.strerror}."
        problems.report("saving state", f"{fault} Predictions go on.", owner.config.title)
        return False
    return True
