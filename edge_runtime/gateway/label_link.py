"""The persistent connection for labels. Each is acknowledged, in order, once it is on disk.

What the broker kept for us while we were away arrives first, and looks like any other message.
That backlog has ended once a round trip, begun with nothing unacknowledged, brings no label.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTTMessage

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.problems import Problems

READ_AT_ONCE = 500
PROBE_TOPIC = "edge/probe"  # never subscribed, so unsubscribing is a round trip and no more


@dataclass
class _Receipt:
    mid: int
    open_desks: int


class LabelLink(Link):
    def __init__(
        self,
        broker: BrokerConfig,
        client_id: str,
        problems: Problems,
        desks: Mapping[str, Sequence[LabelQueue]],
    ) -> None:
        super().__init__(broker, client_id, problems, durable=True)
        self.client.on_unsubscribe = self._on_unsubscribe
        self._desks = desks
        self._receipts: deque[_Receipt] = deque()
        self._past_backlog = asyncio.Event()
        self._probe: int | None = None
        self._taking = True

    async def settled(self) -> None:
        """Wait until a bare label that is sent would be joined."""
        await self.subscribed.wait()
        await self._past_backlog.wait()

    def stop_taking(self) -> None:
        """Leave further labels unacknowledged, so that the broker keeps them."""
        self.read()
        self._taking = False

    def filters(self) -> Sequence[str]:
        return list(self._desks)

    def opened(self, session_present: bool) -> None:
        if not session_present:
            self._past_backlog.set()
        self._acknowledge()

    def closed(self) -> None:
        # The broker sends them again, and a repeat changes nothing.
        self._receipts.clear()
        self._past_backlog.clear()
        self._probe = None

    def read(self) -> None:
        messages = self.receive(READ_AT_ONCE)
        if len(messages) >= READ_AT_ONCE:
            self._loop.call_soon(self.read)
        for message in messages if self._taking else ():
            self._take(message)
        self._acknowledge()

    def _take(self, message: MQTTMessage) -> None:
        try:
            desks = self._desks.get(message.topic, ())
            if not desks and not message.retain:  # a subscription from an earlier config
                self.client.unsubscribe(message.topic)
        except ValueError:
            desks = ()
        unknown_age = message.retain or not self._past_backlog.is_set()
        receipt = _Receipt(message.mid, len(desks))

        def on_settled(_outcome: object) -> None:
            receipt.open_desks -= 1
            self._acknowledge()

        if message.qos and self._socket is not None:  # else the broker sends it again
            self._probe = None
            self._receipts.append(receipt)
        for desk in desks:
            done = on_settled if message.qos else None
            desk.receive(
                bytes(message.payload), done, retained=message.retain, unknown_age=unknown_age
            )

    def _acknowledge(self) -> None:
        if not self.connected:
            return
        while self._receipts and not self._receipts[0].open_desks:
            self.client.ack(self._receipts.popleft().mid, 1)
        in_backlog = self.connected and not self._past_backlog.is_set()
        if in_backlog and not self._receipts and self._probe is None:
            self._probe = self.client.unsubscribe(PROBE_TOPIC)[1]
        self.send_queued()

    def _on_unsubscribe(self, _client: Any, _data: Any, mid: int, *_: Any) -> None:
        if mid == self._probe and self._inbox:  # labels came first, so it takes another probe
            self._probe = None
        elif mid == self._probe:
            self._past_backlog.set()
