"""paho reads a message with three system calls. A buffer in the socket makes that one for many."""

import io
import socket
import ssl
from collections.abc import Callable

BUFFER = 65536


def read_ahead(connection: socket.socket) -> Callable[[], bool]:
    """Give `connection` a buffer. Returns a test for buffered input, which no poll can see."""
    if isinstance(connection, ssl.SSLSocket):  # it has one of its own
        return lambda: connection.pending() > 0
    buffer, filled = io.BytesIO(), 0

    class Buffered(socket.socket):
        __slots__ = ()

        def recv(self, size: int, flags: int = 0, /) -> bytes:
            nonlocal buffer, filled
            if data := buffer.read(size):
                return data
            data = super().recv(BUFFER, flags)
            buffer, filled = io.BytesIO(data), len(data)
            return buffer.read(size)

    connection.__class__ = Buffered  # paho makes its sockets itself, and takes no factory
    return lambda: buffer.tell() < filled
