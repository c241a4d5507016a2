"""The clean connection: sensor messages in, and all that the gateway publishes out.

Waking for each message costs more than handling it, so a busy stream is read in batches. A gateway
with trigger topics reads every message at once: on one connection, their order is the broker's.

The engine is told of every gap and stall, since a held value is only as good as the connection.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from paho.mqtt.client import MQTTMessage

from edge_runtime.config.settings import MAX_PLACES, BrokerConfig, ModelConfig
from edge_runtime.core.engine import Engine
from edge_runtime.core.events import Event
from edge_runtime.gateway.client import new_client
from edge_runtime.gateway.link import Link
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.round_trips import STALLED_AFTER

LONGEST_PAUSE = 0.098  # a batch is dated to the middle of its pause, so ages are right to 50 ms
BATCH = 250  # the pause shrinks to hold this many; Mosquitto drops what is beyond 1,000
TURN = 0.02  # seconds of reading before timers and labels get their turn
READ_AT_ONCE = 128  # paho's code and ours each run faster in a stretch
OVERLOADED_AFTER = 1.0  # seconds of reading without catching up
MAX_QUEUED = 1000  # QoS 1 messages that wait for the broker...
QUEUED_BY_PLACE = 4  # ...and so many more for each place, as all announce their states at once
BROKER_QUEUE = 1000  # messages; a longer backlog may have overflowed at the broker
BROKER_DROPS = "$SYS/broker/publish/messages/dropped"


def longest_pause(models: Sequence[ModelConfig]) -> float:
    """How long messages may wait: not at all for a trigger, and briefly for a short `max_age`."""
    if any(model.trigger for model in models):
        return 0.0
    ages = [sensor.max_age for model in models for sensor in model.sensors if sensor.max_age]
    return min([LONGEST_PAUSE, *(age / 5 for age in ages)])


class SensorLink(Link):
    def __init__(
        self,
        broker: BrokerConfig,
        client_id: str,
        problems: Problems,
        engine: Engine,
        handle: Callable[[Sequence[Event]], object],
    ) -> None:
        super().__init__(broker, new_client(broker, client_id), problems)
        self.client.max_queued_messages_set(MAX_QUEUED + QUEUED_BY_PLACE * MAX_PLACES)
        self.on_subscribing: list[Callable[[], object]] = []
        self.on_opened: list[Callable[[], object]] = []
        self.counts = {"received": 0, "unpublished": 0, "overloads": 0}
        self.longest_pause = 0.0
        self._engine, self._handle = engine, handle
        self._listeners: dict[str, Callable[[bytes, bool], object]] = {}
        self._held: deque[tuple[str, bytes | str]] = deque()
        self._next_batch: asyncio.Handle | None = None
        self._read_at = self._confirmed_at = 0.0
        self._behind_since: float | None = None
        self._late_messages: int | None = None  # counted during a stall

    def listen(self, topic: str, listener: Callable[[bytes, bool], object]) -> None:
        """From the next `subscribe`: have a topic's payloads, and whether each was retained."""
        self._listeners[topic] = listener

    def stop_listening(self, topic: str) -> None:
        if (
            self._listeners.pop(topic, None)
            and self.connected
            and not self._engine.router.names(topic)
        ):
            self.client.unsubscribe(topic)

    async def round_trip(self) -> bool:
        """Wait briefly for proof that the connection is up to date, and say whether it came."""
        began = self._loop.time()
        self.probe()
        while self.connected and self._confirmed_at < began and self._loop.time() < began + 1:
            await asyncio.sleep(0.002)
            self.read()
        return self.connected and self._confirmed_at >= began

    def publish(self, topic: str, payload: bytes | str, qos: int = 0, retain: bool = False) -> bool:
        """Whether it went out. Only events wait for a broker that is away, and only so many."""
        if not self.connected and qos and not retain:
            self._held.append((topic, payload))
            if len(self._held) > MAX_QUEUED:
                self._held.popleft()
                self.counts["unpublished"] += 1
            return False
        is_sent = self.connected and (qos > 0 or not self._is_congested())
        if is_sent:
            is_sent = self.client.publish(topic, payload, qos, retain).rc == 0
            self.send_queued()
        self.counts["unpublished"] += not is_sent
        return is_sent

    def filters(self) -> Sequence[str]:
        return list(dict.fromkeys([*self._engine.router.filters, *self._listeners]))

    def subscribe(self) -> None:
        for callback in self.on_subscribing:
            callback()
        super().subscribe()
        self._ask_for_births()

    def keep_alive(self) -> None:
        super().keep_alive()
        self._ask_for_births()

    def opened(self, session_present: bool) -> None:
        for callback in self.on_opened:
            callback()
        while self._held and self.connected:
            self.publish(*self._held.popleft(), qos=1)

    def closed(self) -> None:
        if self._next_batch is not None:
            self._next_batch.cancel()
        self._next_batch = self._behind_since = self._late_messages = None
        self._listeners.pop(BROKER_DROPS, None)
        self._problems.clear("stall")
        self._loop.call_soon(lambda: self._handle(self._engine.lose_messages()))

    def catch_up(self, seconds: float = TURN) -> None:
        """Read what has arrived, for at most `seconds`, because the readings are about to count."""
        if not self._problems.has("overload"):
            self.read(seconds)
        self._note_stall(time.monotonic(), self.round_trips.confirmed_at)

    def read(self, seconds: float = TURN) -> None:
        began = time.monotonic()
        waited = began - self._read_at
        held_back = min(waited, self.longest_pause) / 2 if self._next_batch else 0.0
        at_once = READ_AT_ONCE if self.longest_pause else 1
        count, now = 0, began
        while now - began <= seconds:
            sent_after = self.round_trips.confirmed_at
            messages = self.receive(at_once)
            count += len(messages)
            now = time.monotonic()
            is_late = self._note_stall(now, sent_after) or now - sent_after > STALLED_AFTER
            self._deliver(messages, now, now - sent_after if is_late else held_back)
            if self.connected and (is_late or self.round_trips.confirmed_at > self._confirmed_at):
                self._note_round_trip(now, len(messages))
            if len(messages) < at_once:
                now = began
                break
        self.acknowledge_at_once()
        self._plan_next_read(count, waited, caught_up=now - began <= seconds)

    def _ask_for_births(self) -> None:
        """The broker has our subscriptions by the time it gets these, so the answers reach us."""
        if self.connected:
            for topic, request in self._engine.router.rebirth_requests(
                time.monotonic(), time.time()
            ):
                self.publish(topic, request)
                self._problems.mention("rebirth", f"asked for a rebirth on {topic}.", logging.INFO)

    def _deliver(self, messages: list[MQTTMessage], now: float, age: float) -> None:
        receive, wall = self._engine.receive, time.time()
        self.counts["received"] += len(messages)
        for message in messages:
            try:
                topic = message.topic
            except UnicodeDecodeError:
                topic = "\N{REPLACEMENT CHARACTER}"
            payload: bytes = message.payload  # type: ignore[assignment]  # never a bytearray here
            if topic in self._listeners:
                self._listeners[topic](payload, message.retain)
                if not self._engine.router.reads(topic):
                    self.counts["received"] -= 1
                    continue
            if events := receive(topic, payload, now, wall, message.retain, age):
                self._handle(events)

    def _note_stall(self, now: float, confirmed_at: float) -> bool:
        if self._late_messages is None and self.connected and now - confirmed_at > STALLED_AFTER:
            self._late_messages = 0
            self._handle(self._engine.stall(True))
            self._problems.report("stall", "messages from the broker are being held up.")
        return self._late_messages is not None

    def _note_round_trip(self, now: float, delivered: int) -> None:
        trips, late = self.round_trips, self._late_messages
        if late is not None and trips.is_stalled(now):
            self._late_messages = late + delivered
            if not trips.is_waiting:
                self.probe()
            return
        self._late_messages, self._confirmed_at = None, trips.confirmed_at
        self._problems.clear("stall")
        if trips.has_lost_one or (late or 0) + delivered >= BROKER_QUEUE:
            trips.has_lost_one = False
            self._handle(self._engine.lose_messages())
            self.subscribe()
        elif late is not None:
            self._handle(self._engine.stall(False))
        else:
            self._handle(self._engine.confirm(trips.confirmed_at))

    def _plan_next_read(self, count: int, waited: float, caught_up: bool) -> None:
        previous, self._next_batch, pause = self._next_batch, None, self.longest_pause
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
            self.counts["overloads"] += not self._problems.has("overload")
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
