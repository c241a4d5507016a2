"""Telling when the labels that the broker kept for us have all arrived.

They look like any other message, and may trickle in. So after connecting we send an empty message,
an echo, to our own label topics, which queues behind them. But AWS IoT sends a backlog at 10 a
second, and lets new messages overtake it. So labels must also have paused, or have come too fast
to be paced.
"""

PAUSE, ECHO_WAIT = 0.2, 3.0  # seconds without a label: once the echoes are back, and before
LONGEST = 100.0  # seconds: 1,000 labels at that pace
FASTEST_PACE = 12  # labels a second
FULL_QUEUE = range(1000, 1025)  # Mosquitto's default, with those that were in flight


class LabelBacklog:
    """One connection's. `now` is when it was asked for."""

    def __init__(self, now: float) -> None:
        self.echoes: dict[str, int] = {}  # those still to come back: their packet ids, by topic
        self._began = self._label_at = now
        self._count = 0
        self._is_unpaced = self._has_echoed = False

    @property
    def filled_the_queue(self) -> bool:
        return self._count in FULL_QUEUE

    @property
    def quiet_at(self) -> float:
        """Once the connection is confirmed up to this time, the backlog has ended."""
        return self._label_at + (ECHO_WAIT if self.echoes else PAUSE)

    def note_opened(self, now: float) -> None:
        self._label_at = now

    def note_label(self, now: float) -> None:
        self._label_at = now
        if not self._has_echoed:
            self._count += 1
            self._is_unpaced |= self._count > 1 + FASTEST_PACE * (now - self._began)

    def note_echo(self, topic: str) -> None:
        if self.echoes.pop(topic, None) and not self.echoes:
            self._has_echoed = True

    def has_ended(self, now: float, confirmed_at: float) -> bool:
        longest = LONGEST * (10 if self.echoes else 1)  # an echo that is lost never comes
        is_drained = self._has_echoed and self._is_unpaced
        return is_drained or confirmed_at > self.quiet_at or now > self._began + longest
