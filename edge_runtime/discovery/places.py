"""Noticing that the same devices come again under other names, as in a building's rooms."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import TypeVar

from edge_runtime.config.load_places import PLACEHOLDER
from edge_runtime.config.names import is_place_name
from edge_runtime.config.settings import MAX_PLACE_INPUTS, MAX_PLACES, SensorConfig
from edge_runtime.config.topics import PLACE_LEVELS
from edge_runtime.discovery.label_device import SAME_DEVICE
from edge_runtime.discovery.proposal import OVER_LIMIT, Candidate, Proposal

T = TypeVar("T")
FEWEST_PLACES = 3  # of two devices each. One room may well have three of a kind, so else one more
MOST_WORDS = 6  # in a level of a topic that is searched for a place's name
TRIED = 40  # sets of names
AT_FEW_PLACES = "at few of the places"
AT_NO_PLACE = "at none of the places"
OVER_PLACES = f"a gateway's limit of {MAX_PLACES:,} places or {MAX_PLACE_INPUTS:,} inputs"
# With topics like ROOM/QUANTITY, either level could be the place.
_QUANTITY = re.compile(
    r"(?i)temp(erature)?|hum(idity)?|co2|t?voc|pm ?\d+|lux|light|illuminance|motion|pir|presence"
    r"|occupancy|contact|door|window|pressure|moisture|noise|sound|power|current|voltage|flow|level"
)
Address = tuple[str, str | None, str]  # a topic, a field and a match, with the placeholder in them
Alike = dict[Address, dict[str, Candidate]]  # the readings at each, by place


@dataclass(frozen=True)
class Places:
    names: list[str]
    proposal: Proposal  # with the placeholder in its sensors
    without: dict[str, list[str]]  # the sensors that a place lacks
    labelled: list[str]  # those that have the label device
    left_out: int = 0  # past the limit


def find_places(proposal: Proposal, named: Sequence[str] = ()) -> Places | None:
    """The places that most readings belong to, or those that the user has `named`."""
    usable = [c for c in proposal.candidates if c.left_out in (None, OVER_LIMIT, SAME_DEVICE)]
    alike: Alike = defaultdict(dict)
    for candidate in proposal.candidates:
        for name in _possible_names(candidate.sensor):
            alike[_address(candidate.sensor, name)][name] = candidate
    usable_ids = set(map(id, usable))
    inputs = {a: at for a, at in alike.items() if len(at) > 1 and _most(at, usable_ids)}
    names = list(named) or _best_names(inputs, len(usable))
    shared = _common(inputs, names)
    device = proposal.label_from
    labelled_at = next((n for n in _possible_names(device) if n in names), None) if device else None
    if not shared or (device and not labelled_at):
        return None
    candidates = _for_every_place(proposal, shared, names)
    chosen = [each for each in candidates if not each.left_out]
    if not chosen:
        return None
    most = min(MAX_PLACES, MAX_PLACE_INPUTS // sum(len(each.sensor.inputs) for each in chosen))
    found = {each.sensor.name: shared.get(_address(each.sensor)) for each in chosen}
    without = {n: [s for s, at in found.items() if at and n not in at] for n in names[:most]}
    own = sum(map(bool, found.values()))
    without = {name: lacks for name, lacks in without.items() if len(lacks) < own}
    labelled = []
    if device and labelled_at:
        labelled = [name for name in without if name in alike[_address(device, labelled_at)]]
        device = _with_placeholder(device, labelled_at)
    grouped = replace(proposal, candidates=candidates, label_from=device)
    lacking = {name: lacks for name, lacks in without.items() if lacks}
    return Places(list(without), grouped, lacking, labelled, len(names[most:]))


def _most(by_place: dict[str, Candidate], usable_ids: set[int]) -> bool:
    return 2 * sum(id(each) in usable_ids for each in by_place.values()) >= len(by_place)


def _best_names(inputs: Alike, readings: int) -> list[str]:
    """Of the sets of names that fill one address, that which explains most readings."""
    choices = sorted(dict.fromkeys(frozenset(at) for at in inputs.values()), key=len, reverse=True)
    choices = [each for each in choices if _every_level_varies(each)]

    def merit(names: frozenset[str]) -> tuple[float, ...]:
        shared = _common(inputs, names)
        devices = len({(topic, match) for topic, _, match in shared})
        covered = len({id(at[name]) for at in shared.values() for name in names & at.keys()})
        is_likely = len(shared) > 1 and len(names) >= FEWEST_PLACES + (devices < 2)
        if not is_likely or 2 * covered < readings:
            return (0,)
        # "room_1" rather than "1" or "room_1_air".
        starts = min(repr(address).index(PLACEHOLDER) for address in shared)
        return covered, len(names), -starts, -sum(map(len, names))

    best = max(choices[:TRIED], key=merit, default=frozenset[str]())
    if merit(best) == (0,):
        return []
    shared = _common(inputs, best)
    counts = Counter(name for at in shared.values() for name in at)
    names = [name for name, count in counts.items() if name in best or 2 * count >= len(shared)]
    return sorted({name.casefold(): name for name in names}.values(), key=_in_natural_order)


def _every_level_varies(names: frozenset[str]) -> bool:
    levels = zip(*(name.split("/") for name in names), strict=False)
    return all(len(set(level)) > 1 for level in levels)


def _common(inputs: Alike, names: Sequence[str] | frozenset[str]) -> Alike:
    """The addresses that at least half of these places have."""
    wanted = set(names)
    least = max(2, len(wanted) / 2)
    return {a: at for a, at in inputs.items() if len(at) >= least <= len(wanted & at.keys())}


def _for_every_place(proposal: Proposal, shared: Alike, names: list[str]) -> list[Candidate]:
    taken: set[str] = set()
    merged = [_merged({n: at[n] for n in names if n in at}, taken) for at in shared.values()]
    grouped = {id(at[name]) for at in shared.values() for name in names if name in at}
    known, seen, rest = set(names), set(), []
    for each in (each for each in proposal.candidates if id(each) not in grouped):
        place = next((name for name in _possible_names(each.sensor) if name in known), None)
        sensor = replace(each.sensor, name=each.sensor.name + "_" * (each.sensor.name in taken))
        reason = None if each.left_out == OVER_LIMIT else each.left_out
        if place is not None:  # one line stands for all places
            sensor, reason = _with_placeholder(sensor, place), reason or AT_FEW_PLACES
        if _address(sensor) not in seen:
            seen.add(_address(sensor))
            rest.append(replace(each, sensor=sensor, left_out=reason))
    # A few, such as the weather, suit every place. Many would drown each place's own.
    if sum(not each.left_out for each in rest) > len(merged):
        rest = [replace(each, left_out=each.left_out or AT_NO_PLACE) for each in rest]
    return merged + rest


def _merged(by_place: dict[str, Candidate], taken: set[str]) -> Candidate:
    """With the settings that most of them have, and every word that any has sent."""
    sensors = [_with_placeholder(each.sensor, name) for name, each in by_place.items()]
    kinds = [repr(replace(each, name="", map={})) for each in sensors]
    usual = sensors[kinds.index(Counter(kinds).most_common(1)[0][0])]
    place, first = next(iter(by_place.items()))
    common = set.intersection(*(set(each.name.split("_")) for each in sensors))
    own = set(re.findall(r"[^\W_]+", place.casefold()))
    name = "_".join(w for w in first.sensor.name.split("_") if w in common - own) or "reading"
    while name in taken:
        name += "_"
    taken.add(name)
    words = {word: category for each in sensors for word, category in each.map.items()}
    gives_labels = any(each.left_out == SAME_DEVICE for each in by_place.values())
    sensor = replace(usual, name=name, map=words)
    return replace(first, sensor=sensor, left_out=SAME_DEVICE if gives_labels else None)


def _possible_names(sensor: SensorConfig) -> Iterator[str]:
    texts = [*sensor.topic.split("/"), *(v for v in sensor.match.values() if isinstance(v, str))]
    texts += re.split(r"[][./=]", sensor.field or "")[:-1]  # its last part says what is measured
    names = [
        *(name for text in texts for name in _runs_of_words(text)),
        *_runs_of_levels(sensor.topic),
    ]
    return iter(sorted(dict.fromkeys(names), key=len, reverse=True))


@lru_cache(maxsize=4096)
def _runs_of_levels(topic: str) -> list[str]:
    """As in building/floor1/kitchen/co2."""
    levels = topic.split("/")[: 2 * MOST_WORDS]
    spans = ((at, at + size) for size in range(2, PLACE_LEVELS + 1) for at in range(len(levels)))
    return list(
        filter(_may_be_a_place, ("/".join(levels[a:b]) for a, b in spans if b <= len(levels)))
    )


@lru_cache(maxsize=4096)
def _runs_of_words(text: str) -> list[str]:
    words = list(re.finditer(r"[^\W_]+", text))[:MOST_WORDS]
    runs = (text[a.start() : b.end()] for a, b in combinations_with_replacement(words, 2))
    return [run for run in runs if _may_be_a_place(run)]


def _may_be_a_place(name: str) -> bool:
    return is_place_name(name) and not any(map(_QUANTITY.fullmatch, name.split("/")))


def _address(sensor: SensorConfig, place: str | None = None) -> Address:
    match = sorted((key, _replaced(value, place)) for key, value in sensor.match.items())
    return _replaced(sensor.topic, place), _replaced(sensor.field, place), repr(match)


def _with_placeholder(sensor: SensorConfig, place: str) -> SensorConfig:
    return replace(
        sensor,
        topic=_replaced(sensor.topic, place),
        field=_replaced(sensor.field, place),
        match={key: _replaced(value, place) for key, value in sensor.match.items()},
        availability=tuple(_replaced(topic, place) for topic in sensor.availability),
    )


def _replaced(value: T, place: str | None) -> T | str:
    """Wherever the name stands as whole words."""
    if place is None or not isinstance(value, str):
        return value
    first, *others = value.split(place)
    for part in others:
        is_whole = not (first[-1:].isalnum() or part[:1].isalnum())
        first += (PLACEHOLDER if is_whole else place) + part
    return first


def _in_natural_order(name: str) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
