"""A proposal as a commented config file. Devices' text stays inside strings and comments."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from edge_runtime.config.durations import format_duration
from edge_runtime.config.settings import BrokerConfig, SensorConfig
from edge_runtime.discovery.device_profiles import how_to_retain
from edge_runtime.discovery.places import Places
from edge_runtime.discovery.proposal import Candidate, Proposal
from edge_runtime.discovery.survey import Signal
from edge_runtime.sensing.wording import printable

MAX_LEFT_OUT_LINES = 2000
SHORTEST_EVERY, LONGEST_EVERY = 1, 10  # seconds: a first label should soon find a frame


def config_text(
    proposal: Proposal,
    model: str,
    broker: Mapping[str, object],
    classes: Sequence[str] = (),
    task: str = "classify",
    places: Places | None = None,
) -> str:
    device, topics = proposal.label_from, f"edge/{model}/PLACE" if places else f"edge/{model}"
    is_everywhere = not places or places.labelled == places.names
    if task == "watch":
        ready, belongs = "It is", "have nothing to do with the rest: each can raise an alarm"
        settings = [
            'task = "watch"',
            f"# It learns what is normal for a day. Alarms come on {topics}/alarm.",
            f"# If an alarm is about nothing, publish normal to {topics}/label.",
        ]
    elif task == "estimate":
        ready, belongs = "It is", "have nothing to do with your number: it will learn sooner"
        settings = [
            'task = "estimate"',
            '# unit = "mg/m3"',
            f"# Teach it by publishing a number to {topics}/label.",
            f"# It answers on {topics}/prediction.",
        ]
    else:
        ready, belongs = (
            "Name the classes, and it is",
            "have nothing to do with your classes: it will learn sooner",
        )
        settings = [
            '# The situations to tell apart, like ["empty", "occupied"].',
            '# For alarms without any labels, write task = "watch" in place of the next line.',
            f"classes = {toml(classes or (device.categories if device else ()))}",
            f"# Teach it by publishing a class to {topics}/label.",
            f"# It answers on {topics}/prediction.",
        ]
    lines = [
        f"# Written by `edge-runtime discover`. {ready} ready for `run`.",
        'state_dir = "state"',
        "",
        "[broker]",
        *(f"{key} = {toml(value)}" for key, value in broker.items()),
        "",
        f"[models.{_key(model)}]",
        *settings,
        f'every = "{_every(proposal)}s"  # how often to predict',
        *(_names_lines(places.names) if places else ()),
        *(_label_lines(device) if device and is_everywhere else ()),
        "",
        f"[models.{_key(model)}.sensors]",
        f"# Delete the readings that {belongs}.",
    ]
    if any(c.sensor.format == "sparkplug" and not c.sensor.rebirth for c in proposal.chosen):
        lines += [
            "# After each start, Sparkplug's aliases cannot be read until their node's next birth.",
            "# `rebirth = true`, on any one sensor of a node, asks it to resend all to everyone.",
        ]
    for candidate in proposal.chosen:
        lines += ["", f"# {_remarks(candidate)}", sensor_line(candidate.sensor)]
    left_out = [candidate for candidate in proposal.candidates if candidate.left_out]
    if left_out:
        lines += ["", "# Left out. To use one, remove the # before it."]
    for candidate in left_out[:MAX_LEFT_OUT_LINES]:
        remark = f"{candidate.left_out}: {printable(candidate.signal.sample)}"
        lines.append(f"# {sensor_line(candidate.sensor)}  # {remark}")
    if len(left_out) > MAX_LEFT_OUT_LINES:
        lines.append(f"# And {len(left_out) - MAX_LEFT_OUT_LINES:,} more: narrow it with --topic.")
    lines += _place_lines(model, places, None if is_everywhere else device) if places else []
    return "\n".join(lines) + "\n"


def broker_settings(
    broker: BrokerConfig, password_source: Mapping[str, object]
) -> dict[str, object]:
    """The [broker] table. It says where the password is, and never holds it."""
    settings = {
        "host": broker.host,
        "port": broker.port,
        "username": broker.username,
        **(password_source if broker.password and broker.username else {}),
        "tls": broker.tls,
        "ca_file": broker.ca_file,
        "cert_file": broker.cert_file,
        "key_file": broker.key_file,
    }
    return {key: value for key, value in settings.items() if value}


def sensor_settings(sensor: SensorConfig) -> dict[str, object]:
    settings = {
        "topic": sensor.topic,
        "format": None if sensor.format == "auto" else sensor.format,
        "field": sensor.field,
        "split": sensor.split,
        "match": sensor.match,
        "map": list(sensor.map),
        "missing_values": sensor.missing_values,
        "on_change": sensor.on_change and sensor.format != "sparkplug",  # there it is the default
        "rebirth": sensor.rebirth,
        "availability": sensor.availability[0]
        if len(sensor.availability) == 1
        else sensor.availability,
    }
    return {key: value for key, value in settings.items() if value}


def sensor_line(sensor: SensorConfig) -> str:
    return f"{_key(sensor.name)} = {toml(sensor_settings(sensor))}"


def timing(signal: Signal) -> str:
    if signal.cadence is not None:
        return f"every {format_duration(signal.cadence)}"
    return "heard once" if signal.live else "retained only"


def toml(value: object) -> str:
    """One value on one line. TOML libraries choose their own line breaks, and drop comments."""
    if isinstance(value, Path):
        return toml(str(value.absolute()))
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped) + '"'
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(k)} = {toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return str(value).lower()


def _names_lines(names: Sequence[str]) -> list[str]:
    rows = (", ".join(map(toml, names[at : at + 6])) for at in range(0, len(names), 6))
    return [
        "# One model answers for each of these, and a label at any of them teaches all.",
        "places = [",
        *(f"    {row}," for row in rows),
        "]",
    ]


def _place_lines(model: str, places: Places, device: SensorConfig | None) -> list[str]:
    lines = []
    for place in places.names:
        own = [f"without = {toml(places.without[place])}"] if place in places.without else []
        own += _label_lines(device) if device and place in places.labelled else []
        lines += ["", f"[models.{_key(model)}.place.{_key(place)}]", *own] if own else []
    return lines


def _label_lines(device: SensorConfig) -> list[str]:
    if not device.map:
        remark = "# Each number from this device labels the next frame."
        return [remark, f"label_from = {toml(sensor_settings(device))}"]
    settings = sensor_settings(device) | {"map": device.map, "hold": True}
    if device.max_age:
        settings["max_age"] = format_duration(device.max_age)
    return [
        "# This device labels every frame. If you rename a class, rename it in `map` too.",
        f"label_from = {toml(settings)}",
    ]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)


def _remarks(candidate: Candidate) -> str:
    remarks = [f"Last {printable(candidate.signal.sample)}, {timing(candidate.signal)}."]
    if candidate.sensor.map:
        remarks.append("Add any other words that it sends to `map`.")
    if candidate.sensor.on_change and not (
        candidate.signal.retained or candidate.sensor.format == "sparkplug"
    ):
        remarks.append(f"So that it is known after an outage: {how_to_retain(candidate.sensor)}.")
    if candidate.time_field:
        setting = f"time_field = {toml(candidate.time_field)}"
        remarks.append(f"If its clock is right, {setting} keeps late messages out.")
    if "model" in candidate.sensor.match:
        remarks.append("Is this radio yours? Its id may change with the battery.")
    return " ".join(remarks)


def _every(proposal: Proposal) -> int:
    cadences = [c.signal.cadence for c in proposal.chosen if c.signal.cadence is not None]
    return min(max(round(median(cadences or [LONGEST_EVERY])), SHORTEST_EVERY), LONGEST_EVERY)
