"""Topics that several devices share, and the `match` that tells them apart."""

from collections import defaultdict
from collections.abc import Iterator

from edge_runtime.discovery.survey import VAGUE_KEYS, Sender, Signal, Topic


def signals_of(name: str, topic: Topic) -> Iterator[tuple[Signal, Sender]]:
    """Each reading on a topic once, with the match it needs."""
    signals = list(topic.signals.values())
    senders = {signal.sender for signal in signals if signal.sender}
    if any(signal.format == "influx" for signal in signals):
        yield from _series(signals)
    elif _is_shared(name, topic, senders):
        yield from ((signal, signal.sender) for signal in signals if signal.sender)
    else:
        yield from ((signal, ()) for signal in signals if not signal.sender)


def _series(signals: list[Signal]) -> Iterator[tuple[Signal, Sender]]:
    """Line protocol: match on the tags that differ."""
    tags = [frozenset(signal.sender) for signal in signals]
    shared = frozenset.intersection(*tags)
    by_field = defaultdict(list)
    for signal, own in zip(signals, tags, strict=True):
        by_field[signal.field].append(own)
    for signal, own in zip(signals, tags, strict=True):
        # No match picks out a series whose tags are all found on another.
        if not any(own < other for other in by_field[signal.field]):
            yield signal, tuple(sorted(own - shared))


def _is_shared(name: str, topic: Topic, senders: set[Sender]) -> bool:
    identities = [dict(sender) for sender in senders]
    if radios := [identity for identity in identities if "model" in identity]:
        # A neighbour's radio may turn up later, unless the topic is this device's own.
        own_id = str(radios[0].get("id", "")).replace(":", "").casefold()
        return len(senders) > 1 or own_id not in name.replace(":", "").casefold().split("/")
    if all(key in VAGUE_KEYS for identity in identities for key in identity):
        return 1 < len(senders) <= topic.messages / 1.5  # a message's number never comes again
    return len(senders) > 1
