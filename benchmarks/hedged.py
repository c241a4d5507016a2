"""The baseline that the HapNet paper argues against: a hedged network with auxiliary dropout.

A classifier reads each hidden layer (the paper's equation 2), and the answer is their weighted sum
(equation 1). Hedging shrinks the weight of a classifier that errs. Auxiliary features enter at one
wide layer in which each owns a node, and a missing feature's node is dropped.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.config.records import Frame, Inputs, Prediction, Sample
from edge_runtime.config.spec import ModelSpec

# One setting for every stream.
WIDTH = 50
DEEP_LAYERS = 3  # after the auxiliary layer
LEAST_AUXILIARY_WIDTH = 100
DROPOUT = 0.3  # of the auxiliary layer, the nodes of missing features included
DISCOUNT = 0.99  # a classifier's weight is multiplied by this to the power of its loss
SMOOTHING = 0.2  # the share of weight that is kept spread out, so that deep layers still learn
LEARNING_RATE = 0.03
LONGEST_GRADIENT = 10.0  # unscaled readings would otherwise throw plain gradient descent off


class HedgedNetwork(nn.Module):
    """Takes one frame [n], whose first `base` readings are always present."""

    alphas: Tensor

    def __init__(self, sensors: int, base: int, classes: int) -> None:
        super().__init__()
        self.base = base
        auxiliary = sensors - base
        # Wide enough that dropping every feature's node stays within the dropout rate.
        wide = max(LEAST_AUXILIARY_WIDTH, math.ceil(auxiliary / DROPOUT))
        self.shallow = nn.Sequential(
            nn.Linear(base, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.auxiliary = nn.Linear(WIDTH + auxiliary, wide)
        self.deep = nn.ModuleList(
            nn.Linear(width, WIDTH) for width in [wide] + [WIDTH] * (DEEP_LAYERS - 1)
        )
        count = 1 + DEEP_LAYERS
        self.classifiers = nn.ModuleList(nn.Linear(WIDTH, classes) for _ in range(count))
        self.register_buffer("alphas", torch.full((count,), 1 / count))

    def kept_nodes(self, missing: Tensor) -> Tensor:
        """Drop the nodes of missing features, then others at random up to the dropout rate."""
        priority = torch.rand(self.auxiliary.out_features)
        priority[: len(missing)].masked_fill_(missing, -1.0)
        dropped = priority.argsort()[: round(DROPOUT * len(priority))]
        return torch.full_like(priority, 1 / (1 - DROPOUT)).index_fill_(0, dropped, 0.0)

    def forward(self, readings: Tensor) -> Tensor:
        """Each classifier's log probabilities [classifiers, classes]."""
        auxiliary = readings[self.base :]
        taps = [self.shallow(readings[: self.base])]
        hidden = self.auxiliary(torch.cat([taps[0], auxiliary.nan_to_num()])).relu()
        hidden = hidden * self.kept_nodes(auxiliary.isnan())
        for layer in self.deep:
            hidden = layer(hidden).relu()
            taps.append(hidden)
        logits = [classify(tap) for classify, tap in zip(self.classifiers, taps, strict=True)]
        return torch.stack(logits).log_softmax(-1)

    def learn(self, log_probabilities: Tensor, target: int) -> None:
        """Gradient descent on each classifier's loss and on the ensemble's, then hedging."""
        losses = -log_probabilities[:, target]
        ensemble_loss = -(self.alphas.log() - losses).logsumexp(0)
        parameters = list(self.parameters())
        gradients = torch.autograd.grad(self.alphas @ losses + ensemble_loss, parameters)
        with torch.no_grad():
            length = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
            rate = LEARNING_RATE * LONGEST_GRADIENT / max(length, LONGEST_GRADIENT)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.sub_(gradient, alpha=rate)
            alphas = (self.alphas * DISCOUNT**losses).clamp(min=SMOOTHING / len(losses))
            self.alphas.copy_(alphas / alphas.sum())


def evaluate_hedged(
    samples: Iterable[Sample], spec: ModelSpec
) -> Iterator[tuple[Sample, Prediction]]:
    """Predict then learn. One pass serves both, so auxiliary dropout is on in predictions too."""
    torch.manual_seed(spec.seed)
    network = HedgedNetwork(len(spec.sensors), len(spec.base), len(spec.classes))
    unused = np.empty(0, np.float32)
    for row, sample in enumerate(samples):
        readings = sample.snapshot.readings
        log_probabilities = network(torch.from_numpy(readings))
        probabilities = (network.alphas @ log_probabilities.detach().exp()).numpy()
        frame = Frame(row, sample.snapshot.time, Inputs(readings, unused))
        yield sample, Prediction(frame, spec.classes[probabilities.argmax()], probabilities, row)
        if sample.label is not None:
            network.learn(log_probabilities, spec.classes.index(sample.label))
