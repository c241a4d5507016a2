"""The edge preset's network, up to its task's head.

A frame is seen in two views: the readings alone, and the readings with their history. Each view
has a linear path and a path through one small self-attention block. A forest sees the second.
An input has a say only through its own columns of `now` and `past`, which start at zero, and
through the trees that ask about it. So it changes nothing until it has been learned.

Shapes: b frames, n inputs, k outputs, g groups. The batch axis comes last, where torch is several
times quicker at such tiny layers. Every operation here is paid for on every frame.
"""

import torch
from torch import Tensor, nn

from edge_runtime.learning.edge.forest import Forest
from edge_runtime.learning.edge.frame_summary import GROUPS
from edge_runtime.learning.edge.scaling import (
    COLUMNS,
    NOW_COLUMNS,
    READING,
    TREND,
    Columns,
    Scaling,
)

TOKENS, WIDTH, HIDDEN = 4, 8, 64  # small, since they are paid for on every frame
EMBEDDING = TOKENS * WIDTH
VIEWS = 2


class EdgeBody(nn.Module):
    """Parameters are learned by gradient. Buffers are counted from the frames."""

    group_low: Tensor  # [g, n, 1] the range of readings in each group of labelled frames
    group_high: Tensor
    distance_scale: Tensor  # [n, 1] what a unit outside such a range counts for

    def __init__(self, inputs: int, outputs: int, leaf_classes: int, seed: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs
        generator = torch.Generator().manual_seed(seed)

        def random(spread: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(VIEWS, *shape, generator=generator))

        self.now = nn.Parameter(torch.zeros(EMBEDDING + outputs, len(NOW_COLUMNS) * inputs))
        self.past = nn.Parameter(torch.zeros(EMBEDDING + outputs, len(COLUMNS) * inputs))
        self.position = random(TOKENS**-0.5, EMBEDDING + outputs, 1)
        self.position.data[:, EMBEDDING:] = 0
        self.attend = random(1 / WIDTH, 1, 1, WIDTH, WIDTH)
        self.expand = random(EMBEDDING**-0.5, HIDDEN, EMBEDDING)
        self.decide = random(1 / HIDDEN, outputs, HIDDEN)
        self.scaling, self.forest = Scaling(inputs), Forest(leaf_classes)
        for name in ("group_low", "group_high"):
            self.register_buffer(name, torch.zeros(GROUPS, inputs, 1))
        self.register_buffer("distance_scale", torch.zeros(inputs, 1))

    def columns(self, readings: Tensor, history: Tensor) -> Columns:
        frames = torch.cat([readings.unsqueeze(2), history], 2).permute(2, 1, 0)
        reading, held, freshness, rest = torch.split(frames, [1, 1, 1, len(COLUMNS) - TREND])
        values = torch.cat([reading, reading, held, rest])
        # A reading that is there needs no history to be fresh.
        return self.scaling.columns(values, torch.where(reading.isnan(), freshness, 1.0))

    def paths(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The linear and the attention logits, each [VIEWS, k, b], before the prior."""
        now = features[: len(NOW_COLUMNS) * self.inputs]
        mixed = torch.cat([self.now @ now, self.past @ features])
        mixed = mixed.reshape(VIEWS, EMBEDDING + self.outputs, -1) + self.position
        embedding, linear = torch.split(mixed, [EMBEDDING, self.outputs], 1)
        askers = embedding.reshape(VIEWS, TOKENS, 1, WIDTH, -1)
        tokens = embedding.reshape(VIEWS, 1, TOKENS, WIDTH, -1)
        attention = (askers * (self.attend @ tokens)).sum(3, keepdim=True).softmax(2)
        embedding = embedding + (attention * tokens).sum(2).reshape(VIEWS, EMBEDDING, -1)
        return linear, self.decide @ (self.expand @ embedding).relu()

    def unfamiliar(self, columns: Columns) -> Tensor:
        """[b]: 0 within the range of a group of labelled frames, and toward 1 far from all."""
        readings, says = (each[READING] for each in columns)
        outside = torch.maximum(self.group_low - readings, readings - self.group_high).relu()
        outside = outside * (says * self.distance_scale)
        return (outside * outside).sum(1).amin(0).tanh()
