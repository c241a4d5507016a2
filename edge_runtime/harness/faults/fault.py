"""What all faults share: when they strike, and which sensors. Subclasses say what happens then."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import ClassVar, NamedTuple

import numpy as np

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.harness.faults.steps import Length, Message, Step, amount

SPANS = ("end", "length", "by", "over")  # with `start`, the settings that hold a Length

# Changes a step in place, given the sensors that the fault strikes in it.
Effect = Callable[[Step, set[str]], None]


class Context(NamedTuple):
    sensors: Sequence[str]
    classes: Sequence[str]
    random: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A description only: one fault can be applied to any number of streams."""

    kind: ClassVar[str]
    start: Length = 0
    end: Length | None = None

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.name in ("rate", "keep") and not 0 <= value <= 1:
                raise InputError(f"`{setting.name}` is a share from 0 to 1, as in 0.3 for 30%.")
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"`{setting.name}` must be a finite number.")
            if setting.name in SPANS and value is not None and amount(value) <= 0:
                raise InputError(f"`{setting.name}` must be more than 0.")
        if amount(self.start) < 0:
            raise InputError("`start` must be 0 or more.")
        if type(self.start) is type(self.end) and amount(self.start) >= amount(self.end or 0):
            raise InputError("`end` must come after `start`.")

    def apply(self, steps: Iterable[Step], context: Context) -> Iterator[Step]:
        raise NotImplementedError

    def is_active(self, step: Step) -> bool:
        started = step.clock(self.start) >= amount(self.start)
        return started and (self.end is None or step.clock(self.end) < amount(self.end))


@dataclass(frozen=True, kw_only=True)
class SensorFault(Fault):
    sensors: tuple[str, ...] = ()  # names, or patterns such as "cellar_*"; none means all
    rate: float = 1.0  # the share of the time for which a sensor is struck
    length: Length | None = None  # the mean length of a burst; without it, each frame is drawn anew
    together: bool = False  # the sensors fail and recover as one, as behind one hub

    def effect(self, context: Context) -> Effect:
        raise NotImplementedError

    def apply(self, steps: Iterable[Step], context: Context) -> Iterator[Step]:
        return self._strike(steps, self._targets(context.sensors), context)

    def _targets(self, names: Sequence[str]) -> list[str]:
        patterns = [self.sensors] if isinstance(self.sensors, str) else self.sensors
        chosen: set[str] = set()
        for pattern in patterns:
            found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
            if not found:
                raise InputError(
                    f"the {self.kind} fault names {pattern!r}, which is not a sensor here. "
                    + suggest(pattern, names)
                )
            chosen.update(found)
        return [name for name in names if name in chosen or not patterns]

    def _strike(
        self, steps: Iterable[Step], targets: list[str], context: Context
    ) -> Iterator[Step]:
        effect = self.effect(context)
        names = np.array(targets, object)
        chains = 1 if self.together else len(targets)
        down = np.zeros(chains, bool)
        previous: Step | None = None
        for step in steps:
            struck: set[str] = set()
            if self.is_active(step):
                # A two-state chain that spends `rate` of its time down.
                memory = self._memory(previous, step) if previous else 0.0
                down = context.random.random(chains) < self.rate + (down - self.rate) * memory
                struck = set(names[down.repeat(len(names)) if self.together else down].tolist())
                previous = step
            effect(step, struck)
            yield step

    def _memory(self, previous: Step, step: Step) -> float:
        """How much of a chain's state lasts from one step to the next."""
        if self.length is None or self.rate == 1:
            return 0.0
        settles_in = amount(self.length) * (1 - self.rate)
        if isinstance(self.length, timedelta):
            return math.exp((previous.elapsed - step.elapsed) / settles_in)
        return max(0.0, 1 - 1 / settles_in)

    def replace(
        self, step: Step, struck: set[str], change: Callable[[Message], Iterable[Message]]
    ) -> None:
        """Put what `change` returns in place of each struck sensor's messages."""
        if not struck:
            return
        messages: list[Message] = []
        for message in step.messages:
            if message.sensor in struck:
                messages.extend(change(message))
                step.faults[message.sensor] = self.kind
            else:
                messages.append(message)
        step.messages = messages
