"""The edge preset's network: five experts, blended by how well each has done.

A frame is seen in two views: the readings alone, and the readings with their history. Each view
has a linear path and a path through one small self-attention block. The fifth expert is a vote in
which every input speaks alone. An input has a say only through its own columns of `now`, `past`
and `reliability`, which start at zero, so it changes nothing until it has been learned.

Shapes: b frames, n inputs, k classes, h history channels. The batch axis comes last, where torch
is several times quicker at such tiny layers. Every operation here is paid for on every frame.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from edge_runtime.sensing.history import CHANNELS

TOKENS = 4
WIDTH = 8
EMBEDDING = TOKENS * WIDTH
HIDDEN = 64
VIEWS = 2
COLUMNS = ("reading", *CHANNELS, "level")  # `level` is `held` again, scaled for the vote
FRESHNESS = COLUMNS.index("freshness")
NOW_FEATURES = ("reading", "bend")
PAST_FEATURES = (*NOW_FEATURES, *CHANNELS)
VOTE_TERMS = ("one", "above", "value", "square")
EXPERTS = ("linear", "linear with history", "attention", "attention with history", "vote")
NEEDS_HISTORY = (False, True, False, True, True)


class Features(NamedTuple):
    """Zero wherever an input is missing."""

    both: Tensor  # [PAST_FEATURES * n, b], of which the first rows are NOW_FEATURES
    level: Tensor  # [1, n, b] the last reading, scaled
    freshness: Tensor  # [1, n, b] how much that reading still tells, from 1 down to 0


class EdgeNet(nn.Module):
    """Parameters are learned by gradient. Buffers are counted from the labelled frames."""

    centre: Tensor
    scale: Tensor
    bend: Tensor  # the usual distance from the centre; the excess over it lets a linear path curve
    decay: Tensor  # how many times faster than `freshness` an input's last reading goes stale
    threshold: Tensor
    reliability: Tensor
    votes: Tensor
    prior: Tensor  # log odds of the classes
    expert_weights: Tensor
    plain_expert_weights: Tensor  # for frames that come without history

    def __init__(self, inputs: int, classes: int, seed: int = 0) -> None:
        super().__init__()
        self.inputs, self.classes = inputs, classes
        generator = torch.Generator().manual_seed(seed)

        def random(spread: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(VIEWS, *shape, generator=generator))

        self.now = nn.Parameter(torch.zeros(EMBEDDING + classes, len(NOW_FEATURES) * inputs))
        self.past = nn.Parameter(torch.zeros(EMBEDDING + classes, len(PAST_FEATURES) * inputs))
        self.position = random(0.5, EMBEDDING + classes, 1)
        self.position.data[:, EMBEDDING:] = 0
        self.attend = random(1 / WIDTH, 1, 1, WIDTH, WIDTH)
        self.expand = random(EMBEDDING**-0.5, HIDDEN, EMBEDDING)
        self.decide = random(0.05, classes, HIDDEN)
        for name, shape in {
            "centre": (len(COLUMNS), inputs, 1),
            "scale": (len(COLUMNS), inputs, 1),
            "bend": (inputs, 1),
            "threshold": (inputs, 1),
            "reliability": (inputs, 1),
            "votes": (classes, len(VOTE_TERMS) * inputs),
            "prior": (classes, 1),
        }.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("decay", torch.ones(inputs, 1))
        for name in ("expert_weights", "plain_expert_weights"):
            self.register_buffer(name, torch.full((len(EXPERTS), 1, 1), 1 / len(EXPERTS)))

    def forward(self, readings: Tensor, history: Tensor) -> Tensor:
        features = self.features(self.columns(readings, history))
        vote, support = self.vote(features)
        experts = (torch.cat([*self.paths(features), vote]) + self.prior).softmax(1)
        return (
            (experts * torch.where(support > 0, self.expert_weights, self.plain_expert_weights))
            .sum(0)
            .T
        )

    def columns(self, readings: Tensor, history: Tensor) -> Tensor:
        """[COLUMNS, n, b], unscaled."""
        return torch.cat([readings.unsqueeze(2), history, history[..., :1]], 2).permute(2, 1, 0)

    def features(self, columns: Tensor, noise: Tensor | None = None) -> Features:
        scaled = (columns - self.centre) * self.scale
        # The arctangent keeps the order of far values, yet bounds even an infinite one.
        scaled = 2 * (scaled if noise is None else scaled + noise).atan()
        reading, past, level = torch.split(scaled, [1, len(CHANNELS), 1])
        freshness = columns[FRESHNESS : FRESHNESS + 1] ** self.decay
        known = torch.cat([reading, reading.abs() - self.bend, past * freshness, level, freshness])
        known = torch.where(known.isnan(), 0.0, known)
        both, level, freshness = torch.split(known, [len(PAST_FEATURES), 1, 1])
        return Features(both.reshape(len(PAST_FEATURES) * self.inputs, -1), level, freshness)

    def paths(self, features: Features) -> tuple[Tensor, Tensor]:
        """The linear and the attention logits, each [VIEWS, k, b], before the prior."""
        now = features.both[: len(NOW_FEATURES) * self.inputs]
        mixed = torch.cat([self.now @ now, self.past @ features.both])
        mixed = mixed.reshape(VIEWS, EMBEDDING + self.classes, -1) + self.position
        embedding, linear = torch.split(mixed, [EMBEDDING, self.classes], 1)
        askers = embedding.reshape(VIEWS, TOKENS, 1, WIDTH, -1)
        tokens = embedding.reshape(VIEWS, 1, TOKENS, WIDTH, -1)
        attention = (askers * (self.attend @ tokens)).sum(3, keepdim=True).softmax(2)
        embedding = embedding + (attention * tokens).sum(2).reshape(VIEWS, EMBEDDING, -1)
        return linear, self.decide @ (self.expand @ embedding).relu()

    def vote(self, features: Features) -> tuple[Tensor, Tensor]:
        """The inputs' own logits averaged by reliability [1, k, b], and the weight behind them."""
        say = features.freshness * self.reliability
        support = say.sum(1, keepdim=True)
        value = say * features.level
        above = torch.where(features.level > self.threshold, say, 0.0)
        terms = [say, above, value, value * features.level]
        total = self.votes @ torch.cat(terms).reshape(1, len(VOTE_TERMS) * self.inputs, -1)
        return total / (support + 1e-20), support


class EdgeNetPU(EdgeNet):
    """For a list whose gaps were closed: its inputs are the places counted from either end."""

    def __init__(self, length: int, classes: int, seed: int = 0) -> None:
        super().__init__(2 * length, classes, seed)
        self.length = length

    def columns(self, readings: Tensor, history: Tensor) -> Tensor:
        padded = nn.functional.pad(readings, (0, self.length + 1), value=torch.nan)
        forwards = padded[:, : self.length]
        count = (~forwards.isnan()).sum(1, keepdim=True)
        places = count - 1 - torch.arange(self.length)
        backwards = torch.where(places < 0, torch.nan, padded.gather(1, places.clamp(min=0)))
        values = torch.cat([forwards, backwards], 1).T.unsqueeze(0)
        # No place has a past: each value is its own last reading, and perfectly fresh.
        known = {"reading": values, "held": values, "level": values, "freshness": 0 * values + 1}
        unknown = values * torch.nan
        return torch.cat([known.get(name, unknown) for name in COLUMNS])
