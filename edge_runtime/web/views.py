"""What the page knows of the gateway. All that reads files or runs the model is off the loop."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from edge_runtime import __version__
from edge_runtime.config.errors import LabelRefused
from edge_runtime.gateway.app import Gateway
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.label_writer import Joined
from edge_runtime.store.summary import list_versions
from edge_runtime.web.insight import influence, least_certain
from edge_runtime.web.metrics import render_metrics
from edge_runtime.web.timeline import timeline
from edge_runtime.web.window import Window

SPANS = {"10m": 600.0, "1h": 3600.0, "6h": 21600.0, "24h": 86400.0, "all": math.inf}
QUERIES: dict[str, Callable[[Window], object]] = {
    "timeline": timeline,
    "influence": influence,
    "uncertain": least_certain,
    "versions": lambda window: {"versions": list_versions(window.folder.versions)},
}
REUSE_FOR = 20  # times what an answer cost, so that asking for it takes at most 5% of a core
LABEL_WAIT = 10.0
MAX_WAITING_LABELS = 64


class TooManyWaiting(Exception):
    pass


@dataclass
class _Answer:
    result: asyncio.Future[Any]
    expires: float = math.inf


class Views:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._thread = ThreadPoolExecutor(1, "page")
        self._logs: dict[str, FrameLog] = {}
        self._answers: dict[tuple[str, ...], _Answer] = {}
        self._status: dict[str, Any] = {}
        self._status_expires = -math.inf
        self._waiting_labels = 0
        gateway.on_new_models.append(self._follow_models)

    @property
    def names(self) -> list[str]:
        return list(self._gateway.places)

    async def status(self, name: str) -> dict[str, Any]:
        everything, model = await self._whole_status(), self._gateway.places[name].engine
        classes, latest = model.layout.classes, model.latest and model.latest.prediction
        prediction = None
        if latest is not None:
            odds = [] if latest.output is None else latest.output.tolist()
            prediction = {
                "time": latest.frame.time,
                "label": latest.answer,
                "probabilities": odds,
                "range": odds[1:] if model.spec.task == "estimate" else None,
                "reason": latest.reason,
                "unfamiliar": latest.is_unfamiliar,
            }
        status = dict(everything["models"][model.config.name])
        status |= status.pop("places", {}).get(model.config.place, {})
        topics = {sensor.config.name: sensor.config.topic for sensor in model.sensors}
        return {
            **status,
            "gateway": everything["gateway"],
            "connected": everything["connected"],
            "software": __version__,
            "models": self.names,
            "model": name,
            "classes": classes,
            "unit": model.spec.unit,
            "prediction": prediction,
            # A list, since JavaScript reorders an object's keys that look like numbers.
            "sensors": [
                {"name": sensor, "topic": topics[sensor], **described}
                for sensor, described in status["sensors"].items()
            ],
        }

    async def health(self) -> str:
        if not (await self._whole_status())["connected"]:
            return "disconnected"
        return "degraded" if self._gateway.problems.messages() else "ok"

    async def metrics(self) -> bytes:
        job = partial(render_metrics, await self._whole_status())
        text: bytes = await self._shared(("metrics",), job)
        return text

    async def query(self, query: str, name: str, span: str) -> object:
        model = self._gateway.places[name]
        served = model.engine.answering_model
        self._logs.setdefault(name, model.folder.frames())
        window = Window(
            model.config, model.folder, self._logs[name], served, model.uptime, SPANS[span]
        )
        return await self._shared((query, name, span), partial(QUERIES[query], window))

    async def label(self, name: str, payload: bytes) -> Joined:
        """Returns once it is on disk. After TimeoutError it still waits to be stored."""
        if self._waiting_labels >= MAX_WAITING_LABELS:
            raise TooManyWaiting
        model = self._gateway.places[name]
        settled: asyncio.Future[Joined | LabelRefused] = asyncio.Future()

        def settle(outcome: Joined | LabelRefused) -> None:
            self._waiting_labels -= 1
            for span in SPANS:
                self._answers.pop(("uncertain", name, span), None)
            settled.set_result(outcome)

        self._waiting_labels += 1
        model.take_label(payload, settle)
        outcome = await asyncio.wait_for(asyncio.shield(settled), LABEL_WAIT)
        if isinstance(outcome, LabelRefused):
            raise outcome
        await self._gateway.count_labels(model.config.name)
        self._status_expires = -math.inf
        return outcome

    def _follow_models(self) -> None:
        self._logs, self._answers, self._status_expires = {}, {}, -math.inf

    async def _whole_status(self) -> dict[str, Any]:
        began = time.monotonic()
        if began > self._status_expires:
            self._status = await self._gateway.status(exact=False)
            self._status_expires = began + REUSE_FOR * (time.monotonic() - began)
        return self._status

    async def _shared(self, key: tuple[str, ...], job: Callable[[], Any]) -> Any:
        """The job's result. All who ask for `key` meanwhile, or soon after, share one run."""
        now = time.monotonic()
        self._answers = {each: kept for each, kept in self._answers.items() if kept.expires > now}
        if key not in self._answers:

            def timed() -> tuple[Any, float]:
                began = time.thread_time()
                return job(), time.thread_time() - began

            def set_expiry(done: asyncio.Future[Any]) -> None:
                cost = 0 if done.cancelled() or done.exception() else done.result()[1]
                answer.expires = time.monotonic() + REUSE_FOR * cost

            answer = _Answer(asyncio.get_running_loop().run_in_executor(self._thread, timed))
            answer.result.add_done_callback(set_expiry)
            self._answers[key] = answer
        return (await asyncio.shield(self._answers[key].result))[0]
