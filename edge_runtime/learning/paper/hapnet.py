"""HapNet, from "Hedging Is Not All You Need": the readings are their own embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_runtime.learning.paper.encoder import Encoder, zero_missing

# Layer norm maps any one number to 0 and any two to +-1, so fewer sensors are padded with zeros.
LEAST_WIDTH = 8


class HapNet(nn.Module):
    """Classifies unscaled readings [batch, sensors], in which NaN is a missing sensor."""

    def __init__(self, sensors: int, classes: int, blocks: int = 6, dropout: float = 0.15) -> None:
        super().__init__()
        self.padding = max(LEAST_WIDTH - sensors, 0)
        width = sensors + self.padding
        self.position = nn.Parameter(torch.zeros(width))  # one learned scalar for each sensor
        self.encoder = Encoder(width, classes, blocks, dropout)

    def logits(self, readings: Tensor) -> Tensor:
        """Scores [batch, classes] for a cross-entropy loss."""
        values = zero_missing(readings)
        if self.padding:
            values = functional.pad(values, (0, self.padding))
        logits: Tensor = self.encoder(values + self.position)
        return logits

    def forward(self, readings: Tensor, history: Tensor | None = None) -> Tensor:
        """Probabilities [batch, classes]. The paper's model uses the readings alone."""
        return self.logits(readings).softmax(-1)
