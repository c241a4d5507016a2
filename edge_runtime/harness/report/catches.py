"""Which wrong readings the sensor model caught, how soon, and what they still cost."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from edge_runtime.harness.faults import Scenario
from edge_runtime.harness.faults.steps import Step
from edge_runtime.harness.faults.virtual import Receiver
from edge_runtime.harness.report.strikes import describe_scenario

WRONG_VALUES = ("stuck", "spike", "drift", "noise", "sentinel", "jump", "scale")


@dataclass
class _Fault:
    """One kind on one sensor."""

    spells: int = 0
    rows: int = 0
    named_rows: int = 0
    more_errors: int = 0
    delays: list[int] = field(default_factory=list)


class Catches:
    def __init__(self) -> None:
        self.named_without_cause = 0  # rows with a suspect, while no sensor read wrongly
        self._faults: dict[tuple[str, str], _Fault] = {}
        self._spells: dict[str, tuple[str, int | None]] = {}  # its kind, and its start until caught

    def add(self, step: Step, suspects: dict[str, str], more_errors: int = 0) -> None:
        """`more_errors` is this row's, less the same row's without faults."""
        before, self._spells = self._spells, {}
        speaking = {message.sensor for message in step.messages}
        for sensor in {*before, *step.faults}:
            kind = step.faults.get(sensor)
            if kind not in WRONG_VALUES:
                if sensor in before and (kind or sensor not in speaking):  # an outage ends no spell
                    self._spells[sensor] = before[sensor]
                continue
            assert kind
            fault = self._faults.setdefault((sensor, kind), _Fault())
            is_new = sensor not in before or before[sensor][0] != kind
            start = step.frame if is_new else before[sensor][1]
            if start is not None and sensor in suspects:
                fault.delays.append(step.frame - start)
                start = None
            self._spells[sensor] = kind, start
            fault.spells += is_new
            fault.rows += 1
            fault.named_rows += sensor in suspects
            fault.more_errors += more_errors
        self.named_without_cause += bool(suspects) and not self._spells

    def summary(self) -> dict[str, Any]:
        faults = [
            {
                "sensor": sensor,
                "kind": kind,
                "spells": fault.spells,
                "caught": len(fault.delays),
                "median_delay": median(fault.delays) if fault.delays else None,
                "rows": fault.rows,
                "named_share": fault.named_rows / fault.rows,
                "more_errors": fault.more_errors,
            }
            for (sensor, kind), fault in sorted(self._faults.items())
        ]
        faults.sort(key=lambda each: -each["rows"])  # type: ignore[operator]
        return {"wrong_readings": faults, "named_without_cause": self.named_without_cause}


def describe_run(scenario: Scenario, receiver: Receiver) -> dict[str, Any]:
    return {
        "scenario": describe_scenario(scenario),
        "rejected_payloads": sum(each.rejected for each in receiver.builder.sensors),
    }
