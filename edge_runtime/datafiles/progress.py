"""Progress bars for long work on files."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(
    title: str, unit: str, items: Iterable[Any] | None = None, total: int | None = None
) -> "tqdm[Any]":
    """Silent for short work, and sparing when standard error is a log."""
    interval = 0.5 if sys.stderr.isatty() else 10
    return tqdm(items, title, total, leave=False, unit=f" {unit}", delay=2, mininterval=interval)
