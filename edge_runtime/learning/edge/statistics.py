"""The parts of the edge network that are counted, not trained: its scaling and its vote.

Both are worked out afresh from the replay memory, so no reading leaves a lasting mark on them.
Shapes: r labelled frames, n inputs, k classes.
"""

import numpy as np
import torch
from torch import Tensor

from edge_runtime.learning.edge.network import COLUMNS, EdgeNet
from edge_runtime.sensing.history import EXTREME_FRAMES, FRESH_FRAMES

READING, HELD, PEAK, DIP, QUIET = map(COLUMNS.index, ("reading", "held", "peak", "dip", "quiet"))
TYPICAL = 0.5  # one spread, where the network's arctangent is still nearly straight
ZOOM = 20  # for an input whose usual value never wavers
LEAST_DECAY = 3.0
SHARPNESS = 3  # an input with half the loss of another gets 2 ** SHARPNESS times the say
VOTE_GAIN = 2.5  # the vote is a mean, yet inputs that agree are more evidence than one
NARROWEST_BELL = 0.003
INPUTS_AT_ONCE = 32  # bounds the memory with many inputs and classes


def fit_scaling(net: EdgeNet, columns: Tensor) -> None:
    """From `columns` [COLUMNS, n, r]. What has no reading there keeps the scaling it had."""
    ordered = torch.from_numpy(np.sort(columns.numpy()))  # NaN goes last
    count = (~ordered.isnan()).sum(2, keepdim=True)
    last = (count - 1).clamp(min=0)
    trimmed = torch.where(count > 4, 1 + count // 100, 0)
    tame = ordered.clamp(ordered.gather(2, trimmed), ordered.gather(2, last - trimmed))
    median = ordered.gather(2, last // 2)
    tame -= median  # so that a constant comes out as exactly zero
    mean = _mean(tame)
    spread = 1.25 * _mean((tame - mean).abs_())  # the standard deviation, less swayed by spikes
    seldom = ordered.gather(2, last) - ordered[..., :1]  # for an input that hardly ever moves
    spread = torch.where(spread > 0, spread, seldom)

    # The further an input ranges within a few frames, the sooner its last reading says nothing.
    ranging = _mean((tame[[PEAK, DIP]] + median[[PEAK, DIP]]).square()).sum(0)
    decay = ranging / spread[HELD].square() * FRESH_FRAMES / EXTREME_FRAMES
    decay = decay.nan_to_num(0).clamp(LEAST_DECAY, FRESH_FRAMES)

    # `held` zooms in on the usual value, to tell 0.3 W from 5 W beside a heater's 2,500.
    usual = 1.5 * tame[HELD].abs().nanmedian(1, keepdim=True).values
    spread[HELD], mean[HELD] = torch.where(usual > 0, usual, spread[HELD] / ZOOM), 0
    values = ordered[READING]
    switches = ((values == 0) | (values == 1) | values.isnan()).all(1)
    spread[:, switches] = 1  # standardised, a 0/1 input that is seldom on would shout
    spread[QUIET] = (1.25 * _mean((tame - mean)[QUIET].abs())).clamp(min=1)
    scale = torch.where(spread > 1e-20, TYPICAL / spread, 0)
    bend = _mean(2 * ((tame[READING] - mean[READING]) * scale[READING]).atan().abs())

    known = count > 0
    net.centre.copy_(torch.where(known, median + mean, net.centre))
    net.scale.copy_(torch.where(known, scale, net.scale))
    net.bend.copy_(torch.where(known[READING], bend, net.bend))
    net.decay.copy_(torch.where(known[HELD], decay, net.decay))


def _mean(values: Tensor) -> Tensor:
    return values.nanmean(-1, keepdim=True)


def fit_vote(net: EdgeNet, columns: Tensor, targets: Tensor, weights: Tensor) -> None:
    """Work out what each input alone says about the class, and how reliably."""
    _, level, freshness = net.features(columns)
    labels = torch.eye(net.classes)[targets].T * weights  # [k, r]
    prior = ((labels.sum(1) + 1e-3) / labels.sum())[:, None, None]
    votes = net.votes.view(net.classes, -1, net.inputs)
    for start in range(0, net.inputs, INPUTS_AT_ONCE):
        some = slice(start, start + INPUTS_AT_ONCE)
        values, evidence = level[0, some], labels[:, None] * freshness[:, some]  # [k, n, r]
        if targets.bincount().count_nonzero() <= 2:
            net.threshold[some], logits, losses = _best_thresholds(values, evidence, prior)
        else:  # one threshold cannot tell three classes apart
            logits, losses = _bell_curves(values, evidence, prior)
        votes[..., some] = VOTE_GAIN * logits
        net.reliability[some, 0] = _reliability(losses, evidence.sum(2))


def _reliability(losses: Tensor, counts: Tensor) -> Tensor:
    """Judged against guessing, or an input that spoke only during one class would seem perfect."""
    total = counts.sum(0)
    guessing = -torch.xlogy(counts, (counts + 1e-9) / (total + 1e-9)).sum(0)
    doubt = 1 + total / 100
    return torch.where(total > 0, ((guessing + doubt) / (losses + doubt)) ** SHARPNESS, 0)


def _best_thresholds(
    values: Tensor, evidence: Tensor, prior: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Thresholds [n, 1], their votes [k, VOTE_TERMS, n] and their log losses [n]."""
    spoken = values.masked_fill(evidence.sum(0) == 0, 10)  # past every real value
    ordered, order = spoken.sort()
    running = evidence.gather(2, order.expand_as(evidence)).cumsum(2)
    sides = torch.stack([running, running[..., -1:] - running]) + 0.3 * prior
    odds = (sides / sides.sum(1, keepdim=True)).log()
    following = torch.cat([ordered[:, 1:], ordered[:, -1:] + 1], 1)
    losses = (-sides * odds).sum((0, 1)).masked_fill(following == ordered, torch.inf)
    loss, best = losses.min(1, keepdim=True)
    below, above = (odds.gather(3, best.expand(*odds.shape[:3], 1)) - prior.log())[..., 0]
    votes = torch.stack([below, above - below, 0 * below, 0 * below], 1)
    return (ordered + following).gather(1, best) / 2, votes, loss[:, 0]


def _bell_curves(values: Tensor, evidence: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """The votes [k, VOTE_TERMS, n] of one Gaussian per class and input, and their log losses."""
    count = evidence.sum(2, keepdim=True)
    mean = (evidence * values).sum(2, keepdim=True) / (count + 0.01)
    squares = (values - mean).square()
    variance = ((evidence * squares).sum(2, keepdim=True) + 0.5) / (count + 0.5) + NARROWEST_BELL
    odds = (prior.log() - (squares / variance + variance.log()) / 2).log_softmax(0)
    height = -(mean.square() / variance + variance.log()) / 2
    votes = torch.stack([height, 0 * height, mean / variance, -0.5 / variance], 1)
    return votes[..., 0], -(evidence * odds).sum((0, 2))
