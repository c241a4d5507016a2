"""JSON objects that carry their own checksum, so that a flipped bit is never believed."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from edge_runtime.store.files import set_aside, write_whole


def encode_checked(content: dict[str, Any]) -> bytes:
    return orjson.dumps({**content, "crc": zlib.crc32(orjson.dumps(content))})


def decode_checked(text: bytes) -> dict[str, Any]:
    """ValueError if it is damaged. Format 1 wrote no checksum."""
    content = orjson.loads(text)
    if not isinstance(content, dict):
        raise ValueError("not a JSON object")
    if "crc" in content and content.pop("crc") != zlib.crc32(orjson.dumps(content)):
        raise ValueError("its checksum does not match")
    return content


def write_json(path: Path, content: dict[str, Any], mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, encode_checked(content), mode)


def read_json(path: Path, *, repair: bool = False) -> dict[str, Any] | None:
    """None if it is absent or damaged. `repair` sets a damaged one aside, if the disk allows."""
    try:
        return decode_checked(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        if repair:
            with suppress(OSError):
                set_aside(path, error)
        return None
