"""What each address answers. docs/status-page.md lists them."""

import sqlite3
from importlib.resources import files
from pathlib import PurePath

from tornado.web import Application

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.settings import PageConfig
from edge_runtime.core.labels import FORMS
from edge_runtime.gateway.app import Gateway
from edge_runtime.web.guard import Guarded, Refusal, Turnstile
from edge_runtime.web.views import QUERIES, SPANS, TooManyWaiting, Views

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
            ("/api/label", Labels),
            (f"/api/({'|'.join(QUERIES)})", Query),
            ("/(.*)", Asset),
        ],
        log_function=lambda handler: None,
        token=page.token,
        turnstile=Turnstile(),
        problems=gateway.problems,
        views=Views(gateway),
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

    def model_name(self) -> str:
        names = self.views.names
        name = self.get_query_argument("model", None, strip=False)
        if name is None and (len(names) == 1 or self.request.method == "GET"):
            return names[0]
        if name is None or name not in names:
            raise Refusal(404, f"Name one of these as ?model=NAME: {', '.join(names)}.")
        return name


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

    async def get(self) -> None:
        health = await self.views.health()
        self.answer({"status": health}, 503 if health == "disconnected" else 200)

    head = get


class Metrics(Route):
    async def get(self) -> None:
        self.set_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.finish(await self.views.metrics())


class Status(Route):
    async def get(self) -> None:
        self.answer(await self.views.status(self.model_name()))


class Query(Route):
    async def get(self, query: str) -> None:
        span = self.get_query_argument("span", "24h")
        if span not in SPANS:
            raise Refusal(400, f"span must be one of {', '.join(SPANS)}.")
        try:
            self.answer(await self.views.query(query, self.model_name(), span))
        except (OSError, sqlite3.Error) as error:
            raise Refusal(503, f"The stored files cannot be read just now: {error}.") from None


class Labels(Route):
    async def post(self) -> None:
        # No form can send this type, and another site's script would need our leave to.
        media_type = self.request.headers.get("Content-Type", "").partition(";")[0]
        if media_type.strip().lower() != "application/json":
            raise Refusal(415, "Send the label with Content-Type: application/json.")
        if not self.request.body:
            raise Refusal(422, f"The label is empty. {FORMS}")
        try:
            joined = await self.views.label(self.model_name(), self.request.body)
        except LabelRefused as refusal:
            raise Refusal(422, str(refusal)) from None
        except TooManyWaiting:
            raise Refusal(429, "earlier labels are still waiting for the disk.") from None
        except TimeoutError:
            self.answer({"stored": False}, 202)
        else:
            self.answer({"stored": True, "changed": joined.changed, "id": joined.newest_id})
