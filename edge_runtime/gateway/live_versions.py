"""Keeping an engine on the newest stored version. Files are read off the loop."""

import asyncio

from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.loading import Loaded, graph_key, load_newest


class LiveVersions:
    def __init__(self, folder: ModelFolder, engine: ModelEngine) -> None:
        self.number = 0
        self.cursor = 0
        self.is_outdated = False  # the learner should make a model of today's design in its place
        self._folder, self._engine = folder, engine
        self._in_use: object = None
        self._seen: list[int] | None = None
        self._refreshing = asyncio.Lock()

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
        loaded = load_newest(self._folder, self._engine.config, self._in_use, repair=True)
        self._seen = newest
        return loaded

    def _swap(self, loaded: Loaded | None) -> None:
        if loaded is None:
            return
        version, engine = loaded.version, self._engine
        if loaded.fits_in_use and engine.model is not None:
            engine.model.load(version.weights, version.number, version.targets, version.groups)
        else:
            engine.serve(loaded.model, loaded.objection)
        if version.origin == "rollback" and self.number:  # the last label may be what was undone
            engine.forget_label()
        self._in_use = graph_key(version) if engine.model else None
        # One that was imported or rolled back to was chosen as it is.
        self.is_outdated = version.is_outdated and version.origin == "learned"
        self.number, self.cursor = version.number, version.cursor_for(engine.spec)
