"""What a column's name says, and which column a person means by a name."""

import re
from collections.abc import Collection

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.datafiles.cells import loose

_TIME_NAME = re.compile(
    r"(?:local|utc|event|server)?(?:time|date|ts|datum|zeit|uhrzeit)"
    r"(?:s|sec|seconds|ms|us|ns|(?:utc|gmt)\d*|local|iso|string)?"
    r"|.*(?:timestamp|datetime|unixtime|epoch|zeitstempel).*|unix"
    r"|(?:created|updated|recorded|received|measured)at|last(?:changed|updated|reported)(?:ts)?"
)
_ID_NAME = re.compile(
    r"(?i:|#|id|idx|index|udi|uid|uuid|row|record|nr|seq|serial|unnamed: \d+"
    r"|(?:row|rec|record|serial)[ _]?n\w*|.*[ _.-]id|id[ _].*)|.*[a-z]I[dD]"
)
_TAG_NAME = re.compile(
    r"(?:entity|sensor|series|metric|topic|item|tag|var|variable|parameter|measurement|field|domain"
    r"|channel|point|device|node|host|logger|meter|probe|room|place|location|site|station"
    r"|key|zone|mac|)(?:id|name)?"
)


def is_time_name(name: str) -> bool:
    return any(_TIME_NAME.fullmatch(loose(stem)) for stem in _stems(name[:100]))


def is_tag_name(name: str) -> bool:
    return bool(loose(name) and _TAG_NAME.fullmatch(loose(name)))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name[:100]))


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The one name that `wanted` means, by the strictest rule that any name passes.

    The rules: the same; but for case; but for punctuation; but for a unit in brackets or after
    a comma; and some of a dotted name's parts, so that "co2" finds "sensor.co2".
    """
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    bare, parts = loose(wanted), set(folded.split("."))
    found = (
        [name for name in names if name.casefold() == folded]
        or [name for name in names if bare and loose(name) == bare]
        or [name for name in names if bare and bare in map(loose, _stems(name))]
        or [n for n in names if any(parts <= {*stem.casefold().split(".")} for stem in _stems(n))]
    )
    if len(found) > 1:
        raise InputError(
            f"{wanted!r} could mean {' or '.join(map(repr, found[:5]))}. Write the name in full; "
            "for a sensor, in its `column` setting. If they are one series, add `--series none`."
        )
    return found[0] if found else None


def required(wanted: str, names: Collection[str], option: str) -> str:
    if name := find_name(wanted, dict.fromkeys(names)):
        return name
    raise InputError(f"{option}: there is no column {wanted!r}. {suggest(wanted, names)}")


def _stems(name: str) -> list[str]:
    """The name, and its start up to each bracket or comma."""
    return [name, *(name[: cut.start()].strip() for cut in re.finditer(r"[\[(,]", name))]
