"""What each address answers. docs/status-page.md lists them."""

import sqlite3
import time
from collections.abc import Awaitable
from importlib.resources import files
from pathlib import PurePath
from typing import Any, TypeVar

import orjson
from tornado.web import Application

from edge_runtime.config.errors import InputError, LabelRefused, suggest
from edge_runtime.config.settings import PageConfig
from edge_runtime.config.times import parse_moment
from edge_runtime.core.labels import FORMS
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.web.changes import Changes
from edge_runtime.web.guard import Guarded, Refusal, Turnstile
from edge_runtime.web.shared_work import TooManyWaiting
from edge_runtime.web.timeline import MOST_SENSORS
from edge_runtime.web.views import QUERIES, SPANS, Question, Views

T = TypeVar("T")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def application(gateway: Gateway, page: PageConfig) -> Application:
    static = files("edge_runtime.web") / "static"
    return Application(
        [
            ("/health", Health),
            ("/metrics", Metrics),
            ("/api/status", Status),
            ("/api/places", Places),
            ("/api/hints", Hints),
            ("/api/(label|undo|withdraw|accept|unaccept|dismiss)", Change),
            (f"/api/({'|'.join(QUERIES)})", Query),
            ("/(.*)", Asset),
        ],
        log_function=lambda handler: None,
        token=page.token,
        turnstile=Turnstile(),
        problems=gateway.problems,
        views=(views := Views(gateway)),
        changes=Changes(views),
        assets={
            file.name: file.read_bytes()
            for file in static.iterdir()
            if PurePath(file.name).suffix in MEDIA_TYPES
        },
    )


class Route(Guarded):
    @property
    def views(self) -> Views:
        views: Views = self.settings["views"]
        return views

    def place(self) -> LivePlace:
        places = self.views.gateway.places
        title = self.get_query_argument("model", None, strip=False)
        if title is None and (len(places) == 1 or self.request.method == "GET"):
            title = next(iter(places), None)
        if title is None or title not in places:
            advice = suggest((title or "")[:100], places) if places else "This gateway has none."
            raise Refusal(404, f"Name a model as ?model=NAME, or a place as NAME/PLACE. {advice}")
        return places[title]

    async def refusing(self, work: Awaitable[T]) -> T:
        """Its result, or an answer that says why there is none."""
        try:
            return await work
        except TimeoutError:  # which is an OSError too
            raise
        except TooManyWaiting:
            raise Refusal(429, "Too many earlier requests are still waiting.") from None
        except InputError as error:
            raise Refusal(422, str(error)) from None
        except (OSError, sqlite3.Error) as error:
            raise Refusal(503, f"The stored files cannot be used just now: {error}.") from None


class Asset(Route):
    public = True

    def get(self, name: str) -> None:
        name = name or "index.html"
        if name not in self.settings["assets"]:
            raise Refusal(404, "There is no such page.")
        self.set_header("Content-Type", f"{MEDIA_TYPES[PurePath(name).suffix]}; charset=utf-8")
        self.finish(self.settings["assets"][name])

    head = get


class Health(Route):
    public = True

    def get(self) -> None:
        health = self.views.health()
        self.answer({"status": health}, 503 if health == "disconnected" else 200)

    head = get


class Metrics(Route):
    async def get(self) -> None:
        text = await self.refusing(self.views.metrics())
        self.set_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.finish(text)


class Status(Route):
    async def get(self) -> None:
        self.answer(await self.views.status(self.place()) | {"clock": time.time()})


class Places(Route):
    def get(self) -> None:
        self.answer(self.views.places())


class Hints(Route):
    async def get(self) -> None:
        self.answer(await self.refusing(self.views.hints(self.place())))


class Query(Route):
    async def get(self, query: str) -> None:
        span = self.get_query_argument("span", "24h")
        if span not in SPANS:
            raise Refusal(400, f"span must be one of {', '.join(SPANS)}.")
        ends = [self.get_query_argument(name, None) for name in ("from", "to")]
        start, end = _span(*ends) if any(ends) else (None, None)
        sensors = tuple(self.get_query_arguments("sensor", strip=False)[:MOST_SENSORS])
        question = Question(SPANS[span], start, end, sensors)
        self.answer(await self.refusing(self.views.query(query, self.place(), question)))


class Change(Route):
    async def post(self, change: str) -> None:
        # No form can send this type, and another site's script would need our leave to.
        media_type = self.request.headers.get("Content-Type", "").partition(";")[0]
        if media_type.strip().lower() != "application/json":
            raise Refusal(415, "Send it with Content-Type: application/json.")
        try:
            self.answer(await self.refusing(self._begin(change)))
        except LabelRefused as refusal:
            self.answer({"error": str(refusal), "reason": refusal.kind}, 422)
        except TimeoutError:
            self.answer({"stored": False}, 202)

    def _begin(self, change: str) -> Awaitable[object]:
        changes: Changes = self.settings["changes"]
        if change == "dismiss":
            return changes.dismiss()
        place = self.place()
        if change == "undo":
            return changes.undo(place, self._field("seqs"))
        if change == "withdraw":
            return changes.withdraw(place, *_span(self._field("from"), self._field("to")))
        if change == "accept":
            return changes.accept(place, str(self._field("sensor")))
        if change == "unaccept":
            return changes.unaccept(place, self._field("version"))
        if not self.request.body:
            raise Refusal(422, f"The label is empty. {FORMS}")
        return changes.label(place, self.request.body, self._sent())

    def _sent(self) -> float | None:
        sent = self.get_query_argument("sent", None)
        try:
            return None if sent is None else parse_moment(sent)
        except ValueError as error:
            raise Refusal(400, f'"sent" is not a time: {error}') from None

    def _field(self, name: str) -> Any:
        try:
            return orjson.loads(self.request.body)[name]
        except (ValueError, LookupError, TypeError):
            raise Refusal(400, f'Send a JSON object with the key "{name}".') from None


def _span(start: object, end: object) -> tuple[float, float]:
    try:
        span = parse_moment(start), parse_moment(end)
    except ValueError as error:
        raise Refusal(400, f'Give both "from" and "to": {error}') from None
    if span[0] > span[1]:
        raise Refusal(400, '"from" is later than "to".')
    return span
