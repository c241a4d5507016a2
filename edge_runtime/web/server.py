"""The page's listening socket, and the limits that keep clients from crowding out predictions."""

import asyncio
import errno
import logging
import socket
from collections import deque
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import PageConfig
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.problems import Problems
from edge_runtime.web.routes import application

log = logging.getLogger(__name__)
MAX_CONNECTIONS = 64
MAX_BODY, MAX_HEADERS = 4096, 32768  # bytes; other programs on this host may have set cookies
PATIENCE = 15.0  # seconds for a request's headers, and again for its body
RETRY_EVERY = 10.0
BAD_PORT = {
    errno.EADDRINUSE: "the port is in use. Stop the program that has it, or set another page.port",
    errno.EACCES: "that port is not allowed to this user. Set page.port to 1024 or more",
}


class _BoundedServer(HTTPServer):
    """When it is full the oldest connection goes, so stalled clients cannot lock others out."""

    def initialize(self, *arguments: Any, **options: Any) -> None:
        super().initialize(*arguments, **options)
        self._streams: deque[IOStream] = deque()

    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        self._streams = deque(each for each in self._streams if not each.closed())
        if len(self._streams) >= MAX_CONNECTIONS:
            self._streams.popleft().close()
        self._streams.append(stream)
        super().handle_stream(stream, address)


def attach_page(gateway: Gateway, page: PageConfig) -> None:
    """Take the port now, and serve on it while the gateway runs."""
    sockets = None
    try:
        sockets = bind_sockets(page.port, page.host)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", 0) in BAD_PORT:
            raise InputError(_why_not(page, error)) from None
    # Tornado quotes each malformed request, which could flood the log or reveal the token.
    logging.getLogger("tornado.general").disabled = True

    async def serve() -> None:
        server = _BoundedServer(
            application(gateway, page),
            no_keep_alive=True,  # one request a connection, so that no client can queue up many
            max_body_size=MAX_BODY,
            max_header_size=MAX_HEADERS,
            max_buffer_size=4 * MAX_HEADERS,
            idle_connection_timeout=PATIENCE,
            body_timeout=PATIENCE,
        )
        server.add_sockets(sockets or await _bind_when_possible(page, gateway.problems))
        host = f"[{page.host}]" if ":" in page.host else page.host
        log.info("The status page is at http://%s:%d/", host, page.port)
        try:
            await asyncio.Event().wait()
        finally:
            server.stop()
            await server.close_all_connections()

    gateway.jobs.append(serve)


async def _bind_when_possible(page: PageConfig, problems: Problems) -> list[socket.socket]:
    """At boot the address may not have been handed out yet. Predictions do not wait for it."""
    while True:
        try:
            sockets = await asyncio.to_thread(bind_sockets, page.port, page.host)
        except (OSError, UnicodeError) as error:
            problems.report("status page", f"{_why_not(page, error)} Retrying.")
            await asyncio.sleep(RETRY_EVERY)
        else:
            problems.clear("status page")
            return sockets


def _why_not(page: PageConfig, error: Exception) -> str:
    fallback = f"{error}. Set page.host to an address of this machine, or to 0.0.0.0 for all"
    why = BAD_PORT.get(getattr(error, "errno", 0), fallback)
    return f"the status page cannot listen on {page.host}:{page.port}: {why}."
