"""Which of a scenario's faults really struck. One that never did was not survived."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from edge_runtime.harness.faults import Scenario
from edge_runtime.harness.faults.fault import Context, Fault
from edge_runtime.harness.faults.reader import describe
from edge_runtime.harness.faults.steps import Length, Step, amount


@dataclass(frozen=True, kw_only=True)
class _Observed(Fault):
    """Does what `fault` does, and adds `place` to `struck` once that has changed a step."""

    fault: Fault
    place: int
    struck: set[int]

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.fault.kind

    def apply(self, steps: Iterable[Step], context: Context) -> Iterator[Step]:
        before: object = None

        def remember(step: Step) -> Step:
            nonlocal before
            before = None if self.place in self.struck else _content(step)
            return step

        def compare(step: Step) -> Step:
            if before and before != _content(step):
                self.struck.add(self.place)
            return step

        return map(compare, self.fault.apply(map(remember, steps), context))


@dataclass(frozen=True)
class ObservedScenario(Scenario):
    label_delay: Length = 0
    struck: set[int] = field(default_factory=set)  # places in `faults`

    def apply(
        self, steps: Iterable[Step], sensors: Sequence[str], classes: Sequence[str] = ()
    ) -> Iterator[Step]:
        faults = [
            _Observed(fault=fault, place=at, struck=self.struck)
            for at, fault in enumerate(self.faults)
        ]
        return Scenario(faults, self.seed).apply(steps, sensors, classes)


def describe_scenario(scenario: Scenario) -> dict[str, Any]:
    """After its run."""
    faults = list(map(describe, scenario.faults))
    described = {"seed": scenario.seed, "faults": faults, "never_struck": [], "label_delay": 0}
    if isinstance(scenario, ObservedScenario):
        idle = [fault for at, fault in enumerate(faults) if at not in scenario.struck]
        described |= {"never_struck": idle, "label_delay": amount(scenario.label_delay)}
    return described


def _content(step: Step) -> object:
    return list(step.messages), step.label, step.label_wait
