"""When the live learner saves a version: promptly at first, and later sparing the SD card.

Labels are durable without it, so saving later risks nothing. It only serves new weights later.
"""

import math
from collections import deque

BURST = 120  # versions that may be saved in quick succession
SECONDS_PER_VERSION = 300.0  # after that, one is earned by time...
LABELS_PER_VERSION = 200  # ...or by labels that have cost more disk writes than it will
# While labels stream in, a version waits for this many of them, or else for the longer interval.
WORTH_SAVING, SHORT_INTERVAL, LONG_INTERVAL = 16, 0.25, 10.0
SHORTEST_PAUSE, LONGEST_PAUSE = 0.3, 2.5


class SavePolicy:
    def __init__(self, now: float) -> None:
        self._allowance = float(BURST)
        self._counted_at = now
        self._saved_at = -math.inf
        self._labelled_at = now
        self._unsaved = 0
        self._gaps: deque[float] = deque([0.0], maxlen=4)

    def note_labels(self, count: int, now: float) -> None:
        self._gaps.append(now - self._labelled_at)
        self._labelled_at = now
        self._unsaved += count
        self._earn(now, count / LABELS_PER_VERSION)

    def note_saved(self, now: float) -> None:
        self._earn(now, -1)
        self._saved_at, self._unsaved = now, 0

    def save_at(self) -> float:
        """When a finished update may be saved."""
        interval = SHORT_INTERVAL if self._unsaved >= WORTH_SAVING else LONG_INTERVAL
        return max(self._saved_at + interval, self.affordable_at())

    def finish_at(self) -> float:
        """When labels count as paused, so that the remainder is learned and saved."""
        stream_ended = self._labelled_at + max(SHORTEST_PAUSE, 3 * max(self._gaps))
        return min(stream_ended, max(self._labelled_at + LONGEST_PAUSE, self.affordable_at()))

    def affordable_at(self) -> float:
        """When the next version has been earned."""
        return self._counted_at + (1 - self._allowance) * SECONDS_PER_VERSION

    def _earn(self, now: float, versions: float) -> None:
        earned = (now - self._counted_at) / SECONDS_PER_VERSION + versions
        self._allowance = max(0.0, min(BURST, self._allowance + earned))
        self._counted_at = now
