"""Field paths: keys and list indices joined by dots, where a key may itself hold dots."""

import re
from collections.abc import Callable, Iterator

from edge_runtime.sensing.values import Json

ABSENT = object()


def finder(path: str) -> Callable[[Json], Json]:
    """The function that gives a document's value at this path, or ABSENT.

    A null on the way gives null: the device names the probe and has nothing from it.
    """
    keys = path.split(".")
    dotted = re.sub(r"\[(-?[0-9]+)\]", r".\1", path).removeprefix(".")
    other_spelling = finder(dotted) if "[" in path and dotted != path else None

    def find(document: Json) -> Json:
        node = document
        for key in keys:
            if type(node) is dict and key in node:
                node = node[key]
                continue
            node = _search(document, path)
            return other_spelling(document) if node is ABSENT and other_spelling else node
        return node

    return find


def leaves(node: Json, path: str | None = None) -> Iterator[tuple[str | None, Json]]:
    """Every scalar in a document, with its path."""
    if not isinstance(node, dict | list):
        yield path, node
        return
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(child, str(key) if path is None else f"{path}.{key}")


def _search(node: Json, path: str) -> Json:
    """Try each dot as the end of the first key, shortest key first."""
    if type(node) is list:
        head, dot, rest = path.partition(".")
        is_index = head.isascii() and head.removeprefix("-").isdigit() and len(head) < 10
        if not is_index or not -len(node) <= int(head) < len(node):
            return ABSENT
        child = node[int(head)]
        return _search(child, rest) if dot and child is not None else child
    if type(node) is not dict:
        return ABSENT
    fallback: Json = ABSENT
    end = path.find(".")
    while end >= 0:
        child = node.get(path[:end], ABSENT)
        if child is None:
            fallback = None
        elif child is not ABSENT and (found := _search(child, path[end + 1 :])) is not ABSENT:
            return found
        end = path.find(".", end + 1)
    return node.get(path, fallback)
