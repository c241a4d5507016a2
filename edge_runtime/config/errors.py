"""Errors that a person can fix, as opposed to faults in this program."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user's config, file or argument is wrong. The message names the place and the fix."""


class LabelRefused(Exception):
    """A label that cannot be used. `kind` is what it is counted under."""

    def __init__(self, kind: str, explanation: str) -> None:
        super().__init__(explanation)
        self.kind = kind


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}"
