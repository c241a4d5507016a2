"""Who may ask, and how often. Every request passes through `Guarded.prepare`.

With a token, a request must carry it in a header, which no other site can make a browser add.
Without one, the Host must be a loopback name (against DNS rebinding) and the Origin our own.
"""

import asyncio
import hmac
import math
import time
from types import TracebackType
from typing import Any

import orjson
from tornado.http1connection import HTTP1Connection
from tornado.web import HTTPError, RequestHandler

from edge_runtime.config.load import is_loopback
from edge_runtime.gateway.problems import Problems

REQUEST_GAP = 0.005  # seconds; a flood of requests then leaves the loop mostly free
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Server": "edge-runtime",
}


class Refusal(HTTPError):
    """An error whose explanation is meant for the client."""

    def __init__(self, status: int, explanation: str) -> None:
        super().__init__(status)
        self.explanation = explanation


class Turnstile:
    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._passed_at = -math.inf

    async def wait(self) -> None:
        async with self._queue:
            await asyncio.sleep(self._passed_at + REQUEST_GAP - time.monotonic())
            self._passed_at = time.monotonic()


class Guarded(RequestHandler):
    """Needs the settings `token`, `turnstile` and `problems`."""

    public = False  # true only for what says nothing about sensors or models
    _waiting: asyncio.Task[None] | None = None

    def set_default_headers(self) -> None:
        for name, value in HEADERS.items():
            self.set_header(name, value)

    async def prepare(self) -> None:
        if not self._has_hung_up():
            self._waiting = asyncio.create_task(self.settings["turnstile"].wait())
            await asyncio.wait([self._waiting])
        if self._has_hung_up():
            self.detach()  # or Tornado would work through all that the client sent ahead
            return
        token = self.settings["token"]
        if token is None:
            self._check_local()
        elif not self.public:
            self._check_token(token)

    def on_connection_close(self) -> None:
        if self._waiting is not None:  # or those who hang up would make the queue grow
            self._waiting.cancel()

    def answer(self, content: object, status: int = 200) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "application/json")
        self.finish(orjson.dumps(content))

    def compute_etag(self) -> None:
        return None

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        if status_code == 401:
            self.set_header("WWW-Authenticate", "Bearer")
        explanation = error.explanation if isinstance(error, Refusal) else f"Error {status_code}."
        self.answer({"error": explanation}, status_code)

    def log_exception(
        self,
        typ: type[BaseException] | None,
        value: BaseException | None,
        tb: TracebackType | None,
    ) -> None:
        if not isinstance(value, HTTPError):
            problems: Problems = self.settings["problems"]
            problems.mention("page", f"the page failed in {type(self).__name__}: {value!r}")

    def _has_hung_up(self) -> bool:
        connection = self.request.connection
        return isinstance(connection, HTTP1Connection) and connection.stream.closed()

    def _check_local(self) -> None:
        if not is_loopback(self.request.host_name.strip("[]")):
            advice = "Open it as localhost or 127.0.0.1, or set page.token to use another name."
            raise Refusal(403, f"This page does not answer to that name. {advice}")
        own = f"http://{self.request.host}"
        if self.request.headers.get("Origin", own) != own:
            raise Refusal(403, "Other sites may not use this page.")

    def _check_token(self, token: str) -> None:
        scheme, _, given = self.request.headers.get("Authorization", "").partition(" ")
        # Tornado reads headers as Latin-1, so this gives back the bytes that were sent.
        matches = hmac.compare_digest(given.strip(" ").encode("latin-1"), token.strip().encode())
        if scheme.lower() != "bearer" or not matches:
            raise Refusal(401, "Send the page's token, as the header Authorization: Bearer TOKEN.")
