"""The connection for shared models. It is their own, so that a large version delays no reading.

Its session is clean: a follower sends its labels until the learner has them, and a version is
retained, so nothing depends on what the broker keeps.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import new_client
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.problems import Problems

READ_AT_ONCE = 50
MAX_QUEUED = 2000  # a receipt for each follower, and as many again


class ShareLink(Link):
    qos = 1

    def __init__(self, broker: BrokerConfig, client_id: str, problems: Problems) -> None:
        super().__init__(broker, new_client(broker, client_id), problems)
        self.listeners: dict[str, Callable[[bytes, bool], object]] = {}
        self.on_subscribing: dict[object, Callable[[], object]] = {}
        self._client_id = client_id

    async def hold_connection(self) -> str | None:
        self.use(new_client(self._broker, self._client_id))  # without what the last one had queued
        self.client.max_queued_messages_set(MAX_QUEUED)
        return await super().hold_connection()

    def filters(self) -> Sequence[str]:
        return list(self.listeners)

    def subscribe(self) -> None:
        super().subscribe()
        for callback in self.on_subscribing.values() if self.connected else ():
            callback()

    def probe(self) -> None:
        """Nothing here depends on its age."""

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if self.connected:
            self.client.publish(topic, payload, self.qos, retain)
            self.send_queued()

    def read(self) -> None:
        messages = self.receive(READ_AT_ONCE)
        if len(messages) >= READ_AT_ONCE:
            self._loop.call_soon(self.read)
        for message in messages:
            listener = None
            with suppress(UnicodeDecodeError):
                listener = self.listeners.get(message.topic)
            if listener:
                listener(bytes(message.payload), message.retain)
