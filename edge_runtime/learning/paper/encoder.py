"""The paper's transformer encoder and classifier. Shapes: b rows, t tokens, w width."""

import torch
from torch import Tensor, nn

# The paper gives no widths for its linear layers.
HIDDEN = 64
SUMMARY = 256
LARGEST = 1e12  # layer norm squares its inputs, and float32 ends at 3e38


def zero_missing(readings: Tensor) -> Tensor:
    """The readings times their mask, kept within what the layers can square."""
    return readings.masked_fill(readings.isnan(), 0.0).clamp(-LARGEST, LARGEST)


def drop(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout. On a CPU, uniform numbers take half the time of torch's Bernoulli draws."""
    if not training or rate == 0:
        return values
    return values * torch.rand_like(values).ge_(rate).div_(1 - rate)


class SelfAttention(nn.Module):
    """One head, over tokens [b, t, w] or over a single token [b, w]."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.dropout = dropout

    def forward(self, tokens: Tensor) -> Tensor:
        values = self.value(tokens)
        if tokens.dim() == 3:
            scores = self.query(tokens) @ self.key(tokens).mT / tokens.shape[-1] ** 0.5
            values = drop(scores.softmax(-1), self.dropout, self.training) @ values
        elif self.training:
            # A softmax over one score is 1 whatever the query and key, so only its dropout is left.
            values = drop(torch.ones(len(tokens), 1), self.dropout, True) * values
        attended: Tensor = self.output(values)
        return attended


class Block(nn.Module):
    """Self-attention, then two linear layers; each has dropout, a residual and a layer norm."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, dropout)
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, HIDDEN)
        self.contract = nn.Linear(HIDDEN, width)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = dropout

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention_norm(tokens + self._drop(self.attention(tokens)))
        hidden = self._drop(self.expand(tokens).relu())
        encoded: Tensor = self.output_norm(tokens + self._drop(self.contract(hidden)))
        return encoded

    def _drop(self, values: Tensor) -> Tensor:
        return drop(values, self.dropout, self.training)


class Encoder(nn.Module):
    """A token [b, w] through the blocks and two linear layers, to class logits [b, classes]."""

    def __init__(self, width: int, classes: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(Block(width, dropout) for _ in range(blocks)))
        self.summarise = nn.Linear(width, SUMMARY)
        self.classify = nn.Linear(SUMMARY, classes)

    def forward(self, token: Tensor) -> Tensor:
        logits: Tensor = self.classify(self.summarise(self.blocks(token)).relu())
        return logits
