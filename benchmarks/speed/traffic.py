"""The messages that every contender gets: seeded, and sent faster than a client library could."""

import socket
import time

import numpy as np
from numpy.typing import NDArray

CLASSES = ["calm", "busy"]
_CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
STEP = 0.001  # seconds between two sends


def readings(rows: int, sensors: int, seed: int = 0) -> tuple[NDArray[np.float32], list[str]]:
    """Noisy rows, and classes that follow from a few of their sensors."""
    values = np.random.default_rng(seed).normal(size=(rows, sensors)).astype(np.float32)
    busy = values[:, 0] + values[:, 1] * values[:, 2] + 0.5 * values[:, 3] > 0.5
    return values, [CLASSES[int(each)] for each in busy]


def packets(row: NDArray[np.float32]) -> list[bytes]:
    """One QoS 0 message a sensor. Sensor 0 comes last, since it may be the trigger."""
    sensors = reversed(range(len(row)))
    return [packet(b"plant/sensor/%d" % sensor, b"%.3f" % row[sensor]) for sensor in sensors]


def packet(topic: bytes, payload: bytes) -> bytes:
    """A QoS 0 message of under 128 bytes."""
    body = len(topic).to_bytes(2) + topic + payload
    return bytes([0x30, len(body)]) + body


class Sender:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(_CONNECT)
        self._socket.recv(4)

    def send(self, messages: list[bytes]) -> None:
        self._socket.sendall(b"".join(messages))

    def stream(self, messages: list[bytes], rate: float, seconds: float) -> int:
        """Send `messages` round and round, evenly spaced. Returns how many were sent."""
        began, sent, total = time.monotonic(), 0, int(rate * seconds)
        while sent < total:
            time.sleep(STEP - (time.monotonic() - began) % STEP)
            due = min(total, int((time.monotonic() - began) * rate))
            while sent < due:
                start = sent % len(messages)
                some = messages[start : start + due - sent]
                self.send(some)
                sent += len(some)
        return sent

    def close(self) -> None:
        self._socket.close()
