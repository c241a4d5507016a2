"""Field paths: keys and list indices joined by dots, where a key may itself hold dots.

`[type=temp]` chooses the item of a list, or the member of an object, that says so of itself.
A path goes on into text that holds JSON or, with `split`, several parts.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.texts import parts_of
from edge_runtime.sensing.values import Json, quoted, word_of

ABSENT = object()
Finder = Callable[[Json], Json]

_CONDITION = re.compile(r"""([^\[\],=]++)=\s*+("[^"]*+"|'[^']*+'|[^\[\],]*+)\s*+""")
CHOICE = re.compile(rf"\.?\[({_CONDITION.pattern}(?:,{_CONDITION.pattern})*+)\]")


def finder(path: str, split: str | None = None) -> Finder:
    """The function that gives a document's value at this path, ABSENT, or why it is Rejected.

    A null on the way gives null: the device names the probe and has nothing from it.
    """
    keys = path.split(".")
    other_spelling = _brackets_finder(path, split) if "[" in path else None

    def find(document: Json) -> Json:
        node = document
        for key in keys:
            if type(node) is dict and key in node:
                node = node[key]
                continue
            node = _search(document, path, split)
            return other_spelling(document) if node is ABSENT and other_spelling else node
        return node

    return find


def conditions_of(choice: re.Match[str]) -> dict[str, str]:
    """The keys and values in one pair of brackets."""
    return {
        key.strip(): text[1:-1] if text[:1] in ("'", '"') else text.strip()
        for key, text in _CONDITION.findall(choice[1])
    }


def choice_text(names: Iterable[tuple[str, str | int]]) -> str:
    def spelled(text: str) -> str:
        mark = '"' if "'" in text else "'"
        return mark + text + mark if re.search(r"""[\[\],]|^[\s'"]|\s$""", text) else text

    return f"[{','.join(f'{key}={spelled(str(value))}' for key, value in names)}]"


def _brackets_finder(path: str, split: str | None) -> Finder | None:
    choice = CHOICE.search(path)
    if choice is None:
        dotted = re.sub(r"\[(-?[0-9]+)\]", r".\1", path).removeprefix(".")
        return finder(dotted, split) if dotted != path else None
    before, after = path[: choice.start()], path[choice.end() :].removeprefix(".")
    find_items = finder(before, split) if before else None
    find_rest = finder(after, split) if after else None
    conditions = conditions_of(choice)
    index, wanted = _indexer(before, tuple(conditions)), tuple(conditions.values())
    several = Rejected(f"several items fit {quoted(choice[1])}; add a key that tells them apart")

    def find(document: Json) -> Json:
        items = parts_of(find_items(document) if find_items else document, split)
        if type(items) is not list and type(items) is not dict:
            return items if items is None or type(items) is Rejected else ABSENT
        fitting = index(items).get(wanted, ())
        if len(fitting) != 1:
            return several if fitting else ABSENT
        return find_rest(fitting[0]) if find_rest else fitting[0]

    return find


@lru_cache(maxsize=64)
def _indexer(_path: str, keys: tuple[str, ...]) -> Callable[[Json], dict[object, list[Json]]]:
    """Sensors that choose among the same items share this, so that they are gone through once."""
    finders = [finder(key) for key in keys]
    latest: tuple[Json, dict[object, list[Json]]] = (None, {})

    def names_of(item: Json) -> tuple[str | None, ...]:
        names = (find(item) for find in finders)
        return tuple(
            name if type(name) is str else word_of(name) if isinstance(name, int | float) else None
            for name in names
        )

    def index(items: Json) -> dict[object, list[Json]]:
        nonlocal latest
        indexed, by_names = latest
        if indexed is not items:
            by_names = {}
            for item in items.values() if type(items) is dict else items:
                by_names.setdefault(names_of(item), []).append(item)
            by_names.setdefault(names_of(items), [items])  # some send a lone item without its list
            latest = items, by_names
        return by_names

    return index


def _search(node: Json, path: str, split: str | None) -> Json:
    """Try each dot as the end of the first key, shortest key first."""
    if type(node) is not dict:
        node = parts_of(node, split)
        if type(node) is list:
            head, dot, rest = path.partition(".")
            is_index = head.isascii() and head.removeprefix("-").isdigit() and len(head) < 10
            if not is_index or not -len(node) <= int(head) < len(node):
                return ABSENT
            return _search(node[int(head)], rest, split) if dot else node[int(head)]
        if type(node) is not dict:
            return node if node is None or type(node) is Rejected else ABSENT
    fallback: Json = ABSENT
    end = path.find(".")
    while end >= 0:
        if (key := path[:end]) in node:
            found = _search(node[key], path[end + 1 :], split)
            if found is None or type(found) is Rejected:
                fallback = found
            elif found is not ABSENT:
                return found
        end = path.find(".", end + 1)
    return node.get(path, fallback)
