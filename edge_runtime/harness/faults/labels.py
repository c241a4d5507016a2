"""Faults in what the model is taught. What it is scored against stays true."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge_runtime.harness.faults.fault import Context, Fault
from edge_runtime.harness.faults.steps import Length, Step


@dataclass(frozen=True, kw_only=True)
class LabelFault(Fault):
    def change(self, step: Step, context: Context) -> None:
        raise NotImplementedError

    def apply(self, steps: Iterable[Step], context: Context) -> Iterator[Step]:
        for step in steps:
            if step.label is not None and self.is_active(step):
                self.change(step, context)
            yield step


@dataclass(frozen=True, kw_only=True)
class LateLabels(LabelFault):
    """A label arrives `by` after its frame, in place of any other label delay."""

    kind = "late_labels"
    by: Length = 60

    def change(self, step: Step, context: Context) -> None:
        step.label_wait = self.by


@dataclass(frozen=True, kw_only=True)
class SparseLabels(LabelFault):
    """Only the share `keep` of the labels is given."""

    kind = "sparse_labels"
    keep: float = 0.1

    def change(self, step: Step, context: Context) -> None:
        if context.random.random() >= self.keep:
            step.label = None


@dataclass(frozen=True, kw_only=True)
class WrongLabels(LabelFault):
    """The share `rate` of the labels names another class, or is ten times too large."""

    kind = "wrong_labels"
    rate: float = 0.1

    def change(self, step: Step, context: Context) -> None:
        if context.random.random() < self.rate:
            others = [name for name in context.classes if name != step.label]
            if isinstance(step.label, float):
                step.label *= 10
            elif others:
                step.label = others[context.random.integers(len(others))]
