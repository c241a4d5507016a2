"""Asking a node for its births, and how often. It resends everything, to every listener."""

import math

from edge_runtime.sensing.sparkplug.schema import BOOLEAN, Payload

REBIRTH = b"Node Control/Rebirth"
FIRST_WAIT = 30.0
LONGEST_WAIT = 900.0


def rebirth_payload(wall: float) -> bytes:
    metric = {"name": REBIRTH, "datatype": BOOLEAN, "boolean_value": True}
    return bytes(Payload(timestamp=int(wall * 1000), metrics=[metric]).SerializeToString())


class RebirthPace:
    """Each wait is twice the last, until the node has gone for long without being asked."""

    def __init__(self) -> None:
        self._allowed_at = -math.inf
        self._wait = FIRST_WAIT

    def may_ask(self, now: float) -> bool:
        """A yes counts as a request."""
        if now < self._allowed_at:
            return False
        if now - self._allowed_at > LONGEST_WAIT:
            self._wait = FIRST_WAIT
        self._allowed_at, self._wait = now + self._wait, min(2 * self._wait, LONGEST_WAIT)
        return True
