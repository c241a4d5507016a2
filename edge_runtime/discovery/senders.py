"""Topics that several devices share, and the `match` that tells them apart."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from edge_runtime.discovery.naming_keys import Names
from edge_runtime.discovery.survey import Signal, Topic


def signals_of(name: str, topic: Topic) -> Iterator[tuple[Signal, Names]]:
    """Each reading on a topic once, with the match it needs."""
    signals = _steady(list(topic.signals.values()))
    if any(signal.format == "influx" for signal in signals):
        shared = frozenset.intersection(*(frozenset(signal.sender) for signal in signals))
        yield from _apart([(s, tuple(sorted({*s.sender} - shared))) for s in signals])
    elif keys := _telling_keys(name, list(dict.fromkeys(s.sender for s in signals if s.sender))):
        yield from _apart(
            [
                (signal, tuple(pair for pair in signal.sender if pair[0] in keys))
                for signal in signals
                if signal.sender and signal.field not in dict(signal.sender)
            ]
        )
    else:
        yield from ((signal, ()) for signal in signals if not signal.sender)


def _steady(signals: list[Signal]) -> list[Signal]:
    """Without a slot whose occupants have names, or a whole text whose parts are read."""
    replaced = {(s.sender, s.position) for s in signals if s.position != s.field}
    replaced |= {(s.sender, (s.field or "").rpartition(".")[0] or None) for s in signals if s.split}
    return [signal for signal in signals if (signal.sender, signal.field) not in replaced]


def _apart(matched: list[tuple[Signal, Names]]) -> Iterator[tuple[Signal, Names]]:
    """No match picks out a series whose names are all found on another."""
    series: defaultdict[tuple[str | None, Names], list[Signal]] = defaultdict(list)
    for signal, match in matched:
        series[signal.field, match].append(signal)
    key_sets = {frozenset(dict(match)) for _, match in series}
    within_another = {
        (field, frozenset(pair for pair in match if pair[0] in keys))
        for field, match in series
        for keys in key_sets
        if keys < dict(match).keys()
    }
    for (field, match), signals in series.items():
        if (field, frozenset(match)) not in within_another:
            yield max(signals, key=attrgetter("live")), match


def _telling_keys(topic: str, senders: list[Names]) -> set[str]:
    """As few as tell all the senders apart."""
    identities = [dict(sender) for sender in senders]
    if radios := [identity for identity in identities if "model" in identity]:
        # A neighbour's radio may turn up later, unless the topic is this device's own.
        own_id = str(radios[0].get("id", "")).replace(":", "").casefold()
        is_own = len(senders) == 1 and own_id in topic.replace(":", "").casefold().split("/")
        return set() if is_own else {key for identity in identities for key in identity}
    all_keys = dict.fromkeys(key for identity in identities for key in identity)
    # So may another of Domoticz's devices.
    keys = ["idx"] if "idx" in all_keys and topic.casefold().startswith("domoticz") else []
    for key in all_keys:
        values = defaultdict(set)
        for identity in identities:
            if key in identity:
                values[tuple(map(identity.get, keys))].add(identity[key])
        if any(len(each) > 1 for each in values.values()):
            keys.append(key)
    return set(keys)
