"""Writing so that a power cut leaves the old file or the new one, and never a mix."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_runtime.config.times import format_moment

log = logging.getLogger(__name__)
DAMAGED, NOTE = ".damaged-", ".txt"


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    partial = path.parent / f".{path.stem}.partial"
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """An exclusive lock that dies with its process, and works on a read-only disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def set_aside(path: Path, cause: object, companions: tuple[str, ...] = ()) -> Path:
    """Keep a damaged file, and those named like it plus each of `companions`, under a new name."""
    kept = path.with_name(f"{path.name}{DAMAGED}{time.time_ns()}")
    for ending in (*companions, ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    log.error("%s is damaged (%s). It is kept as %s.", path, cause, kept.name)
    return kept


def note_loss(path: Path, what: str) -> None:
    """Leave word beside a file of what became of it. The status shows it until it is deleted."""
    text = f"{format_moment(time.time())}: {what}"
    write_whole(path.with_name(f"{path.name}{DAMAGED}{time.time_ns()}{NOTE}"), text.encode())
    log.error("%s: %s", path.parent.name, what)


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 (no Path objects: this runs per label)
    except FileNotFoundError:
        return []
