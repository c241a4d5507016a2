"""A gateway's name and client id, which must differ from every other gateway's on the broker."""

import hashlib
import re
import socket
from typing import NamedTuple

from edge_runtime.config.settings import Config
from edge_runtime.store.folder import StateFolder


class Identity(NamedTuple):
    name: str
    client_id: str
    session: str | None  # the broker that has been keeping our labels


def identify(config: Config, state: StateFolder) -> Identity:
    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])
    try:
        saved = state.identity()
    except OSError:  # a disk that cannot be written: this at least stays the same
        saved = {"id": hashlib.sha256(f"{host} {state.path}".encode()).hexdigest()[:12]}
    # Most Pis are called raspberrypi, so the host's name alone would clash.
    name = config.name or f"{host}-{saved['id'][:4]}"
    return Identity(name, f"edge-{saved['id']}", saved.get("session"))
