"""Faults on the way: messages that are lost, damaged, repeated or late."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from edge_runtime.harness.faults.fault import Context, Effect, SensorFault
from edge_runtime.harness.faults.steps import Length, Message, Step, Waiting

DAMAGED_PAYLOADS = (
    b'{"value": 21.',
    b"\xff\xfe\x80\x01",
    b"ERR: read timeout",
    b"008N2",
    b"1e999",
    b"21.5.3",
    b"<html>502 Bad Gateway</html>",
)


@dataclass(frozen=True, kw_only=True)
class Loss(SensorFault):
    """Messages vanish at random."""

    kind = "loss"
    rate: float = 0.3

    def effect(self, context: Context) -> Effect:
        return lambda step, struck: self.replace(step, struck, lambda message: ())


@dataclass(frozen=True, kw_only=True)
class Outage(Loss):
    """Sensors fall silent in bursts."""

    kind = "outage"
    length: Length | None = 50


@dataclass(frozen=True, kw_only=True)
class Offline(Loss):
    """Silent from `start` to `end`: a sensor that appears late, retires, or leaves and returns."""

    kind = "offline"
    rate: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Malformed(SensorFault):
    """The payload is cut short, binary, or an error text."""

    kind = "malformed"
    rate: float = 0.02

    def effect(self, context: Context) -> Effect:
        def damage(message: Message) -> list[Message]:
            choice = context.random.integers(len(DAMAGED_PAYLOADS))
            return [Message(message.sensor, None, DAMAGED_PAYLOADS[choice])]

        return lambda step, struck: self.replace(step, struck, damage)


@dataclass(frozen=True, kw_only=True)
class Duplicate(SensorFault):
    """A message arrives twice."""

    kind = "duplicate"
    rate: float = 0.1

    def effect(self, context: Context) -> Effect:
        return lambda step, struck: self.replace(step, struck, lambda message: (message, message))


@dataclass(frozen=True, kw_only=True)
class Delay(SensorFault):
    """Messages arrive `by` late. Those still on their way at the end never arrive."""

    kind = "delay"
    by: Length = 5

    def wait(self, random: np.random.Generator) -> Length:
        return self.by

    def effect(self, context: Context) -> Effect:
        on_the_way: Waiting[Message] = Waiting()

        def delay(step: Step, struck: set[str]) -> None:
            def hold(message: Message) -> list[Message]:
                on_the_way.put(message, step, self.wait(context.random))
                return []

            self.replace(step, struck, hold)
            for message in on_the_way.due(step):
                step.messages.append(message)
                step.faults[message.sensor] = self.kind

        return delay


@dataclass(frozen=True, kw_only=True)
class Reorder(Delay):
    """Messages are held for a random time of up to `by`, so that newer ones overtake them."""

    kind = "reorder"
    rate: float = 0.2

    def wait(self, random: np.random.Generator) -> Length:
        if isinstance(self.by, timedelta):
            return self.by * random.random()
        return int(random.integers(self.by)) + 1
