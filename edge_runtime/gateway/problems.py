"""What is wrong at present, for the status, and a log that no fault can flood."""

import logging
import math
import time
from collections import defaultdict

log = logging.getLogger(__name__)
REPEAT_AFTER = 60.0  # seconds between two log lines on one subject
MAX_LINES = 30  # in that time, on all subjects together


class Problems:
    """Subjects come from the code and the config, never from messages, so they are few."""

    def __init__(self) -> None:
        # By the title of a model or a place, or None for the gateway; and then by subject.
        self._current: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        self._logged_at: dict[str, float] = {}
        self._skipped: dict[str, int] = {}
        self._lines, self._lines_since = 0, -math.inf

    def report(
        self, subject: str, message: str, model: str | None = None, logged: bool = True
    ) -> None:
        """A fault, of the gateway or of one model or place, that lasts until `clear`."""
        prefix = f"{model}: " if model else ""
        if self._current[model].get(subject) != prefix + message:
            self._current[model][subject] = prefix + message
            if logged:
                self.mention(prefix + subject, prefix + message)

    def clear(self, subject: str, model: str | None = None) -> None:
        if self._current[model].pop(subject, None):
            name = f"{model}: {subject}" if model else subject
            self.mention(f"{name} cleared", f"{name}: working again.", logging.INFO)

    def forget(self, model: str) -> None:
        self._current.pop(model, None)

    def has(self, subject: str) -> bool:
        return subject in self._current[None]

    def messages(self, *titles: str) -> list[str]:
        """The gateway's and those of these models and places, or else all."""
        owners = dict.fromkeys([None, *titles]) if titles else self._current
        return [text for owner in owners for text in self._current[owner].values()]

    def own_messages(self, title: str) -> list[str]:
        return list(self._current[title].values())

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
