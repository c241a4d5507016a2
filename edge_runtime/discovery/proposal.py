"""From a survey to the sensors that a config should have."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from edge_runtime.config.settings import MAX_INPUTS, SensorConfig
from edge_runtime.discovery import device_profiles
from edge_runtime.discovery.naming_keys import Names
from edge_runtime.discovery.neighbours import parallel_lists, time_field_for, time_keys_of
from edge_runtime.discovery.relevance import (
    GENERIC_NAMES,
    field_parts,
    is_sparkplug_detail,
    why_not_signal,
    why_not_topic,
)
from edge_runtime.discovery.senders import signals_of
from edge_runtime.discovery.sparkplug_nodes import ALIASES_ONLY
from edge_runtime.discovery.survey import Signal, Survey

OVER_LIMIT = f"a model's limit of {MAX_INPUTS:,} inputs"
BY_POSITION = "in parallel lists, so it would read a neighbour when an item drops out"
MAX_NAME = 56
# Parts of topics and paths that are the same for every device of a family.
_BOILERPLATE = re.compile(
    r"zigbee2mqtt|tele|stat|SENSOR|STATE|state|status|(binary_)?sensor|shellies|homie|rtl_433"
    r"|events?|rpc|params|v3|devices?|up|application|uplink_message|decoded_payload|object|N"
    r"|[^@]+@ttn|[0-9a-f]{8}-[0-9a-f-]{27}|spBv1\.0|[ND]DATA"
)


@dataclass(frozen=True, slots=True)
class Candidate:
    sensor: SensorConfig
    signal: Signal
    left_out: str | None  # the reason
    time_field: str | None = None  # only offered: a clock that is behind would make it stale


@dataclass(frozen=True)
class Proposal:
    candidates: list[Candidate]
    skipped: Counter[str]  # topics and fields that could be no sensor, by reason
    label_from: SensorConfig | None = None

    @property
    def chosen(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if not candidate.left_out]


def propose(survey: Survey, everything: bool = False, rebirth: bool = False) -> Proposal:
    """With `everything`, link quality, counters, commands and the like are kept too."""
    survey.finish()
    topics = survey.topics
    availability = {
        name
        for name, topic in topics.items()
        if device_profiles.is_availability(name, topic) and not why_not_topic(name, everything=True)
    }
    by_device = {name.rpartition("/")[0]: name for name in sorted(availability)}
    candidates: list[Candidate] = []
    skipped: Counter[str] = Counter()
    names: Counter[str] = Counter()
    inputs = 0
    for name, topic in sorted(topics.items()):
        if name in availability:
            continue
        if reason := why_not_topic(name, everything):
            skipped[reason] += 1
            continue
        if not topic.signals and topic.problem == ALIASES_ONLY.reason:
            skipped[topic.problem] += 1
        elif not topic.signals:
            skipped["unreadable" if topic.problem else "empty"] += 1
        by_position, time_keys = parallel_lists(topic), time_keys_of(topic)
        for signal, match in signals_of(name, topic):
            if is_sparkplug_detail(signal) and not everything:
                skipped["device detail"] += 1
                continue
            if signal.free_text and signal.number is None:
                skipped["text"] += 1
                continue
            offline_topics = device_profiles.availability_of(signal, by_device, topics)
            sensor = SensorConfig(
                name=_unique(_name_for(signal, match), names),
                topic=name,
                field=signal.field,
                format=signal.format,
                split=signal.split,
                match=dict(match),
                map={word: word for word in device_profiles.categories_of(signal)},
                missing_values=device_profiles.error_codes(signal),
                on_change=device_profiles.reports_on_change(
                    signal, topics, device_profiles.has_own_availability(offline_topics)
                ),
                availability=offline_topics,
                rebirth=rebirth and signal.format == "sparkplug",
            )
            reason = BY_POSITION if signal.field in by_position else why_not_signal(signal, topics)
            reason = None if everything else reason or _doubt(sensor, signal)
            if not reason:
                inputs += len(sensor.inputs)
                reason = OVER_LIMIT if inputs > MAX_INPUTS else None
            time_field = time_field_for(signal, topic, time_keys)
            candidates.append(Candidate(sensor, signal, reason, time_field))
    return Proposal(candidates, skipped)


def _doubt(sensor: SensorConfig, signal: Signal) -> str | None:
    if signal.number is None and not signal.words:
        return "no value yet"
    if sensor.map and not device_profiles.is_state(signal):
        return "a word that never changed"
    return None


def _name_for(signal: Signal, match: Names) -> str:
    parts = [*signal.topic.split("/"), *(str(value) for _, value in match)]
    parts = [part for part in parts if not _BOILERPLATE.fullmatch(part)]
    if signal.field == "state" or signal.field not in GENERIC_NAMES:
        keys = field_parts(signal)
        parts += [key for key in keys[:-1] if not _BOILERPLATE.fullmatch(key)] + keys[-1:]
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", " ".join(parts)))
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", unaccented).casefold())
    return "_".join(words)[-MAX_NAME:].lstrip("_") or "reading"


def _unique(name: str, taken: Counter[str]) -> str:
    unique = name
    while taken[unique]:
        taken[name] += 1
        unique = f"{name}_{taken[name]}"
    taken[unique] += 1
    return unique
