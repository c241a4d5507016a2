"""Adam on one flat buffer. The `torch.optim` classes cost 70 MB more, and time for every array."""

from collections.abc import Iterable
from math import isfinite

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam:
    """Updates `parameters`, which become views of the single tensor `values`.

    `mean`, `square` and `steps` are all of its state. `split` cuts a flat tensor into views shaped
    like the parameters, to save or restore them one by one.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        self.parameters = list(parameters)
        self.learning_rate = learning_rate
        self.betas = betas
        self.epsilon = epsilon
        self.values = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, self.split(self.values), strict=True):
            parameter.data = view
        self.mean = torch.zeros_like(self.values)
        self.square = torch.zeros_like(self.values)
        self.steps = 0

    def split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split_with_sizes([parameter.numel() for parameter in self.parameters])
        return [part.view_as(like) for part, like in zip(parts, self.parameters, strict=True)]

    def minimise(self, loss: Tensor) -> None:
        """One step down `loss`."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self.step(torch.cat([gradient.flatten() for gradient in gradients]))

    def step(self, gradient: Tensor) -> None:
        """One step along a flat gradient. One that overflowed is skipped: NaN would never leave."""
        if not isfinite(gradient.dot(gradient)):
            return
        adam(
            [self.values],
            [gradient],
            [self.mean],
            [self.square],
            [],
            [torch.tensor(float(self.steps))],
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=self.epsilon,
            maximize=False,
        )
        self.steps += 1
