"""A device that gives the labels. A model that also read it would only learn to copy it."""

from collections.abc import Sequence
from dataclasses import replace

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.device_profiles import device_of, has_own_availability
from edge_runtime.discovery.proposal import Candidate, Proposal

SAME_DEVICE = "on the device that gives the labels"
# Without an availability topic, nothing else ends a dead device's last label.
LONGEST_HOLD = 6 * 3600.0


def take_labels_from(proposal: Proposal, wanted: str, classes: Sequence[str] | None) -> Proposal:
    """`wanted` is TOPIC, TOPIC:FIELD or a sensor's name. For a number, `classes` is None."""
    source = _find(proposal, wanted, classes is None)
    device = device_of(source.sensor)
    candidates = [
        replace(other, left_out=SAME_DEVICE) if device_of(other.sensor) == device else other
        for other in proposal.candidates
    ]
    sensor = source.sensor
    if classes is not None:
        sensor = replace(sensor, map=_class_map(sensor, classes), missing_values=())
    tells_of_its_death = sensor.format == "sparkplug" or has_own_availability(sensor.availability)
    if sensor.on_change and not tells_of_its_death:
        sensor = replace(sensor, max_age=LONGEST_HOLD)
    return replace(proposal, candidates=candidates, label_from=sensor)


def _find(proposal: Proposal, wanted: str, is_number: bool) -> Candidate:
    states = [
        found
        for found in proposal.candidates
        if (not found.sensor.map if is_number else _has_states(found))
    ]
    # Topics and fields may both hold colons, so the text is compared, not split.
    fits = [c for c in states if wanted in (_address(c), c.sensor.topic, c.sensor.name)]
    fits = [found for found in fits if not found.left_out] or fits
    if len(fits) == 1:
        return fits[0]
    if fits:
        names = ", ".join(found.sensor.name for found in fits[:10])
        raise InputError(f"--label-from {wanted!r} fits several readings. Give one of: {names}.")
    advice = suggest(wanted, map(_address, states)) if states else ""
    raise InputError(
        f"--label-from: heard no {'number' if is_number else 'switch or word'} at {wanted!r}. "
        f"Make the device report while this listens. {advice}"
    )


def _has_states(found: Candidate) -> bool:
    number = found.signal.number
    return bool(found.signal.words) if number is None else number in (0, 1)


def _address(found: Candidate) -> str:
    return ":".join(filter(None, (found.sensor.topic, found.sensor.field)))


def _class_map(sensor: SensorConfig, classes: Sequence[str]) -> dict[str, str]:
    if sensor.map:
        by_word = {name.casefold(): name for name in classes or sensor.map}
        words = {word: by_word[word] for word in sensor.map if word in by_word}
        if not words:
            raise InputError(
                f"--classes: the label device says {', '.join(sensor.map)}. Use those words, or "
                "leave --classes out and rename them in the config."
            )
        return words
    if len(classes) > 2:
        raise InputError("--classes: a switch gives two classes. Name its off, then its on.")
    off, on = classes or ("off", "on")
    return dict.fromkeys(("off", "false", "0"), off) | dict.fromkeys(("on", "true", "1"), on)
