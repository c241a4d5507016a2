"""The edge network's head for classes: five experts, blended by how well each has done.

Shapes: b frames, k classes.
"""

import torch
from torch import Tensor, nn

from edge_runtime.learning.edge.forest import TINY
from edge_runtime.learning.edge.network import EdgeBody
from edge_runtime.learning.edge.scaling import COLUMNS, TREND, Columns

EXPERTS = ("linear", "linear with history", "attention", "attention with history", "forest")
NEEDS_HISTORY = (False, True, False, True, True)
LEAST_ODDS = 0.02  # that an expert can give a class, so that none has a veto
UNFAMILIAR_TRUST = 0.5  # what is left of the confidence far away: a hint, and never sure


class EdgeNet(EdgeBody):
    prior: Tensor  # log odds of the classes
    even_odds: Tensor  # over the classes that have had a label
    expert_weights: Tensor
    plain_weights: Tensor  # for frames that come without history
    trust: Tensor  # the share of an answer that the labels can vouch for; the rest is even odds

    def __init__(self, inputs: int, classes: int, seed: int = 0) -> None:
        super().__init__(inputs, classes, classes, seed)
        self.register_buffer("prior", torch.zeros(classes, 1))
        self.register_buffer("even_odds", torch.full((classes, 1), 1 / classes))
        for name in ("expert_weights", "plain_weights"):
            self.register_buffer(name, torch.full((len(EXPERTS), 1, 1), 1 / len(EXPERTS)))
        self.register_buffer("trust", torch.zeros(1, 1))

    def forward(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities [b, k], and how unfamiliar each frame is [b, 1], from 0 to 1."""
        columns = self.columns(readings, history)
        unfamiliar = self.unfamiliar(columns)
        trust = self.trust * (1 - (1 - UNFAMILIAR_TRUST) * unfamiliar)
        blend = self.blend(self.experts(columns), self.weights_for(columns))
        return (self.even_odds + trust * (blend - self.even_odds)).T, unfamiliar.reshape(-1, 1)

    def experts(self, columns: Columns) -> Tensor:
        """Each one's probabilities [EXPERTS, k, b]."""
        logits = [*self.paths(self.scaling(columns)), self.forest(columns)]
        return (torch.cat(logits) + self.prior).softmax(1)

    def weights_for(self, columns: Columns) -> Tensor:
        has_history = columns.says[TREND].amax(0) > 0
        return torch.where(has_history, self.expert_weights, self.plain_weights)

    def blend(self, experts: Tensor, weights: Tensor) -> Tensor:
        """[k, b]. A product, so that experts who agree are surer than each is alone."""
        odds = experts + (LEAST_ODDS * self.even_odds + TINY)
        return (odds.log() * weights).sum(0).softmax(0)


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
