"""What is wrong at present, for the status, and a log that no fault can flood."""

import logging
import math
import time

log = logging.getLogger(__name__)
REPEAT_AFTER = 60.0  # seconds between two log lines on one subject
MAX_LINES = 30  # in that time, on all subjects together


class Problems:
    """Subjects come from the code and the config, never from messages, so they are few."""

    def __init__(self) -> None:
        self.current: dict[str, str] = {}
        self._logged_at: dict[str, float] = {}
        self._skipped: dict[str, int] = {}
        self._lines, self._lines_since = 0, -math.inf

    def report(self, subject: str, message: str) -> None:
        """A fault that lasts until `clear`."""
        if self.current.get(subject) != message:
            self.current[subject] = message
            self.mention(subject, message)

    def clear(self, subject: str) -> None:
        if self.current.pop(subject, None):
            self.mention(f"{subject} cleared", f"{subject}: working again.", logging.INFO)

    def mention(self, subject: str, message: str, level: int = logging.WARNING) -> None:
        """A passing fault: it goes to the log alone."""
        now = time.monotonic()
        if now - self._lines_since >= REPEAT_AFTER:
            self._lines, self._lines_since = 0, now
        if now - self._logged_at.get(subject, -math.inf) < REPEAT_AFTER or self._lines >= MAX_LINES:
            self._skipped[subject] = self._skipped.get(subject, 0) + 1
            return
        self._logged_at[subject] = now
        self._lines += 1
        skipped = self._skipped.pop(subject, 0)
        log.log(level, "%s%s", message, f" ({skipped} more like it before.)" if skipped else "")
