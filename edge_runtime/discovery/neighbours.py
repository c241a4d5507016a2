"""What the fields beside a reading say about it."""

import re
from collections import defaultdict

from edge_runtime.discovery.naming_keys import words_in
from edge_runtime.discovery.survey import Signal, Topic
from edge_runtime.sensing.stamps import device_time
from edge_runtime.sensing.values import SWITCH_WORDS

_TIME_NAME = re.compile(r"t|ts|(date ?)?time( ?stamp)?( ms| utc)?|epoch|(measured|created) at")


def parallel_lists(topic: Topic) -> dict[str, str]:
    """For the items of {"names": [...], "values": [...]}, by position: the list of their names."""
    lists: defaultdict[str, list[Signal]] = defaultdict(list)
    for signal in topic.signals.values():
        path, _, index = (signal.field or "").rpartition(".")
        if path and index.isdecimal() and not (signal.sender or signal.split):
            lists[path].append(signal)
    of_names = {
        (path.rpartition(".")[0], len(items)): path
        for path, items in lists.items()
        if len(items) > 1 and all(map(_is_name, items))
    }
    found: dict[str, str] = {}
    for path, items in lists.items():
        names = of_names.get((path.rpartition(".")[0], len(items)))
        found |= {item.field or "": names for item in items} if names else {}
    return found


def time_field_for(signal: Signal, topic: Topic, time_keys: set[str]) -> str | None:
    """The nearest timestamp: in the reading's own object, or else in one around it."""
    parts = (signal.field or "").split(".")[:-1]
    for depth in range(len(parts), -1, -1):
        for key in sorted(time_keys):
            if (signal.sender, path := ".".join([*parts[:depth], key])) in topic.signals:
                return path
    return None


def time_keys_of(topic: Topic) -> set[str]:
    """The keys under which its messages give a date and time that has a zone."""
    keyed = (((s.field or "").rpartition(".")[2], s) for s in topic.signals.values())
    return {k for k, s in keyed if _TIME_NAME.fullmatch(words_in(k)) and device_time(s.sample)}


def _is_name(signal: Signal) -> bool:
    are_switches = {*signal.words} <= {*SWITCH_WORDS} and not signal.free_text
    return signal.number is None and not are_switches
