"""How up to date a connection is.

A message does not say when it was sent, and TCP hides a stall, ours or the network's. But the
broker answers in order. So once it has answered a probe, all that it had for us when the probe
left has arrived, and whatever comes next is newer.
"""

STALLED_AFTER = 4.0  # seconds: twice the time between two probes
PROBE_TOPIC = "edge/probe"  # never subscribed, so unsubscribing is a round trip and no more


class RoundTrips:
    def __init__(self, now: float) -> None:
        self.confirmed_at = now
        self.has_lost_one = False  # then messages may have been dropped too
        self._sent: dict[int | None, tuple[float, bool]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._sent)

    def is_stalled(self, now: float) -> bool:
        return now - self.confirmed_at > STALLED_AFTER

    def sent(self, packet_id: int | None, now: float, counts: bool = True) -> None:
        self._sent[packet_id] = now, counts

    def answered(self, packet_id: int, counts: bool = True) -> None:
        if packet_id not in self._sent:
            return
        while (oldest := next(iter(self._sent))) != packet_id:
            del self._sent[oldest]
            self.has_lost_one = True
        sent_at, counted = self._sent.pop(packet_id)
        if counted and counts:
            self.confirmed_at = sent_at
