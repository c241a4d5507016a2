"""Keeping a pipeline on the newest stored version. Files are read off the loop."""

import asyncio
from dataclasses import replace

from edge_runtime.core.pipeline import Pipeline
from edge_runtime.core.served import ServedModel
from edge_runtime.store.loading import Loaded, load_newest
from edge_runtime.store.versions import Version, Versions


class LiveVersions:
    def __init__(self, versions: Versions, pipeline: Pipeline) -> None:
        self.number = 0
        self.cursor = 0
        self._versions, self._pipeline = versions, pipeline
        self._in_use: Version | None = None
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            if loaded := await asyncio.to_thread(self._load):
                self._swap(loaded)

    def _load(self) -> Loaded | None:
        if self._versions.numbers()[-1:] == [self.number]:
            return None
        return load_newest(self._versions, self._in_use, repair=True)

    def _swap(self, loaded: Loaded) -> None:
        version, network = loaded
        pipeline = self._pipeline
        if network is not None:
            pipeline.serve(ServedModel(network, version.spec, pipeline.spec, version.number))
        elif version.graph and pipeline.model is not None:
            pipeline.model.network.load(version.weights)
            pipeline.model.version = version.number
        else:
            pipeline.serve(None)
        self._in_use = replace(version, weights={}, state={})
        self.number, self.cursor = version.number, version.cursor_for(pipeline.spec)
