"""What every preset's trainer can do, and the choice between them."""

from typing import Protocol

from torch import nn

from edge_runtime.config.records import Arrays, Examples, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.frame_sample import SampleFrames


class Trainer(Protocol):
    spec: ModelSpec

    @property
    def served(self) -> nn.Module:
        """The module to export: `forward(readings, history)` gives the task's output."""

    def due(self) -> int:
        """How many new labels the next update takes. Depends on the label count alone."""

    def update(self, examples: Examples, recent: SampleFrames) -> None:
        """Learn new labels: `due()` of them, or fewer when labels pause."""

    def lost_classes(self) -> list[str]:
        """After an update: those that it cannot answer, as when their labels were corrected."""

    def remember(self, examples: Examples) -> None:
        """Refill the replay memory after a restart."""

    def make_up_frames(self, known: float) -> tuple[Inputs, float] | None:
        """After `restore`: frames to rehearse in place of labels, and what each weighs.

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
    from edge_runtime.learning.edge.class_trainer import ClassTrainer
    from edge_runtime.learning.edge.number_trainer import NumberTrainer

    return NumberTrainer(spec) if spec.task == "estimate" else ClassTrainer(spec)
