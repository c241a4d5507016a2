"""Faults in the measurement: the message arrives, and its value is wrong."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edge_runtime.harness.faults.fault import Context, Effect, SensorFault
from edge_runtime.harness.faults.steps import Length, Message, Step, amount


@dataclass(frozen=True, kw_only=True)
class Stuck(SensorFault):
    """The sensor repeats its last healthy value."""

    kind = "stuck"

    def effect(self, context: Context) -> Effect:
        healthy: dict[str, Message] = {}

        def stick(step: Step, struck: set[str]) -> None:
            healthy.update((m.sensor, m) for m in step.messages if m.sensor not in struck)
            self.replace(step, struck, lambda m: [healthy.setdefault(m.sensor, m)])

        return stick


@dataclass(frozen=True, kw_only=True)
class Sentinel(SensorFault):
    """The sensor sends its error code as if it were a reading."""

    kind = "sentinel"
    rate: float = 0.02
    value: float = -127.0

    def effect(self, context: Context) -> Effect:
        def report_error(message: Message) -> list[Message]:
            return [Message(message.sensor, float(self.value))]

        return lambda step, struck: self.replace(step, struck, report_error)


class Spread:
    """A running standard deviation (Welford's method)."""

    def __init__(self) -> None:
        self._count, self._mean, self._squares = 0, 0.0, 0.0

    def add(self, value: float) -> None:
        self._count += 1
        change = value - self._mean
        self._mean += change / self._count
        self._squares += change * (value - self._mean)

    def deviation(self) -> float:
        # A sensor that has never moved must still be able to fail.
        return math.sqrt(self._squares / self._count) or abs(self._mean) / 100 or 1.0


@dataclass(frozen=True, kw_only=True)
class Offset(SensorFault):
    """Adds an error to numbers, and to each item of a list. Categories are left alone."""

    size: float = 1.0  # in standard deviations of the sensor's readings so far
    absolute: bool = False  # `size` is in the sensor's own unit instead

    def error(self, random: np.random.Generator, onset: Step, step: Step) -> float:
        """The error in units of `size`, for a sensor that has been struck since `onset`."""
        raise NotImplementedError

    def effect(self, context: Context) -> Effect:
        spreads: defaultdict[str, Spread] = defaultdict(Spread)
        onsets: dict[str, Step] = {}

        def distort(step: Step, struck: set[str]) -> None:
            nonlocal onsets
            onsets = {name: onsets.get(name, step) for name in struck}
            for place, (name, value, _) in enumerate(step.messages):
                if value is None or isinstance(value, str):
                    continue
                numbers = value if isinstance(value, tuple) else (value,)
                for number in numbers:
                    spreads[name].add(number)
                if name in struck and numbers:
                    unit = self.size * (1.0 if self.absolute else spreads[name].deviation())
                    wrong = tuple(
                        number + unit * self.error(context.random, onsets[name], step)
                        for number in numbers
                    )
                    step.messages[place] = Message(name, wrong if value is numbers else wrong[0])
                    step.faults[name] = self.kind

        return distort


@dataclass(frozen=True, kw_only=True)
class Spike(Offset):
    """A reading is `size` too high or too low."""

    kind = "spike"
    rate: float = 0.02
    size: float = 10.0

    def error(self, random: np.random.Generator, onset: Step, step: Step) -> float:
        return 1.0 if random.random() < 0.5 else -1.0


@dataclass(frozen=True, kw_only=True)
class Noise(Offset):
    """Readings get Gaussian noise, whose standard deviation is `size`."""

    kind = "noise"
    size: float = 0.5

    def error(self, random: np.random.Generator, onset: Step, step: Step) -> float:
        return random.standard_normal()


@dataclass(frozen=True, kw_only=True)
class Drift(Offset):
    """The error grows by `size` in every `over`, and is gone when the fault ends."""

    kind = "drift"
    over: Length = 1000

    def error(self, random: np.random.Generator, onset: Step, step: Step) -> float:
        return (step.clock(self.over) - onset.clock(self.over)) / amount(self.over)


@dataclass(frozen=True, kw_only=True)
class Jump(Offset):
    """Readings are `size` too high, or too low if that is negative."""

    kind = "jump"
    size: float = 3.0

    def error(self, random: np.random.Generator, onset: Step, step: Step) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class Scale(SensorFault):
    """Numbers are `size` times too large, as after a change of unit."""

    kind = "scale"
    size: float = 1000.0

    def effect(self, context: Context) -> Effect:
        def rescale(message: Message) -> list[Message]:
            value = message.value
            return [
                message._replace(value=value * self.size) if isinstance(value, float) else message
            ]

        return lambda step, struck: self.replace(step, struck, rescale)
