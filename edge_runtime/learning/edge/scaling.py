"""Readings in any unit to features near 1. It is fitted on frames, and needs no labels.

Shapes: b frames, n inputs.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.sensing.history import EXTREME_FRAMES, FRESH_FRAMES

# `bend` is the reading's distance from its centre, which lets a linear path curve.
COLUMNS = ("bend", "reading", "held", "trend", "peak", "dip", "quiet")
BEND, READING, HELD, TREND, PEAK, DIP, QUIET = range(len(COLUMNS))
NOW_COLUMNS = COLUMNS[:HELD]
_MIRROR = torch.tensor([-1.0 if name == "bend" else 1.0 for name in COLUMNS])[:, None, None]
HISTORY_RELEVANCE = 0.6  # beside the level's; with a dozen labels, that is all there is to go by
RELEVANCE = torch.where(torch.arange(len(COLUMNS)) < TREND, 1, HISTORY_RELEVANCE)[:, None, None]
READING_RANGE = 2.5  # mean deviations, beyond which the arctangent flattens a reading
TRIMMED = 0.02  # the share of readings that may be glitches without moving the scale
LEAST_SPREAD = 0.5  # of a bounded feature, or a switch that is seldom on would shout


class Columns(NamedTuple):
    """Frames as the network takes them, each part [COLUMNS, n, b]."""

    values: Tensor  # unscaled, and 0 where unknown
    says: Tensor  # how much each value still tells, from 1 when fresh down to 0


class Scaling(nn.Module):
    """An input that has never moved has a `scale` of 0, and so has no effect."""

    centre: Tensor
    scale: Tensor
    offset: Tensor
    gain: Tensor
    decay: Tensor  # how many times faster than `freshness` an input's last reading goes stale

    def __init__(self, inputs: int) -> None:
        super().__init__()
        for name in ("centre", "scale", "offset", "gain"):
            self.register_buffer(name, torch.zeros(len(COLUMNS), inputs, 1))
        self.register_buffer("decay", torch.ones(inputs, 1))

    def forward(self, columns: Columns, noise: Tensor | None = None) -> Tensor:
        """Features [COLUMNS * n, b], which fade to zero with their say."""
        features = (self._bounded(columns.values, noise) - self.offset) * self.gain
        return (features * columns.says).flatten(0, 1)

    def columns(self, values: Tensor, freshness: Tensor) -> Columns:
        """From values [COLUMNS, n, b] with NaN for unknown, and their freshness [1, n, b]."""
        is_unknown = (values + freshness).isnan()
        says = torch.where(is_unknown, 0.0, freshness**self.decay)
        return Columns(torch.where(is_unknown, 0.0, values), says)

    def fit(self, columns: Columns, share: float) -> None:
        """Move this `share` of the way to what suits these frames: the weights must keep up."""
        values = columns.values.masked_fill(columns.says == 0, torch.nan)
        centre = values.nanmedian(2, keepdim=True).values
        distance = (values - centre).abs_()
        # History zooms in on what is usual, to tell 0.3 W from 5 W beside a heater's 2,500.
        unit = distance.masked_fill_(distance == 0, torch.nan).nanmedian(2, keepdim=True).values
        centre[:HELD], unit[:HELD] = _reading_range(values[READING], centre[READING], unit[READING])
        step = torch.where(self.scale > 0, share, 1.0)
        _assign(self.centre, self.centre.lerp(centre, step))
        _assign(self.scale, self.scale ** (1 - step) / unit**step)

        bounded = self._bounded(values)
        mean = bounded.nanmean(2, keepdim=True)
        spread = (bounded - mean).square_().nanmean(2, keepdim=True).sqrt()
        _assign(self.offset, self.offset.lerp(mean, step))
        _assign(self.gain, self.gain.lerp(RELEVANCE / spread.clamp(min=LEAST_SPREAD), step))

        # The further an input ranges within a few frames, the sooner its last reading says nothing.
        ranging = (values[PEAK] + values[DIP]).nanmedian(1, keepdim=True).values / 2
        decay = (ranging / unit[HELD]).square() * FRESH_FRAMES / EXTREME_FRAMES
        self.decay.copy_(decay.nan_to_num(0).clamp(min=1))

    def _bounded(self, values: Tensor, noise: Tensor | None = None) -> Tensor:
        scaled = (values - self.centre) * self.scale
        # The arctangent keeps the order of far values, yet bounds even an infinite one.
        bounded = (scaled if noise is None else scaled + noise).atan()
        return torch.maximum(bounded, bounded * _MIRROR)


def _reading_range(readings: Tensor, median: Tensor, usual: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the unit [n, 1]. For a switch, and what hardly moves, the unit is its step."""
    distances = torch.from_numpy(np.sort((readings - median).abs().numpy()))  # NaN goes last
    count = (~readings.isnan()).sum(1, keepdim=True)
    reach = distances.gather(1, (count * (1 - TRIMMED) - 1).long().clamp(min=0))
    tame = (readings - median).clamp(-reach, reach)
    mean = tame.nanmean(1, keepdim=True)
    deviation = (tame - mean).abs().nanmean(1, keepdim=True)
    is_switch = ((readings == 0) | (readings == 1) | readings.isnan()).all(1, keepdim=True)
    return median + mean, READING_RANGE * torch.where(
        (deviation > 0) & ~is_switch, deviation, usual
    )


def _assign(buffer: Tensor, values: Tensor) -> None:
    """Where the frames say nothing, the buffer stays as it was."""
    buffer.copy_(torch.where(values.isfinite(), values, buffer))
