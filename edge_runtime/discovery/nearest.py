"""Why a sensor is silent: the topics and fields that do exist, nearest first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property

from edge_runtime.config.settings import SensorConfig
from edge_runtime.config.topics import covers, has_wildcard, is_own_output
from edge_runtime.discovery.config_text import toml
from edge_runtime.discovery.neighbours import parallel_lists
from edge_runtime.discovery.survey import Signal, Survey

SHOWN = 3
SHORTLIST = 20  # difflib is too slow to compare with every topic of a large broker
COMMON = 200  # a fragment that more names have does little to tell them apart


class NameIndex:
    """Finds similar names through the three-letter fragments that they share."""

    def __init__(self, names: Iterable[str]) -> None:
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        self._names = list(dict.fromkeys(names))
        for name in self._names:
            for fragment in _fragments(name):
                self._holders[fragment].append(name)

    def nearest(self, wanted: str) -> list[str]:
        holders = [self._holders[part] for part in _fragments(wanted) if part in self._holders]
        votes: Counter[str] = Counter(self._names[:SHORTLIST])
        for rank, names in enumerate(sorted(holders, key=len)):
            if rank < 5 or len(names) <= COMMON:
                votes.update(names[: 10 * COMMON])
        matcher = SequenceMatcher(b=wanted.casefold()[:200], autojunk=False)

        def likeness(name: str) -> float:
            matcher.set_seq1(name.casefold()[:200])
            return matcher.ratio()

        shortlist = (name for name, _ in votes.most_common(SHORTLIST))
        return sorted(shortlist, key=likeness, reverse=True)[:SHOWN]


class Neighbourhood:
    def __init__(self, survey: Survey) -> None:
        survey.finish()
        self._topics = {k: v for k, v in survey.topics.items() if not is_own_output(k)}

    @cached_property
    def _names(self) -> NameIndex:
        return NameIndex(self._topics)

    @cached_property
    def _by_position(self) -> dict[tuple[str, str | None], str | None]:
        signals = (signal for topic in self._topics.values() for signal in topic.signals.values())
        return {(s.topic, s.position): s.field for s in signals if s.position != s.field}

    @cached_property
    def _parallel(self) -> dict[str, dict[str, str]]:
        return {name: parallel_lists(topic) for name, topic in self._topics.items()}

    def warnings(self, sensor: SensorConfig) -> list[str]:
        """About a sensor that may deliver, and yet be another's readings."""
        position = re.sub(r"\[([0-9]+)\]", r".\1", sensor.field or "").removeprefix(".")
        risk = "its field goes by position, so it reads a neighbour when an item drops out"
        if named := self._by_position.get((sensor.topic, position)):
            return [f"{risk}. By name, it is now field = {toml(named)}"]
        if names := self._parallel.get(sensor.topic, {}).get(position):
            index = position.rpartition(".")[2]
            guard = f"match = {{ {toml(f'{names}.{index}')} = NAME }}"
            return [f"{risk}. The list {toml(names)} names them: {guard} skips such messages"]
        return []

    def hints(self, sensor: SensorConfig) -> list[str]:
        heard = [sensor.topic] if sensor.topic in self._topics else []
        if has_wildcard(sensor.topic):
            heard = [topic for topic in self._topics if covers(sensor.topic, topic)][:SHORTLIST]
        if heard:
            signals = [s for topic in heard for s in self._topics[topic].signals.values()]
            return _payload_hints(sensor, signals)
        return [
            f"nearest topic: {toml(topic)}{self._fields_of(topic, sensor)}"
            for topic in self._names.nearest(sensor.topic)
        ] or ["nothing at all was heard: check what this login may read, or listen longer"]

    def _fields_of(self, topic: str, sensor: SensorConfig) -> str:
        fields = _nearest_fields(sensor, self._topics[topic].signals.values())
        return f", with {fields}" if fields else ""


def _payload_hints(sensor: SensorConfig, signals: list[Signal]) -> list[str]:
    hints = []
    formats = {signal.format for signal in signals} - {"auto"}
    if formats and sensor.format not in formats:
        hints.append(f"the topic needs format = {toml(min(formats))}")
    splits = {signal.split for signal in signals if signal.field == sensor.field}
    if splits and sensor.split not in splits and (split := splits.pop()):
        hints.append(f"the field needs split = {toml(split)}")
    if all(signal.field != sensor.field for signal in signals):
        if fields := _nearest_fields(sensor, signals):
            hints.append(f"nearest fields: {fields}")
        elif signals and not formats:
            hints.append("the topic carries a bare value: remove `field`")
    if sensor.match:
        senders = NameIndex(toml(dict(signal.sender)) for signal in signals if signal.sender)
        hints += [f"heard: match = {sender}" for sender in senders.nearest(toml(sensor.match))]
    return hints


def _nearest_fields(sensor: SensorConfig, signals: Iterable[Signal]) -> str:
    fields = NameIndex(signal.field for signal in signals if signal.field)
    return ", ".join(map(toml, fields.nearest(sensor.field or sensor.name)))


def _fragments(name: str) -> list[str]:
    folded = name.casefold()[:200]
    return list(dict.fromkeys(folded[at : at + 3] for at in range(max(len(folded) - 2, 1))))
