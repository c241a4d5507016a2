"""What every preset's trainer can do, and the choice between them."""

from typing import Protocol

from torch import nn

from edge_runtime.config.records import Arrays, Examples
from edge_runtime.config.spec import ModelSpec


class Trainer(Protocol):
    spec: ModelSpec

    @property
    def served(self) -> nn.Module:
        """The module to export: `forward(readings, history)` gives probabilities."""

    def due(self) -> int:
        """How many new labels the next update takes. Depends on the label count alone."""

    def update(self, examples: Examples) -> None:
        """Learn new labels: `due()` of them, or fewer when labels pause."""

    def remember(self, examples: Examples) -> None:
        """Refill the replay memory after a restart, with labels that were learned before."""

    def weights(self) -> Arrays:
        """The current `served.state_dict()`, as arrays."""

    def state(self) -> Arrays:
        """All that `restore` needs, the replay memory aside."""

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        """Resume from a state saved under `spec`, whose sensors and classes may differ."""


def build_trainer(spec: ModelSpec) -> Trainer:
    if spec.preset == "paper":
        from edge_runtime.learning.paper.trainer import PaperTrainer

        return PaperTrainer(spec)
    from edge_runtime.learning.edge.trainer import EdgeTrainer

    return EdgeTrainer(spec)
