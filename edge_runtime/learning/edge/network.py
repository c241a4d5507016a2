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
from edge_runtime.learning.edge.scaling import COLUMNS, FEATURES, NOW_FEATURES, READING, Scaling

TOKENS, WIDTH, HIDDEN = 4, 8, 64  # small, since they are paid for on every frame
EMBEDDING = TOKENS * WIDTH
VIEWS = 2
EXPERTS = ("linear", "linear with history", "attention", "attention with history", "forest")
NEEDS_HISTORY = (False, True, False, True, True)
LEAST_ODDS = 0.02  # that an expert can give a class, so that none has a veto
UNFAMILIAR_DISTANCE = 0.5  # from the nearest group, in `READING_RANGE`s, over all inputs
UNFAMILIAR_TRUST = 0.5  # what is left of the confidence far away: a hint, and never sure


class EdgeNet(nn.Module):
    """Parameters are learned by gradient. Buffers are counted from the frames."""

    prior: Tensor  # log odds of the classes
    even_odds: Tensor  # over the classes that have had a label
    expert_weights: Tensor
    plain_weights: Tensor  # for frames that come without history
    trust: Tensor  # the share of an answer that the labels can vouch for; the rest is even odds
    group_low: Tensor  # [g, n, 1] the range of levels in each group of labelled frames
    group_high: Tensor

    def __init__(self, inputs: int, classes: int, seed: int = 0) -> None:
        super().__init__()
        self.inputs, self.classes = inputs, classes
        generator = torch.Generator().manual_seed(seed)

        def random(spread: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(VIEWS, *shape, generator=generator))

        self.now = nn.Parameter(torch.zeros(EMBEDDING + classes, len(NOW_FEATURES) * inputs))
        self.past = nn.Parameter(torch.zeros(EMBEDDING + classes, len(FEATURES) * inputs))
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

    def forward(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities [b, k], and how unfamiliar each frame is [b, 1], from 0 to 1."""
        columns, say = self.columns(readings, history)
        unfamiliar = self.unfamiliar(columns, say)
        trust = self.trust * (1 - (1 - UNFAMILIAR_TRUST) * unfamiliar)
        blend = self.blend(self.experts(columns, say), self.weights_for(history))
        return (self.even_odds + trust * (blend - self.even_odds)).T, unfamiliar.T

    def columns(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """[COLUMNS, n, b], unscaled, and each input's say [1, n, b]."""
        reading = readings.T.unsqueeze(0)
        held, freshness, rest = torch.split(history.permute(2, 1, 0), [1, 1, len(COLUMNS) - 2])
        is_missing = reading.isnan()  # one that is there needs no history to be fresh
        held = torch.where(is_missing, held, reading)
        say = self.scaling.say(torch.where(is_missing, freshness, 1.0))
        return torch.cat([reading, held, rest]), say

    def experts(self, columns: Tensor, say: Tensor) -> Tensor:
        """Each one's probabilities [EXPERTS, k, b]."""
        logits = [*self.paths(self.scaling(columns, say)), self.forest(columns, say)]
        return (torch.cat(logits) + self.prior).softmax(1)

    def paths(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The linear and the attention logits, each [VIEWS, k, b], before the prior."""
        now = features[: len(NOW_FEATURES) * self.inputs]
        mixed = torch.cat([self.now @ now, self.past @ features])
        mixed = mixed.reshape(VIEWS, EMBEDDING + self.classes, -1) + self.position
        embedding, linear = torch.split(mixed, [EMBEDDING, self.classes], 1)
        askers = embedding.reshape(VIEWS, TOKENS, 1, WIDTH, -1)
        tokens = embedding.reshape(VIEWS, 1, TOKENS, WIDTH, -1)
        attention = (askers * (self.attend @ tokens)).sum(3, keepdim=True).softmax(2)
        embedding = embedding + (attention * tokens).sum(2).reshape(VIEWS, EMBEDDING, -1)
        return linear, self.decide @ (self.expand @ embedding).relu()

    def weights_for(self, history: Tensor) -> Tensor:
        lacks_history = history[..., 0].isnan().float().amin(1) > 0
        return torch.where(lacks_history, self.plain_weights, self.expert_weights)

    def blend(self, experts: Tensor, weights: Tensor) -> Tensor:
        """[k, b]. A product, so that experts who agree are surer than each is alone."""
        odds = experts + (LEAST_ODDS * self.even_odds + TINY)
        return (odds.log() * weights).sum(0).softmax(0)

    def unfamiliar(self, columns: Tensor, say: Tensor) -> Tensor:
        """[1, b]: 0 within the range of a group of labelled frames, and toward 1 far from all."""
        level = self.scaling.level(columns)
        outside = torch.maximum(self.group_low - level, level - self.group_high).relu()
        heard = torch.where((level + say).isnan(), 0.0, say * (self.scaling.scale[READING] > 0))
        squares = torch.where(heard > 0, outside * outside * heard, 0.0).sum(1)
        squared = squares.amin(0, keepdim=True) / (heard.sum(1) + TINY) / UNFAMILIAR_DISTANCE**2
        return 1 - 0.5 ** (squared * squared)


class EdgeNetPU(EdgeNet):
    """For a list whose gaps were closed: its inputs are the places counted from either end."""

    def __init__(self, length: int, classes: int, seed: int = 0) -> None:
        super().__init__(2 * length, classes, seed)
        self.length = length

    def weights_for(self, history: Tensor) -> Tensor:
        return self.expert_weights

    def columns(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        padded = nn.functional.pad(readings, (0, self.length + 1), value=torch.nan)
        forwards = padded[:, : self.length]
        count = (~forwards.isnan()).sum(1, keepdim=True)
        places = count - 1 - torch.arange(self.length)
        backwards = torch.where(places < 0, torch.nan, padded.gather(1, places.clamp(min=0)))
        values = torch.cat([forwards, backwards], 1).T.unsqueeze(0)
        # No place has a past: each value is its own last reading, and perfectly fresh.
        unknown = (values * torch.nan).expand(len(COLUMNS) - 2, -1, -1)
        return torch.cat([values, values, unknown]), torch.where(values.isnan(), 0.0, 1.0)
