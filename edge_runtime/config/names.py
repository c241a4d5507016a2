"""The names of gateways, models and places."""

import re

from edge_runtime.config.table import TomlTable

_NAME = re.compile(r"\w[\w .-]{0,63}")  # safe as a topic level and as a folder


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(table: TomlTable, key: str, name: str) -> None:
    if not is_name(name):
        allowed = "up to 64 letters, digits, spaces, dots, dashes and underscores"
        table.fail(key, f"{name!r:.80} becomes part of a topic and a folder: use {allowed}.")
