"""The edge preset's network: five experts, blended by how well each has done.

A frame is seen in two views: the readings alone, and the readings with their history. Each view
has a linear path and a path through one small self-attention block. The fifth expert is a forest.
An input has a say only through its own columns of `now` and `past`, which start at zero, and
through the trees that ask about it. So it changes nothing until it has been learned.

Shapes: b frames, n inputs, k classes, g groups. The batch axis comes last, where torch is several
times quicker at such tiny layers. Every operation here is paid for on every frame.
"""

import torch
from torch import Tensor, nn

from edge_runtime.learning.edge.forest import TINY, Forest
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
EXPERTS = ("linear", "linear with history", "attention", "attention with history", "forest")
NEEDS_HISTORY = (False, True, False, True, True)
LEAST_ODDS = 0.02  # that an expert can give a class, so that none has a veto
UNFAMILIAR_TRUST = 0.5  # what is left of the confidence far away: a hint, and never sure


class EdgeNet(nn.Module):
    """Parameters are learned by gradient. Buffers are counted from the frames."""

    prior: Tensor  # log odds of the classes
    even_odds: Tensor  # over the classes that have had a label
    expert_weights: Tensor
    plain_weights: Tensor  # for frames that come without history
    trust: Tensor  # the share of an answer that the labels can vouch for; the rest is even odds
    group_low: Tensor  # [g, n, 1] the range of readings in each group of labelled frames
    group_high: Tensor
    distance_scale: Tensor  # [n, 1] what a unit outside such a range counts for

    def __init__(self, inputs: int, classes: int, seed: int = 0) -> None:
        super().__init__()
        self.inputs, self.classes = inputs, classes
        generator = torch.Generator().manual_seed(seed)

        def random(spread: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(VIEWS, *shape, generator=generator))

        self.now = nn.Parameter(torch.zeros(EMBEDDING + classes, len(NOW_COLUMNS) * inputs))
        self.past = nn.Parameter(torch.zeros(EMBEDDING + classes, len(COLUMNS) * inputs))
        self.position = random(TOKENS**-0.5, EMBEDDING + classes, 1)
        self.position.data[:, EMBEDDING:] = 0
        self.attend = random(1 / WIDTH, 1, 1, WIDTH, WIDTH)
        self.expand = random(EMBEDDING**-0.5, HIDDEN, EMBEDDING)
        self.decide = random(1 / HIDDEN, classes, HIDDEN)
        self.scaling, self.forest = Scaling(inputs), Forest(classes)
        self.register_buffer("prior", torch.zeros(classes, 1))
        self.register_buffer("even_odds", torch.full((classes, 1), 1 / classes))
        for name in ("expert_weights", "plain_weights"):
            self.register_buffer(name, torch.full((len(EXPERTS), 1, 1), 1 / len(EXPERTS)))
        self.register_buffer("trust", torch.zeros(1, 1))
        for name in ("group_low", "group_high"):
            self.register_buffer(name, torch.zeros(GROUPS, inputs, 1))
        self.register_buffer("distance_scale", torch.zeros(inputs, 1))

    def forward(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities [b, k], and how unfamiliar each frame is [b, 1], from 0 to 1."""
        columns = self.columns(readings, history)
        unfamiliar = self.unfamiliar(columns)
        trust = self.trust * (1 - (1 - UNFAMILIAR_TRUST) * unfamiliar)
        blend = self.blend(self.experts(columns), self.weights_for(columns))
        return (self.even_odds + trust * (blend - self.even_odds)).T, unfamiliar.reshape(-1, 1)

    def columns(self, readings: Tensor, history: Tensor) -> Columns:
        frames = torch.cat([readings.unsqueeze(2), history], 2).permute(2, 1, 0)
        reading, held, freshness, rest = torch.split(frames, [1, 1, 1, len(COLUMNS) - TREND])
        values = torch.cat([reading, reading, held, rest])
        # A reading that is there needs no history to be fresh.
        return self.scaling.columns(values, torch.where(reading.isnan(), freshness, 1.0))

    def experts(self, columns: Columns) -> Tensor:
        """Each one's probabilities [EXPERTS, k, b]."""
        logits = [*self.paths(self.scaling(columns)), self.forest(columns)]
        return (torch.cat(logits) + self.prior).softmax(1)

    def paths(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The linear and the attention logits, each [VIEWS, k, b], before the prior."""
        now = features[: len(NOW_COLUMNS) * self.inputs]
        mixed = torch.cat([self.now @ now, self.past @ features])
        mixed = mixed.reshape(VIEWS, EMBEDDING + self.classes, -1) + self.position
        embedding, linear = torch.split(mixed, [EMBEDDING, self.classes], 1)
        askers = embedding.reshape(VIEWS, TOKENS, 1, WIDTH, -1)
        tokens = embedding.reshape(VIEWS, 1, TOKENS, WIDTH, -1)
        attention = (askers * (self.attend @ tokens)).sum(3, keepdim=True).softmax(2)
        embedding = embedding + (attention * tokens).sum(2).reshape(VIEWS, EMBEDDING, -1)
        return linear, self.decide @ (self.expand @ embedding).relu()

    def weights_for(self, columns: Columns) -> Tensor:
        has_history = columns.says[TREND].amax(0) > 0
        return torch.where(has_history, self.expert_weights, self.plain_weights)

    def blend(self, experts: Tensor, weights: Tensor) -> Tensor:
        """[k, b]. A product, so that experts who agree are surer than each is alone."""
        odds = experts + (LEAST_ODDS * self.even_odds + TINY)
        return (odds.log() * weights).sum(0).softmax(0)

    def unfamiliar(self, columns: Columns) -> Tensor:
        """[b]: 0 within the range of a group of labelled frames, and toward 1 far from all."""
        readings, says = (each[READING] for each in columns)
        outside = torch.maximum(self.group_low - readings, readings - self.group_high).relu()
        outside = outside * (says * self.distance_scale)
        return (outside * outside).sum(1).amin(0).tanh()


class EdgeNetPU(EdgeNet):
    """For a list whose gaps were closed: its inputs are the places counted from either end."""

    def __init__(self, length: int, classes: int, seed: int = 0) -> None:
        super().__init__(2 * length, classes, seed)
        self.length = length

    def weights_for(self, columns: Columns) -> Tensor:
        return self.expert_weights

    def columns(self, readings: Tensor, history: Tensor) -> Columns:
        padded = nn.functional.pad(readings, (0, self.length + 1), value=torch.nan)
        forwards = padded[:, : self.length]
        count = (~forwards.isnan()).sum(1, keepdim=True)
        places = count - 1 - torch.arange(self.length)
        backwards = torch.where(places < 0, torch.nan, padded.gather(1, places.clamp(min=0)))
        values = torch.cat([forwards, backwards], 1).T.unsqueeze(0)
        # No place has a past: each value is its own last reading, and perfectly fresh.
        unknown = (values * torch.nan).expand(len(COLUMNS) - TREND, -1, -1)
        return self.scaling.columns(torch.cat([values] * TREND + [unknown]), 0 * values + 1)
