"""Listening to a broker for a while. Ctrl-C and SIGTERM end the wait early, and lose nothing."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import BrokerConfig
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.gateway.client import connected, in_packets

TICK = 0.25
NAME_TOPICS = "Name the topics that it may read, as in --topic 'zigbee2mqtt/#'."

log = logging.getLogger(__name__)


class Subscription(NamedTuple):
    filters: Sequence[str]
    handle: Callable[[RecordedMessage], object]  # runs on the connection's own thread
    needed: bool = True  # whether a refusal of all its filters is an error
    on_gap: Callable[[], object] = lambda: None  # the broker was lost
    # Given the monotonic and the wall clock: the topics and payloads to publish now.
    requests: Callable[[float, float], Iterable[tuple[str, bytes]]] = lambda now, wall: ()


def listen(
    broker: BrokerConfig,
    subscriptions: Sequence[Subscription],
    seconds: float,
    on_tick: Callable[[float], object],
) -> float:
    """Gives each subscription its own connection. Returns the seconds spent listening."""
    failures: list[Exception] = []
    elapsed = 0.0
    with ExitStack() as stack:
        stack.enter_context(_terminate_as_interrupt())
        clients = []
        for subscription in subscriptions:
            clients.append(stack.enter_context(connected(broker)))
            _subscribe(clients[-1], subscription, failures)
        start = time.monotonic()
        with suppress(KeyboardInterrupt):
            while elapsed < seconds and not failures:
                for client, subscription in zip(clients, subscriptions, strict=True):
                    if client.is_connected():
                        for request in subscription.requests(time.monotonic(), time.time()):
                            client.publish(*request)
                time.sleep(min(TICK, seconds - elapsed))
                elapsed = time.monotonic() - start
                on_tick(elapsed)
    if failures:
        raise failures[0]
    return elapsed


def _subscribe(client: Client, subscription: Subscription, failures: list[Exception]) -> None:
    unanswered: dict[int | None, list[str]] = {}
    refused: list[str] = []
    answering = threading.Lock()

    def subscribe(*_: Any) -> None:
        refused.clear()
        with answering:  # or the broker's answer could come before we know what it is about
            for some in in_packets(subscription.filters):
                unanswered[client.subscribe([(topic, 0) for topic in some])[1]] = some

    def refuse(topics: list[str]) -> None:
        problem = f"the broker does not let this login subscribe to {', '.join(topics[:10])}."
        if subscription.needed and len(topics) == len(subscription.filters):
            advice = NAME_TOPICS if "#" in topics else "Change its access rules, or the topics."
            failures.append(InputError(f"{problem} {advice}"))
        elif topics:
            log.warning(problem)

    def on_subscribe(_client: Client, _data: Any, mid: int, codes: list[Any], _props: Any) -> None:
        with answering:
            pairs = zip(unanswered.pop(mid, ()), codes, strict=False)
        refused.extend(topic for topic, code in pairs if code.is_failure)
        if not unanswered:
            refuse(refused)

    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:
            return
        try:
            subscription.handle(
                RecordedMessage(time.time(), topic, bytes(message.payload), message.retain)
            )
        except Exception as error:  # raised here, it would only end paho's thread, in silence
            failures.append(error)

    def on_disconnect(_client: Client, _data: Any, _flags: Any, code: Any, _props: Any) -> None:
        if code.is_failure and unanswered:  # some brokers hang up in place of refusing
            refuse([topic for some in unanswered.values() for topic in some])
            unanswered.clear()
        elif code.is_failure:
            if subscription.needed:
                log.warning("lost the broker, so messages are being missed; reconnecting")
            subscription.on_gap()

    client.on_connect = subscribe
    client.on_subscribe = on_subscribe
    client.on_message = on_message
    client.on_disconnect = on_disconnect
    client.reconnect_delay_set(1, 5)
    subscribe()


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
