"""Keeping a model's places on its newest stored version. Files are read off the loop."""

import asyncio
from collections.abc import Callable

from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.served import ServedModel
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.loading import Loaded, graph_key, load_newest
from edge_runtime.store.versions import SharedAs


class LiveVersions:
    def __init__(self, folder: ModelFolder, config: ModelConfig) -> None:
        self.number = 0
        self.cursor = 0
        self.origin = "learned"
        self.shared_as: SharedAs | None = None
        self.model: ServedModel | None = None
        self.objection: str | None = None
        self.is_outdated = False  # the learner should make a model of today's design in its place
        self.on_change: list[Callable[[], object]] = []
        self._folder, self._config = folder, config
        self._in_use: object = None
        self._seen: list[int] | None = None
        self._refreshing = asyncio.Lock()

    @property
    def differing(self) -> list[str]:
        return list(self.model.adaptations) if self.model else []

    def load(self) -> None:
        """Blocks, so that a model never makes a frame before it has its version."""
        self._swap(self._read())

    async def refresh(self) -> None:
        async with self._refreshing:
            self._swap(await asyncio.to_thread(self._read))

    def _read(self) -> Loaded | None:
        newest = self._folder.versions.numbers()[-1:]
        if newest == self._seen:
            return None
        loaded = load_newest(self._folder, self._config, self._in_use, repair=True)
        self._seen = newest
        return loaded

    def _swap(self, loaded: Loaded | None) -> None:
        if loaded is None:
            return
        version = loaded.version
        if loaded.fits_in_use and self.model is not None:
            self.model.load(version.weights, version.number, version.targets, version.served_state)
        else:
            self.model, self.objection = loaded.model, loaded.objection
        self._in_use = graph_key(version) if self.model else None
        # One that was imported or rolled back to was chosen as it is.
        self.is_outdated = version.is_outdated and version.origin == "learned"
        self.number, self.cursor = version.number, version.cursor_for(self._config.spec)
        self.origin, self.shared_as = version.origin, version.shared_as
        for callback in self.on_change:
            callback()
