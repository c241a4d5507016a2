"""Seeded faults for sensors and labels. docs/harness.md describes each.

scenario = Scenario([Outage(rate=0.3, length=50), Spike(sensors=("co2",))], seed=1)
damaged = inject(readings, scenario, sensors=["co2", "light"])
"""

from edge_runtime.harness.faults.delivery import (
    Delay,
    Duplicate,
    Loss,
    Malformed,
    Offline,
    Outage,
    Reorder,
)
from edge_runtime.harness.faults.fault import Fault
from edge_runtime.harness.faults.labels import LateLabels, SparseLabels, WrongLabels
from edge_runtime.harness.faults.reader import read_scenario
from edge_runtime.harness.faults.scenario import Scenario
from edge_runtime.harness.faults.steps import Message, Step
from edge_runtime.harness.faults.values import Drift, Jump, Noise, Scale, Sentinel, Spike, Stuck
from edge_runtime.harness.faults.virtual import inject

__all__ = [
    "Delay",
    "Drift",
    "Duplicate",
    "Fault",
    "Jump",
    "LateLabels",
    "Loss",
    "Malformed",
    "Message",
    "Noise",
    "Offline",
    "Outage",
    "Reorder",
    "Scale",
    "Scenario",
    "Sentinel",
    "SparseLabels",
    "Spike",
    "Step",
    "Stuck",
    "WrongLabels",
    "inject",
    "read_scenario",
]
