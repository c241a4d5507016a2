"""The clean connection: sensor messages in, and all that the gateway publishes out.

Waking for each message costs more than handling it, so a busy stream is read in batches. A gateway
with trigger topics reads every message at once: on one connection, their order is the broker's.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from paho.mqtt.client import MQTTMessage

from edge_runtime.config.settings import BrokerConfig, ModelConfig
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.problems import Problems
from edge_runtime.sensing.router import Router

LONGEST_PAUSE = 0.098  # a batch is dated to the middle of its pause, so ages are right to 50 ms
BATCH = 250  # the pause shrinks to hold this many; Mosquitto drops what is beyond 1,000
TURN = 0.02  # seconds of reading before timers and labels get their turn
READ_AT_ONCE = 128  # paho's code and ours each run faster in a stretch
OVERLOADED_AFTER = 1.0  # seconds of reading without catching up
MAX_QUEUED = 1000  # QoS 1 messages that wait for the broker
BROKER_DROPS = "$SYS/broker/publish/messages/dropped"


def longest_pause(models: Sequence[ModelConfig]) -> float:
    """How long messages may wait: not at all for a trigger, and briefly for a short `max_age`."""
    if any(model.trigger for model in models):
        return 0.0
    ages = [sensor.max_age for model in models for sensor in model.sensors if sensor.max_age]
    return min([LONGEST_PAUSE, *(age / 5 for age in ages)])


class SensorLink(Link):
    def __init__(
        self, broker: BrokerConfig, client_id: str, problems: Problems, router: Router, pause: float
    ) -> None:
        super().__init__(broker, client_id, problems)
        self.client.max_queued_messages_set(MAX_QUEUED)
        self.on_opened: list[Callable[[], object]] = []
        self.on_closed: list[Callable[[], object]] = []
        self.counts = {"received": 0, "ignored": 0, "unpublished": 0, "overloads": 0}
        self._router, self._longest_pause = router, pause
        self._listeners: dict[str, Callable[[bytes, bool], object]] = {}
        self._held: deque[tuple[str, bytes | str]] = deque()
        self._next_batch: asyncio.Handle | None = None
        self._read_at = 0.0
        self._behind_since: float | None = None

    def listen(self, topic: str, listener: Callable[[bytes, bool], object]) -> None:
        """Before connecting: have a topic's payloads, and whether each was retained."""
        self._listeners[topic] = listener

    def publish(self, topic: str, payload: bytes | str, qos: int = 0, retain: bool = False) -> None:
        """Nothing piles up: only events wait for a broker that is away, and only so many."""
        if not self.connected and qos and not retain:
            self._held.append((topic, payload))
            if len(self._held) > MAX_QUEUED:
                self._held.popleft()
                self.counts["unpublished"] += 1
        elif not self.connected or (not qos and self._is_congested()):
            self.counts["unpublished"] += 1
        else:
            self.counts["unpublished"] += self.client.publish(topic, payload, qos, retain).rc != 0
            self.send_queued()

    def filters(self) -> Sequence[str]:
        return [*self._router.filters, *(self._listeners.keys() - {BROKER_DROPS})]

    def opened(self, session_present: bool) -> None:
        self._listeners.pop(BROKER_DROPS, None)
        for callback in self.on_opened:
            callback()
        while self._held and self.connected:
            self.publish(*self._held.popleft(), qos=1)

    def closed(self) -> None:
        if self._next_batch is not None:
            self._next_batch.cancel()
        self._next_batch = self._behind_since = None
        for callback in self.on_closed:
            callback()

    def catch_up(self, seconds: float) -> None:
        """Read what has arrived, for at most `seconds`, because a frame is due."""
        if "overload" not in self._problems.current:
            self.read(seconds)

    def read(self, seconds: float = TURN) -> None:
        began = time.monotonic()
        waited = began - self._read_at
        held_back = min(waited, self._longest_pause) / 2 if self._next_batch else 0.0
        at_once = READ_AT_ONCE if self._longest_pause else 1
        count, now = 0, began
        while now - began <= seconds:
            messages = self.receive(at_once)
            count += len(messages)
            self._deliver(messages, now - held_back, time.time() - held_back)
            if len(messages) < at_once:
                break
            now = time.monotonic()
        self.counts["received"] += count
        self.acknowledge_at_once()
        self._plan_next_read(count, waited, caught_up=now - began <= seconds)

    def _deliver(self, messages: list[MQTTMessage], now: float, wall: float) -> None:
        deliver = self._router.deliver
        for message in messages:
            try:
                topic = message.topic
            except UnicodeDecodeError:
                topic = "\N{REPLACEMENT CHARACTER}"
            payload: bytes = message.payload  # type: ignore[assignment]  # never a bytearray here
            if topic in self._listeners:
                self._listeners[topic](payload, message.retain)
            elif not deliver(topic, payload, now, wall, message.retain):
                self.counts["ignored"] += 1

    def _plan_next_read(self, count: int, waited: float, caught_up: bool) -> None:
        previous, self._next_batch, pause = self._next_batch, None, self._longest_pause
        if previous is not None:
            previous.cancel()
        self._read_at = time.monotonic()
        if self._socket is None:
            return
        if not caught_up:  # buffered input would never wake the loop
            self._next_batch = self._loop.call_soon(self.read)
        elif pause and (count * pause > waited or (previous and waited < TURN)):
            if count > BATCH:
                pause = min(pause, waited * BATCH / count)
            self._next_batch = self._loop.call_later(pause, self.read)
        if (previous is None) != (self._next_batch is None):
            self.watch(self._next_batch is None)
        if not caught_up or self._behind_since is not None:
            self._note_backlog(caught_up)

    def _note_backlog(self, caught_up: bool) -> None:
        if caught_up:
            self._behind_since = None
            self._problems.clear("overload")
        elif self._behind_since is None:
            self._behind_since = self._read_at
        elif self._read_at - self._behind_since > OVERLOADED_AFTER:
            self.counts["overloads"] += "overload" not in self._problems.current
            advice = "so readings are late and the broker may drop some. Narrow the topics."
            self._problems.report("overload", f"messages come faster than they are read, {advice}")
            if BROKER_DROPS not in self._listeners:  # only the broker knows what it dropped
                self.listen(BROKER_DROPS, self._note_broker_drops)
                self.client.subscribe(BROKER_DROPS)

    def _note_broker_drops(self, payload: bytes, _retained: bool) -> None:
        with suppress(ValueError):
            self.counts["dropped_by_broker"] = int(payload)

    def _is_congested(self) -> bool:
        if self.client.want_write():
            self.client.loop_write()
        return self.client.want_write()
