"""What the page reads of the gateway. All that reads files or runs the model is off the loop."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.summary import list_versions
from edge_runtime.web.insight import influence, least_certain
from edge_runtime.web.label_list import describe_range, recent_labels
from edge_runtime.web.metrics import render_metrics
from edge_runtime.web.place_status import describe_place, describe_places, hears_broker
from edge_runtime.web.shared_work import REUSE_FOR, SharedWork
from edge_runtime.web.timeline import timeline
from edge_runtime.web.window import Window

SPANS = {"10m": 600.0, "1h": 3600.0, "6h": 21600.0, "24h": 86400.0, "all": math.inf}
QUERIES: dict[str, Callable[[Window], object]] = {
    "timeline": timeline,
    "influence": influence,
    "uncertain": least_certain,
    "labels": recent_labels,
    "range": describe_range,
    "versions": lambda window: {"versions": list_versions(window.folder.versions)},
}
KEPT_LOGS = 8  # places whose frame files stay indexed
COUNT_WAIT = 1.0  # seconds; the status does not wait for a slow disk
MOST_HINTS = 50  # sensors


class Question(NamedTuple):
    """About the last `seconds`, or about the time from `start` to `end`."""

    seconds: float = math.inf
    start: float | None = None
    end: float | None = None
    sensors: tuple[str, ...] = ()


class Views:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway, self.work = gateway, SharedWork()
        self._logs: dict[LivePlace, FrameLog] = {}
        self._snapshots: dict[object, tuple[float, dict[str, Any]]] = {}
        self._counting: dict[str, asyncio.Task[None]] = {}
        gateway.on_new_models.append(self._logs.clear)
        gateway.on_new_models.append(self._snapshots.clear)

    async def status(self, place: LivePlace) -> dict[str, Any]:
        await self._count_labels(place.config.name)
        key = place, place.model.labels.changes, place.sensor_model.number
        return self._snapshot(key, partial(describe_place, self.gateway, place))

    def places(self) -> dict[str, Any]:
        return self._snapshot("places", partial(describe_places, self.gateway))

    def health(self) -> str:
        if not hears_broker(self.gateway):
            return "disconnected"
        return "degraded" if self.gateway.problems.messages() else "ok"

    async def metrics(self) -> bytes:
        await self._count_labels(*self.gateway.models)
        began = time.monotonic()
        if began > self._snapshots.get("whole", (-math.inf,))[0]:
            self._keep("whole", began, await self.gateway.status(exact=False))
        status = self._snapshots["whole"][1] | {"connected": hears_broker(self.gateway)}
        return await self.work.shared("metrics", partial(render_metrics, status))

    async def query(self, query: str, place: LivePlace, question: Question) -> object:
        key = query, place, question, place.model.labels.changes, place.model.versions.number
        return await self.work.shared(key, partial(QUERIES[query], self.window(place, question)))

    async def hints(self, place: LivePlace) -> dict[str, list[str]]:
        puzzled = [each for each in place.engine.sensors if each.overheard and not each.received]

        def work_out() -> dict[str, list[str]]:
            from edge_runtime.web.hints import hints  # most gateways never need its memory

            some = puzzled[:MOST_HINTS]
            return {each.config.name: hints(each.config, each.overheard) for each in some}

        return await self.work.shared(("hints", place), work_out) if puzzled else {}

    def window(self, place: LivePlace, question: Question) -> Window:
        self._logs[place] = log = self._logs.pop(place, None) or place.folder.frames()
        if len(self._logs) > KEPT_LOGS:
            del self._logs[next(iter(self._logs))]
        seconds, start, end, sensors = question
        now = place.config, place.folder, log, place.engine.answering_model, place.uptime
        return Window(*now, seconds, time.time() if end is None else end, start, sensors)

    async def _count_labels(self, *names: str) -> None:
        """The gateway itself counts them only to publish, which takes a broker."""

        async def count(name: str) -> None:
            with suppress(KeyError):  # the model has just left the config
                await self.gateway.count_labels(name)
            del self._counting[name]

        for name in set(names) - self._counting.keys():
            self._counting[name] = asyncio.create_task(count(name))
        await asyncio.wait([self._counting[name] for name in names], timeout=COUNT_WAIT)

    def _snapshot(self, key: object, describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """It is made on the loop, so it too is reused for a multiple of what it cost."""
        began = time.monotonic()
        if began > self._snapshots.get(key, (-math.inf,))[0]:
            self._keep(key, began, describe())
        return self._snapshots[key][1]

    def _keep(self, key: object, began: float, snapshot: dict[str, Any]) -> None:
        now = time.monotonic()
        for expired in [each for each, (until, _) in self._snapshots.items() if until < now]:
            del self._snapshots[expired]
        self._snapshots[key] = now + REUSE_FOR * (now - began), snapshot
