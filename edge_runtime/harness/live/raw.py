"""A recording as steps, one message each. With no config to say more, each topic is a sensor."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from edge_runtime.config.errors import InputError
from edge_runtime.config.topics import check_filter, has_wildcard, is_own_output
from edge_runtime.datafiles.recording import read_recording
from edge_runtime.harness.faults import Message, Step
from edge_runtime.harness.live.encoder import Publication
from edge_runtime.sensing.decoder import parse_bare


def raw_steps(paths: Sequence[Path]) -> Iterator[Step]:
    frame, elapsed = 0, 0.0
    for path in paths:
        previous = math.inf  # one file follows another with no pause
        for time, topic, payload, retained in read_recording(path):
            # A retained value would pass for fresh; a replayed state would set off automations.
            is_output = is_own_output(topic) and not topic.endswith("/label")
            if retained or is_output or topic.startswith("$"):
                continue
            elapsed, previous = elapsed + max(time - previous, 0.0), time
            value = parse_bare(payload)
            number = value if isinstance(value, float) and math.isfinite(value) else None
            yield Step(frame, elapsed, [Message(topic, number, payload)])
            frame += 1


def raw_topics(paths: Sequence[Path]) -> list[str]:
    topics = list(dict.fromkeys(step.messages[0].sensor for step in raw_steps(paths)))
    for topic in topics:
        try:
            if has_wildcard(check_filter(topic)):
                raise ValueError(f"the topic {topic!r} holds a wildcard.")
        except ValueError as error:
            raise InputError(f"{', '.join(map(str, paths))}: {error} Remove its lines.") from None
    return topics


def encode_raw(messages: Sequence[Message]) -> list[Publication]:
    return [
        (topic, orjson.dumps(value) if payload is None else payload)
        for topic, value, payload in messages
    ]
