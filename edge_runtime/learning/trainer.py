"""What every preset's trainer can do, and the choice between them."""

from typing import Protocol

from torch import nn

from edge_runtime.config.records import Arrays, Examples
from edge_runtime.config.spec import ModelSpec


class Trainer(Protocol):
    spec: ModelSpec

    @property
    def served(self) -> nn.Module:
        """The module to export: `forward(readings, history)` gives the task's output."""

    def due(self) -> int:
        """How many new labels the next update takes. Depends on the label count alone."""

    def update(self, examples: Examples) -> None:
        """Learn new labels: `due()` of them, or fewer when labels pause."""

    def remember(self, examples: Examples, made_up: float = 0.0) -> None:
        """Refill the replay memory after a restart. `made_up` of their weight is of no label."""

    def make_up_examples(self, known: float) -> Examples | None:
        """After `restore`: frames, labelled by the model itself, to rehearse in place of labels.

        `known` is the weight of the learned labels that are still at hand.
        """

    def weights(self) -> Arrays:
        """The current `served.state_dict()`, as arrays."""

    def state(self) -> Arrays:
        """All that `restore` needs, the replay memory aside."""

    def shared_state(self) -> Arrays:
        """`state`, without what tells when labels were given."""

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        """Resume from a state saved under `spec`, whose sensors and classes may differ."""


def build_trainer(spec: ModelSpec) -> Trainer:
    if spec.preset == "paper":
        from edge_runtime.learning.paper.trainer import PaperTrainer

        return PaperTrainer(spec)
    from edge_runtime.learning.edge.trainer import EdgeTrainer

    return EdgeTrainer(spec)
