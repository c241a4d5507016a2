"""Typed reading of a TOML file, with errors that name the file and the key."""

import math
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from edge_runtime.config.durations import parse_duration
from edge_runtime.config.errors import InputError, suggest

T = TypeVar("T")
MAX_FILE_BYTES = 10_000_000
_PASTED = {
    "\N{NO-BREAK SPACE}": "a no-break space",
    "\N{LEFT DOUBLE QUOTATION MARK}": "curly quotes",
    "```": "a Markdown fence",
}


class TomlTable:
    """One TOML table. Each getter returns None for an absent key."""

    def __init__(self, values: dict[str, Any], file: Path, place: str = "") -> None:
        self.values = values
        self.file = file
        self.place = place

    @classmethod
    def read(cls, file: Path) -> "TomlTable":
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{file}: larger than the {MAX_FILE_BYTES:,} bytes allowed.")
            text = file.read_text(encoding="utf-8-sig")
            return cls(tomllib.loads(text), file)
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{file}: not UTF-8 text. Save it as UTF-8.") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{file}: not valid TOML: {error}. {_syntax_hint(text)}") from None

    def fail(self, key: str, problem: str) -> NoReturn:
        raise InputError(f"{self.file}: {self._path(key)}: {problem}")

    def allow(self, keys: Iterable[str]) -> None:
        known = list(keys)
        for key in self.values:
            if key not in known:
                self.fail(key, f"unknown key. {suggest(key, known)}")

    def require(self, key: str, example: str) -> None:
        if key not in self.values:
            self.fail(key, f"is missing. Add, for example: {key} = {example}")

    def text(self, key: str) -> str | None:
        text: str | None = self._typed(key, str, "text in quotes")
        if text == "":
            self.fail(key, "is empty.")
        return text

    def flag(self, key: str) -> bool | None:
        flag: bool | None = self._typed(key, bool, "true or false, without quotes")
        return flag

    def whole(self, key: str, least: int, most: int) -> int | None:
        number: int | None = self._typed(key, int, "a whole number, without quotes")
        self._check_between(key, number, least, most)
        return number

    def number(self, key: str, least: float = -math.inf, most: float = math.inf) -> float | None:
        number: float | None = self._typed(key, int | float, "a number, without quotes")
        self._check_between(key, number, least, most)
        return number

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        word = self.text(key)
        if word is not None and word not in choices:
            self.fail(key, f"{word!r} is not known. {suggest(word, choices)}")
        return word

    def parsed(self, key: str, parse: Callable[[str], T]) -> T | None:
        """Text read by `parse`, whose ValueError explains what is wrong."""
        if key not in self.values:
            return None
        try:
            return parse(str(self.values[key]))
        except ValueError as error:
            self.fail(key, str(error))

    def duration(self, key: str, least: float = 0.001) -> float | None:
        seconds = self.parsed(key, parse_duration)
        if seconds is not None and seconds < least:
            self.fail(key, f"must be at least {least * 1000:g}ms.")
        return seconds

    def path(self, key: str) -> Path | None:
        """A path, relative to the file that holds it."""
        text = self.text(key)
        return None if text is None else self.file.absolute().parent / Path(text).expanduser()

    def texts(self, key: str) -> tuple[str, ...] | None:
        return self._list(key, str, 'a list of texts in quotes, like ["a", "b"]')

    def numbers(self, key: str) -> tuple[float, ...] | None:
        return self._list(key, int | float, "a list of numbers, like [-40, 80]")

    def table(self, key: str) -> "TomlTable":
        """The table under `key`, empty when absent."""
        values = self._typed(key, dict, "a table, like { key = value }")
        return TomlTable(values or {}, self.file, self._path(key))

    def _typed(self, key: str, kind: Any, wanted: str) -> Any:
        value = self.values.get(key)
        if value is not None and not _is(value, kind):
            self.fail(key, f"must be {wanted}.")  # without the value, which may be a secret
        return value

    def _list(self, key: str, kind: Any, wanted: str) -> tuple[Any, ...] | None:
        if key not in self.values:
            return None
        items = self.values[key] if isinstance(self.values[key], list) else [self.values[key]]
        if not all(_is(item, kind) for item in items):
            self.fail(key, f"must be {wanted}.")
        return tuple(items)

    def _check_between(self, key: str, number: float | None, least: float, most: float) -> None:
        if number is not None and not least <= number <= most:
            self.fail(key, f"must be between {least:g} and {most:g}, not {number}.")

    def _path(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the file gave, so that a dataclass's defaults fill in the rest."""
    return {key: value for key, value in settings.items() if value is not None}


def _syntax_hint(text: str) -> str:
    for mark, name in _PASTED.items():
        if mark in text:
            line = text.count("\n", 0, text.index(mark)) + 1
            return f"Line {line} holds {name}, as text that is copied from a page may."
    if re.search(r"^\s*\[.*\.places\.", text, re.MULTILINE):
        return "A place's own settings go in [models.NAME.place.PLACE], without the s."
    return 'Text, durations included, needs quotes: every = "10s".'


def _is(value: object, kind: Any) -> bool:
    return isinstance(value, kind) and isinstance(value, bool) == (kind is bool)
