"""What a column's name says, and which column a person means by a name."""

import re
from collections.abc import Collection

from edge_runtime.config.errors import InputError
from edge_runtime.datafiles.cells import loose

_TIME_NAME = re.compile(
    r"(?:local|utc|event|server)?(?:time|date|ts|datum|zeit|uhrzeit)"
    r"(?:s|sec|seconds|ms|us|ns|utc|local|iso)?"
    r"|.*(?:timestamp|datetime|unixtime|epoch|zeitstempel).*|unix"
    r"|(?:created|updated|recorded|received|measured)at|last(?:changed|updated|reported)(?:ts)?"
)
_ID_NAME = re.compile(
    r"(?i:|#|id|idx|index|udi|uid|uuid|row|nr|seq|serial|unnamed: \d+|(?:row|serial)[ _]?n\w*"
    r"|.*[ _.-]id|id[ _].*)|.*[a-z]I[dD]"
)
_UNIT = re.compile(r"\s*[\[(][^\[(]*[\])]$")


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(loose(name[:100])))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name[:100]))


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The one name that `wanted` means, by the strictest rule that any name passes.

    The rules: the same; but for case; but for punctuation; but for a unit in brackets; and
    some of a dotted name's parts, so that "co2" finds "sensor.co2".
    """
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    bare, parts = loose(wanted), set(folded.split("."))
    found = (
        [name for name in names if name.casefold() == folded]
        or [name for name in names if bare and loose(name) == bare]
        or [name for name in names if bare and loose(_UNIT.sub("", name)) == bare]
        or [name for name in names if parts <= set(name.casefold().split("."))]
    )
    if len(found) > 1:
        raise InputError(
            f"{wanted!r} could mean {' or '.join(map(repr, found[:5]))}. Write the name in full; "
            "for a sensor, in its `column` setting."
        )
    return found[0] if found else None
