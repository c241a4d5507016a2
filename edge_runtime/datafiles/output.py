"""CSV files that we write. Each appears whole or not at all, and its text is never a formula."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import as_text

RowWriter = Callable[[Iterable[str]], object]


@contextmanager
def csv_writer(path: Path, header: Sequence[str], sources: Iterable[Path]) -> Iterator[RowWriter]:
    """Refuses to write over `sources`. The caller passes text cells through `as_text`."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is also being read. Choose another name for the output.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: name a file in a folder that exists.")
    is_stream = path.is_symlink() or (path.exists() and not path.is_file())  # as /dev/stdout is
    draft = path if is_stream else path.with_name(f"{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(as_text, header))
            yield writer.writerow
        if not is_stream:
            draft.replace(path)
    finally:
        if not is_stream:
            draft.unlink(missing_ok=True)


def time_cell(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
