"""Faults from a scenario file or from flags, and back to words."""

import shlex
import tomllib
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Any

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.table import TomlTable
from edge_runtime.harness.faults import delivery, labels, values
from edge_runtime.harness.faults.fault import SPANS, Fault
from edge_runtime.harness.faults.scenario import Scenario

KINDS: dict[str, type[Fault]] = {
    fault.kind: fault
    for fault in (
        *(delivery.Loss, delivery.Outage, delivery.Offline, delivery.Malformed),
        *(delivery.Duplicate, delivery.Delay, delivery.Reorder),
        *(values.Stuck, values.Spike, values.Drift, values.Noise, values.Sentinel),
        *(values.Jump, values.Scale),
        *(labels.LateLabels, labels.SparseLabels, labels.WrongLabels),
    )
}
MAX_FAULTS = 200  # each is one more generator on the stack


def read_scenario(path: Path | str, seed: int = 0) -> Scenario:
    """A TOML file of `[[fault]]` tables. Its own `seed`, if it has one, is the one used."""
    top = TomlTable.read(Path(path))
    top.allow(("seed", "fault"))
    entries = top.values.get("fault")
    if not entries or not isinstance(entries, list) or not all(type(e) is dict for e in entries):
        top.fail("fault", 'start each fault with the line [[fault]], then, say, kind = "loss".')
    if len(entries) > MAX_FAULTS:
        top.fail("fault", f"more than {MAX_FAULTS} faults. One fault can name many sensors.")
    faults = [_fault(TomlTable(e, top.file, f"fault[{n}]")) for n, e in enumerate(entries, 1)]
    own_seed = top.whole("seed", 0, 2**63)
    return Scenario(faults, seed if own_seed is None else own_seed)


def parse_fault(text: str) -> Fault:
    """The flag's form: `outage sensors=co2,light length=10m`."""
    try:
        kind, *words = shlex.split(text)
    except ValueError:
        raise InputError(f'--fault {text!r}: write it like "outage rate=0.3 length=10m".') from None
    settings: dict[str, Any] = {"kind": kind}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"--fault {text!r}: write {word!r} as KEY=VALUE, with no spaces.")
        settings[key] = value.split(",") if key == "sensors" else _flag_value(value)
    return _fault(TomlTable(settings, Path("--fault")))


def describe(fault: Fault) -> str:
    """The fault as `parse_fault` reads it, without the settings that are switched off."""
    words = [fault.kind]
    for setting in fields(fault):
        value = getattr(fault, setting.name)
        if value or (isinstance(value, float) and setting.default):
            words.append(f"{setting.name}={_spell(value)}")
    return " ".join(words)


def _spell(value: object) -> str:
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        size, unit = next(
            (u for u in ((86400, "d"), (3600, "h"), (60, "m")) if seconds % u[0] == 0), (1, "s")
        )
        return f"{seconds / size:.12g}{unit}"
    if isinstance(value, tuple | list):
        return shlex.quote(",".join(value))
    return "true" if value is True else str(value).removesuffix(".0")


def _flag_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {'0' * text.startswith('.')}{text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text


def _fault(table: TomlTable) -> Fault:
    table.require("kind", '"loss"')
    kind = table.text("kind") or ""
    if kind not in KINDS:
        table.fail("kind", f"{kind!r} is not a fault. {suggest(kind, KINDS)}")
    table.allow(["kind", *(setting.name for setting in fields(KINDS[kind]))])
    settings = {key: _setting(table, key) for key in table.values if key != "kind"}
    try:
        return KINDS[kind](**settings)
    except InputError as error:
        table.fail(kind, str(error))


def _setting(table: TomlTable, key: str) -> Any:
    value = table.values[key]
    if key == "sensors":
        return table.texts(key) or table.fail(key, "is empty. Leave it out to mean every sensor.")
    if key in ("together", "absolute"):
        return table.flag(key)
    if key not in ("start", *SPANS):
        if isinstance(value, str) and value.endswith("%"):
            table.fail(key, "write a share as a number from 0 to 1, as in 0.3 for 30%.")
        return float(table.number(key, -1e300, 1e300) or 0)
    if isinstance(value, str):
        return timedelta(seconds=min(table.duration(key, least=0) or 0, 1e12))
    if type(value) is not int:
        table.fail(key, 'must be a whole number of frames, or a duration such as "10m".')
    return table.whole(key, 0, 10**15)
