"""Moments in time, as they are written in labels and on the command line."""

from datetime import datetime

_YEAR_5000 = 1e11  # a larger count is in milliseconds, as Node-RED and JavaScript give it


def parse_moment(moment: object) -> float:
    """Unix seconds from Unix seconds or milliseconds, or ISO 8601 (local time without a zone)."""
    if isinstance(moment, str | int | float) and not isinstance(moment, bool):
        try:
            seconds = _seconds(moment)
        except (ValueError, OverflowError, OSError):
            seconds = -1
        if 0 <= seconds < _YEAR_5000:
            return seconds
    raise ValueError(
        f"{moment!r:.60} is not a time. Write Unix seconds, or like 2026-03-01T14:30:00+01:00."
    )


def format_moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _seconds(moment: str | float) -> float:
    try:
        number = float(moment)
    except ValueError:
        return datetime.fromisoformat(str(moment).strip()).timestamp()
    return number / 1000 if number >= _YEAR_5000 else number
