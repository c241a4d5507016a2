"""The edge preset's network: four opinions on a frame, blended by how well each has done.

There are two views of a frame: the readings alone, and the readings with their history. Each view
has a linear path and a path through one small self-attention block. An input reaches them only
through its own rows of `now` and `past`, which start at zero, so it has no say until it is learned.

Shapes: b frames, n inputs, k classes, h history channels.
"""

import torch
from torch import Tensor, nn

from edge_runtime.sensing.history import CHANNELS

TOKENS = 4
WIDTH = 8
EMBEDDING = TOKENS * WIDTH
HIDDEN = 48
VIEWS = 2
OPINIONS = 2 * VIEWS
COLUMNS = 1 + len(CHANNELS)  # an input's reading, then its history
FRESHNESS = 1 + list(CHANNELS).index("freshness")
CLIP = 4.0  # in standard deviations


class EdgeNet(nn.Module):
    centre: Tensor
    scale: Tensor
    trust: Tensor
    offset: Tensor

    def __init__(self, inputs: int, classes: int, seed: int = 0) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def random(rows: int, columns: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(VIEWS, rows, columns, generator=generator) / rows**0.5)

        self.now = nn.Parameter(torch.zeros(inputs * 2, EMBEDDING + classes))
        self.past = nn.Parameter(torch.zeros(inputs * COLUMNS, EMBEDDING + classes))
        self.bias = nn.Parameter(torch.zeros(VIEWS, 1, EMBEDDING + classes))
        self.attend = random(WIDTH, WIDTH)
        self.expand = random(EMBEDDING, HIDDEN)
        self.decide = nn.Parameter(torch.randn(VIEWS, HIDDEN, classes, generator=generator) / 20)
        self.bias.data[..., :EMBEDDING].normal_(0, 0.5, generator=generator)
        self.register_buffer("centre", torch.zeros(inputs, COLUMNS))
        self.register_buffer("scale", torch.zeros(inputs, COLUMNS))
        self.register_buffer("trust", torch.full((1, OPINIONS), 1 / OPINIONS))
        self.register_buffer("offset", torch.zeros(classes))

    def features(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        missing = columns.isnan()
        scaled = torch.where(
            missing, 0.0, ((columns - self.centre) * self.scale).clamp(-CLIP, CLIP)
        )
        now = torch.cat([scaled[..., :1], (~missing[..., :1]).float()], 2)
        return now.flatten(1), scaled.flatten(1)

    def opinions(self, now: Tensor, past: Tensor) -> Tensor:
        mixed = torch.stack([now @ self.now, past @ self.past]) + self.bias
        embedding, linear = mixed[..., :EMBEDDING], mixed[..., EMBEDDING:]
        tokens = embedding.reshape(VIEWS, -1, TOKENS, WIDTH)
        attention = (tokens @ self.attend[:, None] @ tokens.transpose(2, 3)).softmax(3)
        tokens = tokens + attention @ tokens
        deep = (tokens.flatten(2) @ self.expand).relu() @ self.decide
        return torch.cat([linear, deep])  # [OPINIONS, b, k]

    def forward(self, readings: Tensor, history: Tensor, last_label: Tensor) -> Tensor:
        opinions = self.opinions(*self.features(torch.cat([readings[..., None], history], 2)))
        return ((self.trust @ opinions.transpose(0, 1))[:, 0] + self.offset).softmax(1)


class EdgeNetPU(EdgeNet):
    def forward(self, readings: Tensor, history: Tensor, last_label: Tensor) -> Tensor:
        inputs = self.centre.shape[0]
        padding = torch.full((readings.shape[0], inputs), torch.nan)
        readings = torch.cat([readings, padding], 1)[:, :inputs]
        unknown = readings[..., None].expand(-1, -1, COLUMNS - 1) * torch.nan
        return super().forward(readings, unknown, last_label)
