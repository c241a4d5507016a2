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
        self._current: dict[tuple[str, str | None], str] = {}  # by subject and model
        self._logged_at: dict[str, float] = {}
        self._skipped: dict[str, int] = {}
        self._lines, self._lines_since = 0, -math.inf

    def report(
        self, subject: str, message: str, model: str | None = None, logged: bool = True
    ) -> None:
        """A fault, of the gateway or of one model, that lasts until `clear`."""
        prefix = f"{model}: " if model else ""
        if self._current.get((subject, model)) != prefix + message:
            self._current[subject, model] = prefix + message
            if logged:
                self.mention(prefix + subject, prefix + message)

    def clear(self, subject: str, model: str | None = None) -> None:
        if self._current.pop((subject, model), None):
            name = f"{model}: {subject}" if model else subject
            self.mention(f"{name} cleared", f"{name}: working again.", logging.INFO)

    def forget(self, model: str) -> None:
        self._current = {key: text for key, text in self._current.items() if key[1] != model}

    def has(self, subject: str) -> bool:
        return (subject, None) in self._current

    def messages(self, model: str | None = None) -> list[str]:
        """The gateway's and this model's, or else all."""
        wanted = (None, model)
        return [text for key, text in self._current.items() if not model or key[1] in wanted]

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
