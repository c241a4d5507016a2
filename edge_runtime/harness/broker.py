"""An MQTT broker inside this process, for the demo and for tests on machines without Mosquitto.

It listens on loopback only and keeps nothing on disk. It queues nothing for absent clients, so it
cannot stand in for Mosquitto where durability is the point.
"""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from amqtt.broker import Broker

HOST = "127.0.0.1"
SHUTDOWN_SECONDS = 2.0  # a client that never hangs up must not hold the shutdown


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker(port: int | None = None) -> Iterator[int]:
    """Run a broker on `port`, or on a free one, for the length of the block. Gives the port."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    port = port or free_port()
    started: Future[None] = Future()
    stop = threading.Event()
    thread = threading.Thread(
        target=lambda: asyncio.run(_serve(port, started, stop)), name="broker", daemon=True
    )
    thread.start()
    try:
        started.result()
        yield port
    finally:
        stop.set()
        thread.join()


async def _serve(port: int, started: Future[None], stop: threading.Event) -> None:
    # amqtt reports each client that vanishes as an unhandled error of some task.
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
    try:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
                "plugins": {
                    "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
                },
            }
        )
        await broker.start()
    except Exception as error:
        started.set_exception(error)
        return
    started.set_result(None)
    await asyncio.to_thread(stop.wait)
    with suppress(TimeoutError):
        await asyncio.wait_for(broker.shutdown(), SHUTDOWN_SECONDS)
