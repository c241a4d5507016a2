"""The other candidate for the sensor model: a HapNet that learns to fill in masked readings."""

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.sensor_model.plants import held
from edge_runtime.config.records import Floats

WIDTH, BLOCKS = 32, 2
UPDATE_EVERY, BATCH, REMEMBERED = 8, 32, 1500
MASKED, MEAN_OUTAGE = 0.2, 50


class MaskedHapNet(nn.Module):
    """A token for each sensor: its last value, and how old that is."""

    def __init__(self, sensors: int) -> None:
        super().__init__()
        self.embed = nn.Parameter(0.3 * torch.randn(sensors, 3, WIDTH))
        block = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True)
        self.blocks, self.read = nn.TransformerEncoder(block, BLOCKS), nn.Linear(WIDTH, 1)

    def forward(self, values: Tensor, ages: Tensor) -> Tensor:
        parts = torch.stack([values, ages.log1p() / 4, torch.ones_like(values)], -1)
        tokens = torch.einsum("bnp,npw->bnw", parts, self.embed)
        return values + self.read(self.blocks(tokens))[..., 0]


def reconstruct(readings: Floats) -> Floats:
    """It trains on the recent rows under made-up outages, as long as the real ones."""
    torch.manual_seed(0)
    random, present = np.random.default_rng(0), ~np.isnan(readings)
    rows, columns = np.arange(len(readings))[:, None], np.arange(readings.shape[1])
    last, heard_at = held(readings), np.maximum.accumulate(rows * present)
    network = MaskedHapNet(len(columns))
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    estimates = last.copy()
    for start in range(8 * UPDATE_EVERY, len(readings), UPDATE_EVERY):
        first = max(0, start - REMEMBERED)
        past = np.ma.masked_invalid(readings[first:start])
        centre, scale = past.mean(0).filled(0), past.std(0).filled(1) + 1e-6

        def tensors(now: np.ndarray, seen: np.ndarray, centre=centre, scale=scale) -> list[Tensor]:
            values = ((last[seen, columns] - centre) / scale).clip(-6, 6)
            return [torch.tensor(each).float() for each in (values, now - heard_at[seen, columns])]

        drawn = random.integers(first, start, (BATCH, 1))
        is_masked = random.random((BATCH, len(columns))) < MASKED
        seen = np.maximum(drawn - is_masked * random.geometric(1 / MEAN_OUTAGE, is_masked.shape), 0)
        errors = (network(*tensors(drawn, seen)) - tensors(drawn, drawn)[0]).abs()
        optimiser.zero_grad()
        (errors * torch.tensor(is_masked & present[drawn[:, 0]])).mean().backward()
        optimiser.step()
        now = rows[start : start + UPDATE_EVERY]
        with torch.no_grad():
            estimates[now[:, 0]] = network(*tensors(now, now)).numpy() * scale + centre
    return estimates
