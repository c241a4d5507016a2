"""A TCP proxy in front of a test's broker: a network that fails, or a broker with limits."""

import socket
import threading
import time
from contextlib import suppress
from queue import Queue

CONNECT, PUBLISH, SUBSCRIBE = 1, 3, 8
WRONG_VERSION = bytes([0x20, 2, 0, 1])


def packets(connection):
    """Each MQTT packet's type, its bytes, and those after its fixed header."""
    with suppress(OSError, IndexError), connection.makefile("rb") as stream:
        while head := stream.read(1):
            size = 0
            while len(head) == 1 or head[-1] & 0x80:
                digit = stream.read(1)[0]
                size |= (digit & 0x7F) << 7 * (len(head) - 1)
                head += bytes([digit])
            body = stream.read(size)
            yield head[0] >> 4, head + body, body


def filters_in(body, version):
    at, filters = 2 + (version == 5), []
    while at < len(body):
        size = int.from_bytes(body[at : at + 2])
        filters.append(body[at + 2 : at + 2 + size].decode())
        at += size + 3
    return filters


class Proxy:
    """`allows(filters)` says whether a SUBSCRIBE is taken, or ends the connection.

    With `pace`, messages at QoS 1 are passed on that many seconds apart, and all else overtakes.
    """

    def __init__(self, broker_port, only_version_3=False, allows=lambda filters: True):
        self.pace = 0.0
        self.versions = []
        self._broker_port, self._only_version_3, self._allows = broker_port, only_version_3, allows
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._is_cut, self._flowing = [], False, threading.Event()
        self._flowing.set()
        self._spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()
        self._flowing.set()
        for each in self._sockets:
            each.close()

    def cut(self):
        self._is_cut = True
        self._hang_up(*self._sockets)

    def freeze(self):
        """Nothing is lost, and nothing moves."""
        self._flowing.clear()

    def mend(self):
        self._is_cut = False
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self._is_cut:
                    client.close()
                    continue
                broker = socket.create_connection(("127.0.0.1", self._broker_port))
                self._sockets += [client, broker]
                for each in (client, broker):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._spawn(self._to_broker, client, broker)
                self._spawn(self._to_client, client, broker)

    def _to_broker(self, client, broker):
        with suppress(OSError):
            for kind, packet, body in packets(client):
                if kind == CONNECT:
                    self.versions.append(version := body[6])
                    if version == 5 and self._only_version_3:
                        client.sendall(WRONG_VERSION)
                        break
                if kind == SUBSCRIBE and not self._allows(filters_in(body, version)):
                    break
                self._flowing.wait()
                broker.sendall(packet)
        self._hang_up(client, broker)

    def _to_client(self, client, broker):
        paced = Queue()

        def trickle():
            with suppress(OSError):
                while packet := paced.get():
                    time.sleep(self.pace)
                    client.sendall(packet)

        self._spawn(trickle)
        with suppress(OSError):
            for kind, packet, _ in packets(broker):
                self._flowing.wait()
                is_paced = self.pace and kind == PUBLISH and packet[0] & 6
                paced.put(packet) if is_paced else client.sendall(packet)
        paced.put(None)
        self._hang_up(client, broker)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _spawn(self, target, *arguments):
        threading.Thread(target=target, args=arguments, daemon=True).start()
