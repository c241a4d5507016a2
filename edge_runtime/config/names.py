"""The names of gateways, models and places."""

import re
import unicodedata

from edge_runtime.config.table import TomlTable
from edge_runtime.config.topics import PLACE_LEVELS, SHARED

ALLOWED_IN_NAMES = "up to 64 letters, digits, spaces, dots, dashes and underscores"
_NAME = re.compile(r"\w[\w .-]{0,63}")  # safe as a topic level and as a folder


def is_name(text: str) -> bool:
    """An accent or a vowel sign may be a character of its own, and counts with its letter."""
    letters = "".join(char for char in text[1:] if unicodedata.category(char)[0] != "M")
    fits_a_folder = len(text.encode(errors="replace")) <= 255
    return fits_a_folder and _NAME.fullmatch(text[:1] + letters) is not None


def is_place_name(text: str) -> bool:
    """It may have levels, as in floor1/kitchen."""
    levels = text.split("/")
    is_free = levels[0] != SHARED and len(folder_name(text).encode(errors="replace")) <= 240
    return is_free and len(levels) <= PLACE_LEVELS and all(map(is_name, levels))


def folder_name(place: str) -> str:
    return place.replace("/", "+")  # which no name holds


def place_name(folder: str) -> str:
    return folder.replace("+", "/")


def composed(name: str) -> str:
    """With é as one character, as keyboards type it, however the editor saved it."""
    return unicodedata.normalize("NFC", name)


def check_name(table: TomlTable, key: str, name: str) -> None:
    if not is_name(name):
        table.fail(
            key, f"{name!r:.80} becomes part of a topic and a folder: use {ALLOWED_IN_NAMES}."
        )
