"""Stored files know each input and class by a key: the first name that it had.

So a rename changes one small file, and frames, labels and versions all follow. Everything outside
`store` sees only today's names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Translation:
    """From keys to names, or back. What is not listed stays as it is."""

    inputs: Mapping[str, str]
    classes: Mapping[str, str]

    def target(self, target: T) -> T | str:
        return self.classes.get(target, target) if isinstance(target, str) else target

    def layout(self, layout: FrameLayout) -> FrameLayout:
        return FrameLayout(_each(self.inputs, layout.sensors), _each(self.classes, layout.classes))

    def spec(self, spec: ModelSpec) -> ModelSpec:
        sensors, classes = self.layout(FrameLayout.of(spec))
        return replace(spec, sensors=sensors, classes=classes, base=_each(self.inputs, spec.base))


@dataclass(frozen=True)
class Names:
    inputs: dict[str, str] = field(default_factory=dict)  # key: name. Two keys may share a name
    classes: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # an input's name: where it is read

    @cached_property
    def from_keys(self) -> Translation:
        return Translation(self.inputs, self.classes)

    @cached_property
    def to_keys(self) -> Translation:
        inputs, classes = (
            {name: key for key, name in reversed(names.items())}
            for names in (self.inputs, self.classes)
        )
        return Translation(inputs, classes)

    def class_keys(self, name: str) -> list[str]:
        return [key for key, known in self.classes.items() if known == name] or [name]

    def to_dict(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "classes": self.classes, "sources": self.sources}

    def following(self, config: ModelConfig) -> "Names":
        """These names after an edit of the config."""
        sources = {
            name: source
            for sensor in config.sensors
            for name, source in zip(sensor.inputs, sensor.sources, strict=True)
        }
        moves = _by_source(self.sources, sources)
        inputs = _move(
            self.inputs, moves | _asked(config, config.spec.sensors), config.spec.sensors
        )
        classes = _move(self.classes, _asked(config, config.spec.classes), config.spec.classes)
        gone = {name: source for name, source in self.sources.items() if name in inputs.values()}
        return Names(inputs, classes, gone | sources)


def _each(mapping: Mapping[str, str], names: Sequence[str]) -> tuple[str, ...]:
    return tuple(mapping.get(name, name) for name in names)


def _asked(config: ModelConfig, wanted: Sequence[str]) -> dict[str, str]:
    return {old: new for old, new in config.renamed.items() if new in wanted and old not in wanted}


def _by_source(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """The inputs that are read from the same place under another name."""
    left: dict[str, list[str]] = {}
    for name, source in before.items():
        if now.get(name) != source:
            left.setdefault(source, []).append(name)
    arrived = [name for name, source in now.items() if before.get(name) != source]
    moves = {left[now[name]].pop(0): name for name in arrived if left.get(now[name])}
    displaced = {name: f"{name} (before)" for name in moves.values() if name in before}
    return displaced | moves


def _move(names: Mapping[str, str], moves: dict[str, str], wanted: Sequence[str]) -> dict[str, str]:
    # A former name that is not listed is its own key: format 1 kept no list.
    listed = {*names, *names.values()}
    known = {**names, **{old: old for old in moves if old not in listed}}
    moved = {key: moves.get(name, name) for key, name in known.items()}
    present = set(moved.values())
    for name in wanted:
        key = name
        while name not in present and key in moved:
            key += "'"
        if name not in present:
            moved[key] = name
    return moved
