"""Keys that name a message's sender although their own names do not say so, like `from`."""

from collections import defaultdict
from collections.abc import Sequence

from edge_runtime.discovery.fields import fields_of
from edge_runtime.discovery.naming_keys import Names, possible_names, sender_names
from edge_runtime.sensing.numbers import parse_number
from edge_runtime.sensing.turns import FEWEST_RETURNS, take_turns
from edge_runtime.sensing.values import Json

MAX_JUDGED = 30  # keys, and readings, of one topic


def turn_keys(documents: Sequence[Json], not_names: frozenset[str]) -> tuple[str, ...]:
    """Those whose values alternate while a reading jumps with them, under one known sender."""
    names = [dict(possible_names(document)) for document in documents]
    varying = [key for key in names[0] if len({each.get(key) for each in names}) > 1]
    if not varying or len(documents) <= FEWEST_RETURNS:
        return ()
    numbers = [_numbers(document, not_names) for document in documents]
    senders = [tuple(n for n in sender_names(d) if n[0] not in not_names) for d in documents]
    found = []
    for key in varying[:MAX_JUDGED]:
        by_sender: defaultdict[Names, list[int]] = defaultdict(list)
        for at, sender in enumerate(senders):
            if key in names[at]:
                by_sender[sender].append(at)
        if any(
            take_turns((names[at][key] for at in own), (numbers[at].get(path) for at in own))
            for own in by_sender.values()
            for path in [path for path in numbers[own[0]] if path != key][:MAX_JUDGED]
        ):
            found.append(key)
            senders = [(*s, (key, n.get(key, ""))) for s, n in zip(senders, names, strict=True)]
    return tuple(found)


def _numbers(document: Json, not_names: frozenset[str]) -> dict[str | None, float]:
    found = {}
    for location, value in fields_of(document, not_names):
        number = parse_number(value) if type(value) is str else value
        if type(number) is int or type(number) is float:
            found[location.field] = float(number)
    return found
