"""Sparkplug B's topics: spBv1.0/GROUP/KIND/NODE[/DEVICE], perhaps behind a bridge's prefix."""

import re
from typing import NamedTuple

_TOPIC = re.compile(
    r"((?:[^/]*/)*?spBv1\.0/[^/]+)/([ND])(BIRTH|DATA|DEATH|CMD)/([^/]+)(?:/([^/]+))?"
)


class NodeName(NamedTuple):
    group: str  # with all that comes before it in a topic
    node: str

    @property
    def filter(self) -> str:
        """All of its devices too, since one `seq` counts the messages of them all."""
        return f"{self.group}/+/{self.node}/#"

    def topic(self, kind: str, device: str = "") -> str:
        if device:
            return f"{self.group}/D{kind}/{self.node}/{device}"
        return f"{self.group}/N{kind}/{self.node}"


class Address(NamedTuple):
    node: NodeName
    kind: str  # BIRTH, DATA, DEATH or CMD
    device: str  # empty for the node itself


def sparkplug_address(topic: str) -> Address | None:
    found = _TOPIC.fullmatch(topic) if "spBv1.0/" in topic else None
    if found is None or (found[2] == "D") != bool(found[5]):
        return None
    return Address(NodeName(found[1], found[4]), found[3], found[5] or "")
