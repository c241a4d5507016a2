"""Durations and sizes as people write them: "250ms", "1h 30m", "500MB"."""

import re

_SECONDS = {
    name: seconds
    for names, seconds in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    ]
    for name in names.split()
}
_BYTES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_TERM = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*")


def parse_duration(text: str) -> float:
    seconds = _sum_terms(text, _SECONDS)
    if seconds is None:
        raise ValueError(f'{text!r} is not a duration. Write it like "250ms", "10s", "5m" or "2h".')
    return seconds


def parse_size(text: str) -> int:
    size = _sum_terms(text, _BYTES)
    if size is None:
        raise ValueError(f'{text!r} is not a size. Write it like "200MB" or "1GB".')
    return int(size)


def format_duration(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds >= 2 * _SECONDS[unit]:
            return f"{seconds / _SECONDS[unit]:.0f}{unit}"
    return f"{seconds:.3g}s"


def _sum_terms(text: str, units: dict[str, float]) -> float | None:
    text = text.strip().lower()
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in units for _, unit in terms):
        return None
    return sum(float(number) * units[unit] for number, unit in terms)
