"""The persistent connection for labels. Each is acknowledged, in order, once it is on disk.

It speaks MQTT 5 where the broker does, because only there can we take more labels at once than the
broker would queue.

An access list may keep labels from us without a word. So now and then we send an empty message to
our own label topics, and see whether it comes back.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import KEEPALIVE, new_client
from edge_runtime.gateway.label_backlog import ECHO_WAIT, PAUSE, LabelBacklog
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.round_trips import STALLED_AFTER
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.gateway.stray_labels import StrayLabels

READ_AT_ONCE = 500
RECEIVE_MAXIMUM = 65_535
SMALLEST_WINDOW = 10  # unacknowledged labels, at which an MQTT 3.1.1 broker may hold the rest back
SESSION_NEVER_EXPIRES = 2**32 - 1
ACCESS_CHECK_EVERY = 600.0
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
        sensors: SensorLink,
        had_session: bool,
    ) -> None:
        super().__init__(broker, new_client(broker, client_id, durable=True), problems)
        self.models: Mapping[str, Sequence[LivePlace]] = {}  # by label topic
        self.wildcards: Mapping[str, LiveModel] = {}  # they also catch a place that is misspelt
        self.sessions_lost = 0
        self.past_backlog = asyncio.Event()
        self._client_id, self._sensors = client_id, sensors
        self._had_session = had_session
        self._receipts: deque[_Receipt] = deque()
        self._backlog = LabelBacklog(time.monotonic())
        self._unheard: set[str] = set()  # label topics on which nothing has come since the echo
        self._opened_at = self._echoed_at = -math.inf
        self._taking = True

    async def hold_connection(self) -> str | None:
        for version_5 in (True, False):
            self.use(new_client(self._broker, self._client_id, durable=True, version_5=version_5))
            self.client.on_publish = self._on_publish
            self._backlog = LabelBacklog(time.monotonic())
            if (failure := await super().hold_connection()) is None:
                break
        return failure

    async def is_ignored(self) -> bool:
        """Some brokers meet MQTT 5 with silence, while they answer our other connection."""
        return self.client.protocol == MQTTv5 and await self._sensors.round_trip()

    def connect(self) -> None:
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
        alone = (each for each in self.models if not self._covering(each))
        return [*alone, *self.wildcards]

    def gets_all(self) -> bool:
        window = RECEIVE_MAXIMUM if self.client.protocol == MQTTv5 else SMALLEST_WINDOW
        return len(self._receipts) + len(self._inbox) < window

    def subscribe(self) -> None:
        super().subscribe()
        if self.connected:
            self._send_echoes()

    def opened(self, session_present: bool) -> None:
        self._opened_at = self._loop.time()
        if session_present:
            self._backlog.note_opened(self._opened_at)
            self._watch_backlog(self._backlog)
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
        self._backlog = LabelBacklog(time.monotonic())

    def keep_alive(self) -> None:
        super().keep_alive()
        if not self.connected:
            return
        now = self._loop.time()
        if now - self._opened_at > SESSION_LOSS_SHOWN:
            self._problems.clear(SESSION_LOST)
        if not self._unheard:
            self._problems.clear("label access")
        elif (
            self.past_backlog.is_set()
            and self.round_trips.confirmed_at > self._echoed_at + ECHO_WAIT
        ):
            topics = ", ".join(sorted(self._unheard)[:3])
            fault = f"a test message on {topics} did not come back, so labels may not arrive."
            advice = "In the broker's access list, let this login read and write edge/#."
            self._problems.report("label access", f"{fault} {advice}")
        if now - self._echoed_at > ACCESS_CHECK_EVERY:
            self._send_echoes()

    def read(self) -> None:
        sent_after = self.round_trips.confirmed_at
        messages = self.receive(READ_AT_ONCE)
        if len(messages) >= READ_AT_ONCE:
            self._loop.call_soon(self.read)
        now = self._loop.time()
        is_late = now - sent_after > STALLED_AFTER
        if messages and self._taking:
            self._sensors.catch_up()
            for message in messages:
                self._take(message, late=is_late or not self.past_backlog.is_set())
        self._acknowledge()
        if not self.past_backlog.is_set():
            self.acknowledge_at_once()

    def _take(self, message: MQTTMessage, late: bool) -> None:
        models: Sequence[LivePlace | StrayLabels]
        try:
            models = self.models.get(message.topic) or [
                StrayLabels(each, message.topic) for each in self._covering(message.topic)
            ]
            if not models and not message.retain:  # a subscription from an earlier config
                self.client.unsubscribe(message.topic)
        except ValueError:
            models = []
        if models and not message.retain:
            self._unheard.discard(message.topic)
            self._note_arrival(message)
        if not message.payload:  # an echo, or one that clears a retained label
            models = []
        receipt = _Receipt(message.mid, len(models))

        def on_settled(_outcome: object) -> None:
            receipt.open_models -= 1
            self._acknowledge()

        if message.qos and self._socket is not None:  # else the broker sends it again
            self._receipts.append(receipt)
        for model in models:
            done = on_settled if message.qos else None
            model.take_label(bytes(message.payload), done, retained=message.retain, late=late)

    def _covering(self, topic: str) -> list[LiveModel]:
        levels = topic.split("/")
        model = self.wildcards.get("/".join([*levels[:2], *"+" * (len(levels) - 3), levels[-1]]))
        return [model] if model else []

    def _acknowledge(self) -> None:
        if not self.connected:
            return
        while self._receipts and not self._receipts[0].open_models:
            self.client.ack(self._receipts.popleft().mid, 1)
        is_stalled = self.round_trips.is_stalled(self._loop.time())
        if is_stalled and self.gets_all() and not self.round_trips.is_waiting:
            self.probe()
        self.send_queued()

    def _note_arrival(self, message: MQTTMessage) -> None:
        now = self._loop.time()
        if self.past_backlog.is_set():
            if message.payload:
                self._problems.clear(SESSION_LOST)
        elif message.payload:
            self._backlog.note_label(now)
        else:
            self._backlog.note_echo(message.topic)
            self._end_backlog_if_due(now)

    def _send_echoes(self) -> None:
        # Never a device's topic, and one for each model: 1,000 would fill the broker's queue.
        topics = reversed([topic for topic in self.models if topic.startswith("edge/")])
        ours = {self.models[topic][0].config.name: topic for topic in topics}.values()
        self._backlog.echoes = {each: self.client.publish(each, b"", qos=1).mid for each in ours}
        self._unheard, self._echoed_at = set(self._backlog.echoes), self._loop.time()
        self.send_queued()

    def _watch_backlog(self, backlog: LabelBacklog) -> None:
        now = self._loop.time()
        if backlog is self._backlog and not self._end_backlog_if_due(now):
            if now > backlog.quiet_at and not self.round_trips.is_waiting:
                self.probe()
            self._loop.call_later(PAUSE / 10, self._watch_backlog, backlog)

    def _end_backlog_if_due(self, now: float) -> bool:
        confirmed_at = self.round_trips.confirmed_at
        if not self.past_backlog.is_set() and self._backlog.has_ended(now, confirmed_at):
            self.past_backlog.set()
            if self._backlog.filled_the_queue:
                self._problems.report(
                    SESSION_LOST,
                    "about 1,000 labels were waiting, which is all that a broker keeps by default, "
                    "so later ones may be lost. In Mosquitto, raise max_queued_messages.",
                )
        return self.past_backlog.is_set()

    def _on_publish(self, _client: Any, _data: Any, mid: int, code: Any, _: Any) -> None:
        if code.is_failure:
            echoes = self._backlog.echoes.items()
            self._backlog.echoes = {topic: sent for topic, sent in echoes if sent != mid}
