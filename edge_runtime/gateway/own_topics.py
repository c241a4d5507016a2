"""Listening to a model's or a place's own topics, for what no broker tells.

An access list may grant a subscription and take a message, and then drop it. And two gateways may
serve one model name, each overwriting the other's state.
"""

import math
import secrets
import time
from contextlib import suppress
from functools import partial

import orjson

from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink

ECHO_WAIT = 1.0  # seconds that the broker may take, beyond a round trip
RIVAL_LASTS = 150.0  # a gateway publishes its status at least once a minute
INSTANCE = secrets.token_hex(4)  # in each status: it tells this process from a clone of it


class OwnTopics:
    def __init__(
        self, title: str, link: SensorLink, problems: Problems, status: str, *others: str
    ) -> None:
        self._name, self._link, self._problems = title, link, problems
        self._status, self._topics = status, [*others, status]
        self._unheard: dict[str, float] = {}  # when each was first published; inf if not yet
        self._rival_at = -math.inf

    def start(self) -> None:
        """Before each subscription, since the access list may have changed."""
        self._unheard = dict.fromkeys(self._topics, math.inf)
        for topic in self._topics:
            self._link.listen(topic, partial(self._hear, topic))

    def stop(self) -> None:
        for topic in self._topics:
            self._link.stop_listening(topic)

    def publish(self, topic: str, payload: bytes | str, qos: int = 0, retain: bool = False) -> bool:
        is_sent = self._link.publish(topic, payload, qos, retain)
        # Each status is listened for, since an access list may change while we are connected.
        if is_sent and topic == self._status:
            self._unheard.setdefault(topic, math.inf)
        if is_sent and self._unheard.get(topic) == math.inf:
            self._unheard[topic] = time.monotonic()
        return is_sent

    def check(self, now: float) -> None:
        if now - self._rival_at > RIVAL_LASTS:
            self._problems.clear("another gateway", self._name)
        confirmed_at = self._link.round_trips.confirmed_at
        if denied := [t for t, sent in self._unheard.items() if confirmed_at > sent + ECHO_WAIT]:
            fault = f"what is published on {', '.join(denied)} does not come back from the broker."
            advice = "In its access list, let this login read and write edge/#."
            self._problems.report("access", f"{fault} {advice}", self._name)
        else:
            self._problems.clear("access", self._name)

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:
            return
        self._unheard.pop(topic, None)
        if topic != self._status:
            self._link.stop_listening(topic)
        elif INSTANCE.encode() not in payload:
            with suppress(ValueError):
                status = orjson.loads(payload)
                if isinstance(status, dict) and "model_version" in status:
                    self._note_rival(status.get("gateway"))

    def _note_rival(self, name: object) -> None:
        self._rival_at = time.monotonic()
        which = f" ({name!r:.70})" if name else ""
        kind = "place" if "/" in self._name else "model"
        fault = f"another gateway{which} serves a {kind} of this name, so their answers mix."
        self._problems.report("another gateway", f"{fault} Rename or stop one.", self._name)
