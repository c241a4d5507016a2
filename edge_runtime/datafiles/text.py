"""A data file as text, in blocks of whole lines."""

from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path

from charset_normalizer import from_bytes

from edge_runtime.config.errors import InputError

MAX_LINE = 1_000_000  # characters
BLOCK = 16_384
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
NOT_TEXT = 'is not readable text. Save a spreadsheet as "CSV UTF-8", and unpack an archive.'


def find_encoding(path: Path) -> str:
    """Judged by one block, to bound the memory: the first that is not plain ASCII."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Name a file: it is read twice.")
    with path.open("rb") as file:
        block = next(filterfalse(bytes.isascii, iter(partial(file.read, BLOCK), b"")), b"")
    if len(block) == BLOCK:
        block = block.rstrip(bytes(range(128, 256)))  # it may end within a character
    # A table has too few words to judge by language, which takes "°C" for Chinese, so none is read.
    if match := from_bytes(block, steps=1, chunk_size=1, cp_isolation=ENCODINGS).best():
        return match.encoding
    raise InputError(f"{path} {NOT_TEXT}")


def read_blocks(path: Path, encoding: str) -> Iterator[str]:
    """Without the BOMs of files that were joined, or the NULs that a power cut leaves."""
    with path.open(encoding=encoding) as file:
        try:
            while block := file.read(BLOCK) + file.readline(MAX_LINE):
                if len(block) - block.rfind("\n", 0, -1) > MAX_LINE:
                    raise InputError(f"{path} has a line of over {MAX_LINE:,} characters.")
                yield block.replace("\ufeff", "").replace("\0", "")
        except UnicodeDecodeError:
            raise InputError(f"{path} {NOT_TEXT}") from None
