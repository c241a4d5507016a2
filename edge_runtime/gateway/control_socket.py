"""How a command reaches the running gateway: a local socket, and a token in the state folder.

There is one request. The gateway loads any new model version, and answers with its status.
"""

import json
import socket
from typing import Any

from edge_runtime.store.folder import StateFolder

TIMEOUT = 15.0


def password(state: StateFolder, token: str) -> bytes:
    """Bound to the folder itself, so that a copy of it does not reach the original's gateway."""
    return f"{token} {state.path.stat().st_ino}\n".encode()


def ask_gateway(state: StateFolder) -> dict[str, Any] | None:
    """The running gateway's status, or None when none answers."""
    try:
        address = state.read_control_socket() or {}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT)
            connection.connect(address["address"])
            connection.sendall(password(state, address["token"]))
            with connection.makefile("rb") as answer:
                status: dict[str, Any] = json.loads(answer.read())
                return status
    except (OSError, KeyError, ValueError):
        return None
