"""The persistent connection for labels. Each is acknowledged, in order, once it is on disk.

It speaks MQTT 5 where the broker does, because only there can we take more labels at once than the
broker would queue.

What the broker kept for us while we were away looks like any other message, and may trickle in.
So after connecting we send an empty message to our own label topics, which queues behind it. The
backlog has ended once that is back, and labels have paused or were plainly not paced. If it never
comes back, the broker's access list keeps labels from us.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import KEEPALIVE, new_client
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.round_trips import STALLED_AFTER

READ_AT_ONCE = 500
RECEIVE_MAXIMUM = 65_535
SMALLEST_WINDOW = 10  # unacknowledged labels, at which an MQTT 3.1.1 broker may hold the rest back
SESSION_NEVER_EXPIRES = 2**32 - 1
# Seconds. AWS IoT sends a backlog at 10 a second, and lets new messages overtake it.
BACKLOG_PAUSE, ECHO_WAIT, LONGEST_BACKLOG = 0.2, 3.0, 100.0
FASTEST_PACE = 12  # a second: a backlog that comes faster is not being paced
SESSION_LOST, SESSION_LOSS_SHOWN = "label session", 3600.0


@dataclass
class _Receipt:
    mid: int
    open_models: int


class LabelLink(Link):
    qos = 1

    def __init__(
        self,
        broker: BrokerConfig,
        client_id: str,
        problems: Problems,
        before_labels: Callable[[], object],
        had_session: bool,
    ) -> None:
        super().__init__(broker, new_client(broker, client_id, durable=True), problems)
        self.models: Mapping[str, Sequence[LiveModel]] = {}  # by label topic
        self.sessions_lost = 0
        self.past_backlog = asyncio.Event()
        self._client_id, self._before_labels = client_id, before_labels
        self._had_session = had_session
        self._receipts: deque[_Receipt] = deque()
        self._echoes: dict[str, int] = {}  # the empty messages that have not come back: packet ids
        self._connected_at = self._opened_at = self._label_at = self._echoes_sent_at = -math.inf
        self._taking, self._is_unpaced, self._taken = True, False, 0

    async def hold_connection(self) -> str | None:
        for version_5 in (True, False):
            self.use(new_client(self._broker, self._client_id, durable=True, version_5=version_5))
            self.client.on_publish = self._on_publish
            if (failure := await super().hold_connection()) is None:
                break
        return failure

    def connect(self) -> None:
        self._connected_at = time.monotonic()
        if self.client.protocol != MQTTv5:
            return super().connect()
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval = SESSION_NEVER_EXPIRES
        wishes.ReceiveMaximum = RECEIVE_MAXIMUM
        host, port = self._broker.host, self._broker.port
        self.client.connect(host, port, KEEPALIVE, clean_start=False, properties=wishes)

    def stop_taking(self) -> None:
        """Leave further labels unacknowledged, so that the broker keeps them."""
        self.read()
        self._taking = False

    def filters(self) -> Sequence[str]:
        return list(self.models)

    def gets_all(self) -> bool:
        window = RECEIVE_MAXIMUM if self.client.protocol == MQTTv5 else SMALLEST_WINDOW
        return len(self._receipts) + len(self._inbox) < window

    def subscribe(self) -> None:
        super().subscribe()
        if self.connected:
            ours = (topic for topic in self.models if topic.startswith("edge/"))  # not a device's
            self._echoes = {topic: self.client.publish(topic, b"", qos=1).mid for topic in ours}
            self._echoes_sent_at = self._loop.time()
            self.send_queued()

    def opened(self, session_present: bool) -> None:
        self._opened_at = self._label_at = self._loop.time()
        if session_present:
            self._watch_backlog(self._opened_at)
        else:
            self.past_backlog.set()
        if self._had_session and not session_present:
            self.sessions_lost += 1
            self._problems.report(
                SESSION_LOST,
                "the broker has dropped our session, so labels that were sent while the gateway "
                "was away are lost. Switch on its persistence, and lengthen its session expiry.",
            )
        self._had_session = True

    def closed(self) -> None:
        self._receipts.clear()  # the broker sends them again, and a repeat changes nothing
        self.past_backlog.clear()
        self._opened_at, self._is_unpaced, self._taken = -math.inf, False, 0

    def keep_alive(self) -> None:
        super().keep_alive()
        now = self._loop.time()
        if self.connected and now - self._opened_at > SESSION_LOSS_SHOWN:
            self._problems.clear(SESSION_LOST)
        quiet_since = max(self._echoes_sent_at, self._label_at)
        if (
            self.connected
            and self._echoes
            and self.round_trips.confirmed_at > quiet_since + ECHO_WAIT
        ):
            topics = ", ".join(list(self._echoes)[:3])
            fault = f"the broker does not pass on {topics}, so no label arrives."
            self._problems.report("label access", f"{fault} Allow edge/# in its access list.")
        elif not self._echoes:
            self._problems.clear("label access")

    def read(self) -> None:
        sent_after = self.round_trips.confirmed_at
        messages = self.receive(READ_AT_ONCE)
        if len(messages) >= READ_AT_ONCE:
            self._loop.call_soon(self.read)
        now = self._loop.time()
        is_late = now - sent_after > STALLED_AFTER
        if messages and self._taking:
            self._before_labels()
            for message in messages:
                self._take(message, late=is_late or not self.past_backlog.is_set())
        self._acknowledge()
        if not self.past_backlog.is_set():
            self.acknowledge_at_once()

    def _take(self, message: MQTTMessage, late: bool) -> None:
        try:
            models = self.models.get(message.topic, ())
            if not models and not message.retain:  # a subscription from an earlier config
                self.client.unsubscribe(message.topic)
        except ValueError:
            models = ()
        if message.payload:
            self._label_at = now = self._loop.time()
            self._taken += not message.retain and not self.past_backlog.is_set()
            if self._echoes or not self.connected:  # ours is still to come
                self._is_unpaced |= self._taken > 1 + FASTEST_PACE * (now - self._connected_at)
            if not message.retain:
                self._problems.clear(SESSION_LOST)
        elif models:  # ours, or one that clears a retained label
            if self._echoes.pop(message.topic, None) and not self._echoes and self._is_unpaced:
                self.past_backlog.set()
            models = ()
        receipt = _Receipt(message.mid, len(models))

        def on_settled(_outcome: object) -> None:
            receipt.open_models -= 1
            self._acknowledge()

        if message.qos and self._socket is not None:  # else the broker sends it again
            self._receipts.append(receipt)
        for model in models:
            done = on_settled if message.qos else None
            model.take_label(bytes(message.payload), done, retained=message.retain, late=late)

    def _acknowledge(self) -> None:
        if not self.connected:
            return
        while self._receipts and not self._receipts[0].open_models:
            self.client.ack(self._receipts.popleft().mid, 1)
        is_stalled = self.round_trips.is_stalled(self._loop.time())
        if is_stalled and self.gets_all() and not self.round_trips.is_waiting:
            self.probe()
        self.send_queued()

    def _watch_backlog(self, opened_at: float) -> None:
        if opened_at != self._opened_at:  # that connection has ended
            return
        now = self._loop.time()
        pause = ECHO_WAIT if self._echoes else BACKLOG_PAUSE
        has_paused = self.round_trips.confirmed_at > self._label_at + pause
        if has_paused or (not self._echoes and now > opened_at + LONGEST_BACKLOG):
            self.past_backlog.set()
            return
        if now > self._label_at + pause and not self.round_trips.is_waiting:
            self.probe()
        self._loop.call_later(BACKLOG_PAUSE / 10, self._watch_backlog, opened_at)

    def _on_publish(self, _client: Any, _data: Any, mid: int, code: Any, _: Any) -> None:
        if code.is_failure:  # we may not write there, which says nothing of reading
            self._echoes = {topic: sent for topic, sent in self._echoes.items() if sent != mid}
