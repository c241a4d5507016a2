"""HapNetPU: HapNet for a list of values that does not say which sensors they came from."""

import torch
from torch import Tensor, nn

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.learning.paper.encoder import Encoder, zero_missing

CONTEXT = 32  # the paper gives no width for the recurrent context
CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}


class HapNetPU(nn.Module):
    """Classifies lists [batch, length] of any length. Trailing NaN pads the shorter rows."""

    def __init__(
        self, classes: int, blocks: int = 6, dropout: float = 0.15, recurrent: str = "lstm"
    ) -> None:
        super().__init__()
        if recurrent not in CELLS:
            raise InputError(f"recurrent = {recurrent!r} is unknown. {suggest(recurrent, CELLS)}")
        self.feedback = CELLS[recurrent](1, CONTEXT, batch_first=True)
        self.position = nn.Parameter(torch.zeros(CONTEXT))  # of the context's entries, not sensors
        self.encoder = Encoder(CONTEXT, classes, blocks, dropout)

    def logits(self, readings: Tensor) -> Tensor:
        """Scores [batch, classes] for a cross-entropy loss."""
        # A leading zero gives even the empty list one step, and so a context.
        steps = torch.cat([readings.new_zeros(readings.shape[0], 1), readings], dim=1)
        contexts, _ = self.feedback(zero_missing(steps).unsqueeze(-1))  # [b, 1 + length, CONTEXT]
        last = (~steps.isnan()).sum(dim=1) - 1
        context = contexts.gather(1, last.view(-1, 1, 1).expand(-1, 1, CONTEXT)).flatten(1)
        logits: Tensor = self.encoder(context + self.position)
        return logits

    def forward(self, readings: Tensor, history: Tensor | None = None) -> Tensor:
        """Probabilities [batch, classes]. The paper's model uses the list alone."""
        return self.logits(readings).softmax(-1)
