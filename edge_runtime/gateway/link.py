"""One MQTT connection, driven by the event loop, that keeps coming back.

Only the loop's thread touches the client, except while `connect` runs in a thread of its own.
Messages are handled after paho has returned, so no exception of ours ever passes through it.
"""

import asyncio
import select
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import CONNECT_TIMEOUT, KEEPALIVE, describe_failure, in_packets
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.read_ahead import read_ahead
from edge_runtime.gateway.round_trips import PROBE_TOPIC, RoundTrips

FIRST_RETRY, LONGEST_RETRY = 0.25, 5.0
STEADY_AFTER = 30.0  # a connection that ends sooner does not reset the back-off
SUSPICIOUS_DROPS = 4


class Link:
    qos = 0

    def __init__(self, broker: BrokerConfig, client: Client, problems: Problems) -> None:
        self.connected = False
        self.subscribed = asyncio.Event()
        self._broker, self._problems = broker, problems
        self._loop = asyncio.get_running_loop()
        self.round_trips = RoundTrips(self._loop.time())
        self._socket: Any = None
        self._has_buffered: Callable[[], bool] = lambda: False
        self._inbox: list[MQTTMessage] = []
        self._answer: ReasonCode | None = None
        self._ended = asyncio.Event()
        self._filters: Sequence[str] = ()
        self._unconfirmed: dict[int | None, Sequence[str]] = {}
        self.use(client)

    def use(self, client: Client) -> None:
        self.client = client
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_unsubscribe
        client.on_socket_close = self._on_socket_close

    def filters(self) -> Sequence[str]:
        raise NotImplementedError

    def read(self) -> None:
        """Handle what has arrived, by calling `receive`."""
        raise NotImplementedError

    def opened(self, session_present: bool) -> None:
        """The broker has accepted us, and the subscriptions are on their way."""

    def closed(self) -> None:
        """The connection has ended."""

    def gets_all(self) -> bool:
        """False if the broker may be holding messages back, and answering probes all the same."""
        return True

    async def is_ignored(self) -> bool:
        """Whether a broker that has not yet accepted us is known to be more than just slow."""
        return False

    def connect(self) -> None:
        """Blocks, in a thread of its own."""
        self.client.connect(self._broker.host, self._broker.port, KEEPALIVE)

    async def run(self) -> None:
        delay, drops = FIRST_RETRY, 0
        while True:
            began = self._loop.time()
            failure = await self.hold_connection()
            if self._loop.time() - began > STEADY_AFTER:
                delay, drops = FIRST_RETRY, 0
            if failure is None:
                drops += 1
                failure = f"lost the broker at {self._broker.host}:{self._broker.port}."
                if self._unconfirmed:
                    failure += (
                        " It hung up on a subscription: check its access list and its limits."
                    )
                elif drops >= SUSPICIOUS_DROPS:
                    failure += " If the network is sound, is a copy of identity.json in use?"
            self._problems.report("broker", f"{failure} Retrying.")
            await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_RETRY)

    def receive(self, limit: int) -> list[MQTTMessage]:
        """About `limit` messages, or fewer once all that has arrived is read."""
        if self._socket is None:  # the client may be in the hands of the thread that connects
            return []
        inbox, read_packet = self._inbox, self.client.loop_read
        while (count := len(inbox)) < limit:
            read_packet()
            if len(inbox) == count and not self._has_input():
                break
        self.send_queued()
        self._inbox = []
        return inbox

    def acknowledge_at_once(self) -> None:
        """Mosquitto, by default, holds a message back until TCP has acknowledged the one before.

        Linux would delay that by 40 ms.
        """
        if self._socket is not None and hasattr(socket, "TCP_QUICKACK"):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def send_queued(self) -> None:
        """Call after anything that sends, since the socket may not have taken all of it."""
        if self._socket is not None and self.client.want_write():
            self._loop.add_writer(self._socket, self._on_writable)

    def keep_alive(self) -> None:
        if self._socket is not None:
            self.client.loop_misc()
            self.probe()
            self.send_queued()

    def probe(self) -> None:
        if self.connected:
            now = self._loop.time()
            self.round_trips.sent(self.client.unsubscribe(PROBE_TOPIC)[1], now, self.gets_all())
            self.send_queued()

    def subscribe(self) -> None:
        """To what `filters` gives now. The broker then sends their retained messages again."""
        if not self.connected:
            return
        before, self._filters = self._filters, self.filters()
        for some in in_packets(self._filters):
            self._unconfirmed[self.client.subscribe([(each, self.qos) for each in some])[1]] = some
        if not self._filters:  # no reply will come
            self.subscribed.set()
        for some in in_packets(list({*before} - {*self._filters})):
            self.client.unsubscribe(some)
            for topic in some:
                self._problems.clear(f"subscription to {topic}")
        self.send_queued()

    def disconnect(self) -> None:
        if self.connected:
            self.read()  # closing with unread input resets the connection, and loses our last words
            self.client.disconnect()

    def watch(self, wanted: bool) -> None:
        """Whether arriving data wakes the loop."""
        if self._socket is not None and wanted:
            self._loop.add_reader(self._socket, self.read)
        elif self._socket is not None:
            self._loop.remove_reader(self._socket)

    async def hold_connection(self) -> str | None:
        """Why connecting failed, or None once a working connection has ended."""
        self._answer = None
        self._ended.clear()
        if error := await self._connect_in_thread():
            return describe_failure(self._broker, error)
        self._socket = self.client.socket()
        if self._socket is not None:
            self._has_buffered = read_ahead(self._socket)
            self.watch(True)
            self.send_queued()
            timeout = asyncio.create_task(self._give_up_if_unanswered())
            try:
                await self._ended.wait()
            finally:
                timeout.cancel()
        if self._answer is None or self._answer.is_failure:
            return describe_failure(self._broker, self._answer)
        return None

    async def _connect_in_thread(self) -> Exception | None:
        """DNS and TLS can block for long. A daemon thread holds up neither frames nor an exit."""
        done, errors = asyncio.Event(), []

        def connect() -> None:
            try:
                self.connect()
            except (OSError, ValueError) as error:
                errors.append(error)
            with suppress(RuntimeError):  # the loop has closed meanwhile
                self._loop.call_soon_threadsafe(done.set)

        threading.Thread(target=connect, daemon=True).start()
        await done.wait()
        return errors[0] if errors else None

    async def _give_up_if_unanswered(self) -> None:
        for _ in range(int(CONNECT_TIMEOUT)):
            await asyncio.sleep(1)
            if self._answer is not None or await self.is_ignored():
                break
        if self._answer is None and self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _has_input(self) -> bool:
        if self._socket is None:
            return False
        if self._has_buffered():
            return True
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(poller.poll(0))

    def _on_writable(self) -> None:
        self.client.loop_write()
        if self._socket is not None and not self.client.want_write():
            self._loop.remove_writer(self._socket)

    def _on_connect(self, _client: Any, _data: Any, flags: Any, code: ReasonCode, _: Any) -> None:
        self._answer = code
        if not code.is_failure:
            self._loop.call_soon(self._open, flags.session_present)

    def _open(self, session_present: bool) -> None:
        if self._socket is None:
            return
        self.connected = True
        self._problems.clear("broker")
        self.round_trips, self._unconfirmed = RoundTrips(self._loop.time()), {}
        self.subscribe()
        self.opened(session_present)
        self.send_queued()

    def _on_subscribe(self, _client: Any, _data: Any, mid: int, codes: list[Any], _: Any) -> None:
        for topic, code in zip(self._unconfirmed.pop(mid, ()), codes, strict=False):
            if code.is_failure:
                refusal = f"the broker refused a subscription to {topic!r}. Check its access list."
                self._problems.report(f"subscription to {topic}", refusal)
            else:
                self._problems.clear(f"subscription to {topic}")
        if not self._unconfirmed:
            self.subscribed.set()

    def _on_unsubscribe(self, _client: Any, _data: Any, mid: int, *_: Any) -> None:
        self.round_trips.answered(mid, self.gets_all())

    def _on_socket_close(self, *_: Any) -> None:
        if self._socket is None or self._loop.is_closed():
            return
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        self._socket, self.connected = None, False
        self.subscribed.clear()
        self._ended.set()
        self.closed()
