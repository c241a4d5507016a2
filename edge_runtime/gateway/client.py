"""A paho client that is set up for the user's broker, and plain words for its failures."""

import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import BrokerConfig

KEEPALIVE = 60
CONNECT_TIMEOUT = 10.0
FILTERS_AT_ONCE = 8  # the most that AWS IoT takes in one packet
_LOGIN_REFUSALS = ("Not authorized", "Bad user name or password")


def new_client(
    broker: BrokerConfig, client_id: str = "", *, durable: bool = False, version_5: bool = False
) -> Client:
    """A `durable` client keeps its session at the broker, and acknowledges messages itself."""
    protocol: dict[str, Any] = {"protocol": MQTTv5} if version_5 else {"clean_session": not durable}
    client = Client(CallbackAPIVersion.VERSION2, client_id, manual_ack=durable, **protocol)
    client.on_socket_open = _send_at_once
    if broker.username:
        client.username_pw_set(broker.username, broker.password)
    if broker.tls:
        client.tls_set_context(_tls_context(broker))
    return client


@contextmanager
def connected(broker: BrokerConfig) -> Iterator[Client]:
    """A client for a short command, with its network thread running."""
    client = new_client(broker)
    answered, answers = threading.Event(), []

    def on_connect(_client: Client, _data: Any, _flags: Any, code: ReasonCode, _props: Any) -> None:
        answers.append(code)
        answered.set()

    client.on_connect = on_connect
    client.on_disconnect = lambda *_: answered.set()
    try:
        client.connect(broker.host, broker.port, KEEPALIVE)
    except (OSError, UnicodeError) as error:
        raise InputError(describe_failure(broker, error)) from None
    client.loop_start()
    try:
        answered.wait(CONNECT_TIMEOUT)
        if not answers or answers[0].is_failure:
            raise InputError(describe_failure(broker, answers[0] if answers else None))
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def in_packets(filters: Sequence[str]) -> Iterator[list[str]]:
    for start in range(0, len(filters), FILTERS_AT_ONCE):
        yield list(filters[start : start + FILTERS_AT_ONCE])


def describe_failure(broker: BrokerConfig, cause: Exception | ReasonCode | None) -> str:
    """`cause` is None when the connection ended, or stayed silent, before MQTT's greeting."""
    where = f"the broker at {broker.host}:{broker.port}"
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"cannot trust {where}: {cause.verify_message}. Check host and ca_file."
    if isinstance(cause, ssl.SSLError):
        return f"TLS with {where} failed: {cause.reason}. Check tls, port and cert_file."
    if broker.tls and isinstance(cause, ConnectionResetError | BrokenPipeError):
        return f"{where} hung up during the TLS handshake. Check tls, port and cert_file."
    if isinstance(cause, Exception):
        return f"cannot reach {where}: {getattr(cause, 'strerror', None) or cause}."
    if cause is None:
        return f"{where} did not answer as MQTT. Check port, tls and, if it wants one, cert_file."
    if str(cause) in _LOGIN_REFUSALS:
        return f"{where} refused the login ({cause}). Check username and password."
    return f"{where} refused the connection: {cause}."


def _tls_context(broker: BrokerConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
    except OSError as error:
        raise InputError(f"cannot load ca_file {broker.ca_file}: {error.strerror}.") from None
    # From 3.13 Python demands extensions that the CA of Mosquitto's manual lacks. The chain and the
    # host's name are verified all the same.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if broker.cert_file:
        try:
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")
        except OSError as error:
            files = f"cert_file {broker.cert_file} with its key, which must have no passphrase"
            raise InputError(f"cannot load {files}: {error.strerror}.") from None
    return context


def _send_at_once(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
