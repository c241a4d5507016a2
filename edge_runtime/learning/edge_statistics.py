"""The parts of the edge network that are counted, not trained: its scaling and its vote.

Both are worked out afresh from the replay memory, so no reading leaves a lasting mark on them.
Shapes: r labelled frames, n inputs, k classes.
"""

import numpy as np
import torch
from torch import Tensor

from edge_runtime.models.edge import COLUMNS, EdgeNet
from edge_runtime.sensing.history import EXTREME_FRAMES, FRESH_FRAMES

TYPICAL = 0.5  # one standard deviation, where the network's arctangent is still nearly straight
HISTORY_GAIN = 1.0
HASTE = 1.0
MINHASTE = 3.0
SHARPNESS = 3  # an input with half the loss of another gets 2 ** SHARPNESS times the say
BELL_GAIN = 2.5  # the vote is a mean, yet inputs that agree are more evidence than one
STEP_GAIN = 2.5
NARROWEST_BELL = 0.003
MAD = 1.25
GUESS = 1


def fit_scaling(net: EdgeNet, columns: Tensor) -> None:
    """From `columns` [COLUMNS, n, r]. What has no reading there keeps the scaling it had."""
    ordered = torch.from_numpy(np.sort(columns.numpy()))  # NaN goes last
    count = (~ordered.isnan()).sum(2, keepdim=True)
    trimmed = torch.where(count > 4, 1 + count // 100, 0)
    last = (count - 1).clamp(min=0)
    tame = ordered.clamp(ordered.gather(2, trimmed), ordered.gather(2, last - trimmed))
    middle = ordered.gather(2, last // 2)
    tame -= middle  # so that a constant comes out as exactly zero
    centre = tame.nanmean(2, keepdim=True)
    spread = (tame - centre).square_().nanmean(2, keepdim=True).sqrt()
    if MAD:
        spread = MAD * (tame - centre).abs_().nanmean(2, keepdim=True)
    span = ordered.gather(2, last) - ordered[..., :1]
    spread = torch.where(spread > 0, spread, span)  # an input that is nearly always the same

    reading, held, _, _, peak, dip, quiet = range(len(COLUMNS))
    restless = (tame + middle)[peak : dip + 1].square().nanmean(2, keepdim=True).sum(0)
    haste = HASTE * restless / spread[held].square() * FRESH_FRAMES / EXTREME_FRAMES
    # Standardised, a 0/1 input that is seldom on would shout.
    values = ordered[reading]
    switches = ((values == 0) | (values == 1) | values.isnan()).all(1)
    spread[:quiet, switches] = 1
    spread[quiet].clamp_(min=1)
    scale = torch.where(spread > 1e-20, TYPICAL / spread, 0)
    scale[held + 1 :] *= HISTORY_GAIN
    bend = (2 * ((tame - centre)[reading] * scale[reading]).atan()).abs().nanmean(1, keepdim=True)

    known = count > 0
    for buffer, fitted, where in (
        (net.centre, centre + middle, known),
        (net.scale, scale, known),
        (net.bend, bend, known[reading]),
        (net.haste, haste.nan_to_num(MINHASTE).clamp(MINHASTE, FRESH_FRAMES), known[held]),
    ):
        buffer.copy_(torch.where(where, fitted, buffer))


def fit_vote(net: EdgeNet, columns: Tensor, targets: Tensor, weights: Tensor) -> None:
    """Give each input the better of a threshold and a bell curve per class, and a reliability."""
    _, held, worth = net.features(columns)
    values = held[0]
    labels = torch.eye(net.classes)[targets].T * weights  # [k, r]
    evidence = labels[:, None] * worth  # [k, n, r]
    prior = ((labels.sum(1) + 1e-3) / labels.sum())[:, None, None]
    if len(targets.unique()) <= 2:
        threshold, votes, losses = _best_thresholds(values, evidence, prior)
        net.threshold.copy_(threshold)
        votes = votes * STEP_GAIN
    else:  # one threshold cannot tell three classes apart
        votes, losses = _bell_curves(values, evidence, prior)
        votes = votes * BELL_GAIN
    total = evidence.sum((0, 2))
    loss = (losses + 1) / (total + 1) + 0.01
    # An input that spoke only while one class held would otherwise seem to be never wrong.
    counts = evidence.sum(2)
    shares = counts / (total + 1e-9)
    guessing = (1 - torch.xlogy(counts, shares).sum(0)) / (total + 1) + 0.01
    net.votes.copy_(votes.flatten(1))
    net.reliability.copy_(((guessing**GUESS / loss) ** SHARPNESS * (total > 0))[:, None])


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
