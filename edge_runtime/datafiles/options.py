"""What a person may say about their files. docs/data-files.md explains each option."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    labels: Path | None = None  # a file of from, to and label
    label_map: Mapping[str, str] = field(default_factory=dict)  # the file's word: the class
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing_values: tuple[float, ...] = ()
    time: str | None = None  # the time column, or "none"
    series: str | None = None  # the columns that tell series apart, or "none"
    dates: str | None = None  # one of clock.DATE_ORDERS
    zone: tzinfo | None = None  # of times that state none; by default this machine's
    decimal: str | None = None  # "." or ","
    every: float | None = None  # seconds between frames
    task: str = "classify"  # for "watch", a label only says whether a row is faulty, in any words
