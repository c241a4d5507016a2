"""A gateway's name and client id, which must differ from every other gateway's on the broker."""

import hashlib
import re
import socket

from edge_runtime.config.settings import Config
from edge_runtime.store.folder import StateFolder


def gateway_names(config: Config, state: StateFolder) -> tuple[str, str]:
    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])
    try:
        identity = state.identity()
    except OSError:  # a disk that cannot be written: this at least stays the same
        identity = hashlib.sha256(f"{host} {state.path}".encode()).hexdigest()[:12]
    # Most Pis are called raspberrypi, so the host's name alone would clash.
    return config.name or f"{host}-{identity[:4]}", f"edge-{identity}"
