"""The paper's training: one Adam step for each label, on randomly masked copies of its frame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from edge_runtime.config.records import Arrays, Examples, Floats
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.adam import Adam
from edge_runtime.learning.frame_sample import SampleFrames
from edge_runtime.learning.paper.hapnet import LEAST_WIDTH, HapNet
from edge_runtime.learning.paper.hapnet_pu import HapNetPU

HIDE_RATE = 0.15  # the paper says only "randomly masked"; this is its dropout rate

# What a layer's (output, input) axes run over, for the layers where that is not (token, token).
LAYER_AXES = {
    "expand": (None, "token"),
    "contract": ("token", None),
    "summarise": (None, "token"),
    "classify": ("class", None),
    "feedback": (None, None),
}


class PaperTrainer:
    """The `Trainer` of the paper preset. It has no replay memory."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        with _seeded(spec.seed):
            self._model = _build(spec).eval()
        # Over one token, queries and keys get no gradient, so Adam would never move them.
        self._trained = {
            name: parameter
            for name, parameter in self._model.named_parameters()
            if _layer(name) not in ("query", "key")
        }
        self._dropping = [part for part in self._model.modules() if hasattr(part, "dropout")]
        self._optimiser = Adam(self._trained.values(), spec.learning_rate)
        # Views of the model's own memory, which follow every step.
        self.live_weights = {
            name: array.numpy() for name, array in self._model.state_dict().items()
        }
        self._auxiliary = spec.adapter.hideable(np.isin(spec.sensors, spec.base, invert=True))

    @property
    def served(self) -> nn.Module:
        return self._model

    def due(self) -> int:
        return 1

    def update(self, examples: Examples, recent: SampleFrames) -> None:
        for readings, target, weight in zip(
            examples.inputs.readings, examples.targets, examples.weights, strict=True
        ):
            self.learn(readings, int(target), float(weight))

    def learn(self, readings: Floats, target: int, weight: float = 1.0) -> None:
        # Seeded by the step, so that a restart changes nothing about the rest of the run.
        random = np.random.default_rng([self.spec.seed % 2**32, self._optimiser.steps])
        copies = torch.from_numpy(self.masked_copies(readings, random))
        with _seeded(int(random.integers(2**32))), self._training():
            logits = self._model.logits(copies)
        loss = functional.cross_entropy(logits, torch.full((len(copies),), target))
        self._optimiser.minimise(weight * loss)

    def masked_copies(self, readings: Floats, random: np.random.Generator) -> Floats:
        """The bootstrap: copies of one frame, each with its own auxiliary values hidden."""
        adapter = self.spec.adapter
        readings = adapter.arrange(readings)
        hidden = (random.random((self.spec.copies, len(readings))) < HIDE_RATE) & self._auxiliary
        return adapter.trim(np.where(hidden, np.float32(np.nan), readings))

    def lost_classes(self) -> list[str]:
        return []

    def remember(self, examples: Examples) -> None:
        """The paper learns each label once, so there is nothing to refill."""

    def make_up_frames(self, known: float) -> None:
        return None

    def weights(self) -> Arrays:
        return {name: array.copy() for name, array in self.live_weights.items()}

    def state(self) -> Arrays:
        arrays = {name: array.copy() for name, array in self._live_state().items()}
        return {**arrays, "steps": np.array(self._optimiser.steps)}

    def shared_state(self) -> Arrays:
        return self.state()

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        """Keep every entry whose sensors and classes are still there. The rest start afresh."""
        if _kind(spec) != _kind(self.spec):
            return
        kept = {"class": _shared(spec.classes, self.spec.classes)}
        if isinstance(self._model, HapNet):
            kept["token"] = _shared(_token_names(spec), _token_names(self.spec))
        for name, array in self._live_state().items():
            if name not in state:  # a block that was added since
                continue
            axes = LAYER_AXES.get(_layer(name), ("token", "token"))
            pairs = [
                kept[axis] if axis in kept else (range(size), range(size))
                for axis, size in zip(axes, array.shape, strict=False)
            ]
            sources, targets = zip(*pairs, strict=True)
            array[np.ix_(*targets)] = state[name][np.ix_(*sources)]
        self._optimiser.steps = int(state["steps"])

    @contextmanager
    def _training(self) -> Iterator[None]:
        """Dropout is on for a step and never otherwise. `train()` would visit every layer."""
        for module in self._dropping:
            module.training = True
        try:
            yield
        finally:
            for module in self._dropping:
                module.training = False

    def _live_state(self) -> Arrays:
        arrays: Arrays = {f"weights/{name}": array for name, array in self.live_weights.items()}
        for moment, flat in (("mean", self._optimiser.mean), ("square", self._optimiser.square)):
            for name, part in zip(self._trained, self._optimiser.split(flat), strict=True):
                arrays[f"{moment}/{name}"] = part.numpy()
        return arrays


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generator, which dropout uses, and hand it back as it was."""
    before = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(before)


def _build(spec: ModelSpec) -> HapNet | HapNetPU:
    if spec.adapter.takes_lists:
        return HapNetPU(len(spec.classes), spec.blocks, spec.dropout, spec.recurrent)
    return HapNet(len(spec.sensors), len(spec.classes), spec.blocks, spec.dropout)


def _layer(name: str) -> str:
    """The layer that an array belongs to: "expand" for "encoder.blocks.0.expand.weight"."""
    return name.split(".")[-2] if "." in name else name


def _kind(spec: ModelSpec) -> tuple[str, str, str | None]:
    return spec.preset, spec.model, spec.recurrent if spec.adapter.takes_lists else None


def _token_names(spec: ModelSpec) -> list[str | int]:
    """What each entry of HapNet's token holds: a sensor, or numbered padding."""
    return [*spec.sensors, *range(LEAST_WIDTH - len(spec.sensors))]


def _shared(
    old: Sequence[str | int], new: Sequence[str | int]
) -> tuple[Sequence[int], Sequence[int]]:
    """Where the names that both lists hold stand in each."""
    before = {name: index for index, name in enumerate(old)}
    after = [index for index, name in enumerate(new) if name in before]
    return [before[new[index]] for index in after], after
