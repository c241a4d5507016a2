"""The edge preset's training: replay under freshly drawn masks, served as a running average."""

import copy

import numpy as np
import torch
from torch import nn

from edge_runtime.config.records import Arrays, Examples
from edge_runtime.config.spec import ModelSpec
from edge_runtime.models.edge import COLUMNS, EMBEDDING, OPINIONS, EdgeNet, EdgeNetPU
from edge_runtime.sensing.history import WILD
from edge_runtime.sensing.positions import close_up


class EdgeTrainer:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        kind = EdgeNetPU if spec.model == "hapnet-pu" else EdgeNet
        self._live = kind(len(spec.sensors), len(spec.classes), spec.seed)
        self._served = copy.deepcopy(self._live).requires_grad_(False)
        self._squares = [torch.zeros_like(p) for p in self._live.parameters()]
        self._random = np.random.default_rng(spec.seed)
        self._replay: dict[int, tuple[np.ndarray, int]] = {}
        self._labels = self._steps = 0

    @property
    def served(self) -> nn.Module:
        return self._served

    def due(self) -> int:
        return min(32, 1 + self._labels // 16)

    def remember(self, examples: Examples) -> None:
        readings, history, _ = examples.inputs
        if self.spec.model == "hapnet-pu":
            readings, history = close_up(readings), history * np.nan
        columns = np.concatenate([readings[..., None], history], 2)
        columns[np.abs(columns) > WILD] = np.nan
        for key, row, target in zip(examples.ids, columns, examples.targets, strict=True):
            self._replay[key] = (row, target)
        for key in list(self._replay)[:-1000]:
            del self._replay[key]

    def update(self, examples: Examples) -> None:
        self.remember(examples)
        self._labels += len(examples.ids)
        rows, targets = (
            torch.tensor(np.array(x)) for x in zip(*self._replay.values(), strict=True)
        )
        centre = rows.nanmean(0).nan_to_num()
        spread = (rows - centre).square().nanmean(0).sqrt()
        for net in (self._live, self._served):
            net.centre.copy_(centre)
            net.scale.copy_(torch.where(spread > 1e-9, 1 / spread, 0))
        hideable = np.array([name not in self.spec.base for name in self.spec.sensors])
        live = list(self._live.parameters())
        for _ in range(3):
            picks = self._random.integers(len(rows), size=64)
            batch = rows[picks]
            batch[torch.tensor((self._random.random(batch.shape[:2]) < 0.1) & hideable)] = np.nan
            opinions = self._live.opinions(*self._live.features(batch))
            loss = nn.functional.cross_entropy(
                opinions.flatten(0, 1), targets[picks].repeat(OPINIONS)
            )
            self._steps += 1
            gradients = torch.autograd.grad(loss, live)
            for p, mean, square, gradient in zip(
                live, self._served.parameters(), self._squares, gradients, strict=True
            ):
                square.lerp_(gradient.square(), max(0.01, 1 / self._steps))
                p.data.addcdiv_(gradient, square.sqrt() + 1e-6, value=-0.01)
                mean.lerp_(p.data, max(0.05, 1 / self._steps))

    def weights(self) -> Arrays:
        return {name: array.numpy().copy() for name, array in self._served.state_dict().items()}

    def state(self) -> Arrays:
        return {**self.weights(), "labels": np.array([self._labels])}

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        def shared(old: tuple[str, ...], new: tuple[str, ...]) -> list[tuple[int, int]]:
            return [(i, old.index(name)) for i, name in enumerate(new) if name in old]

        sensors = shared(spec.sensors, self.spec.sensors)
        classes = shared(spec.classes, self.spec.classes)
        wide = [(i, i) for i in range(EMBEDDING)]
        wide += [(EMBEDDING + i, EMBEDDING + j) for i, j in classes]
        rows = {"now": 2, "past": COLUMNS, "centre": 1, "scale": 1}
        last = {"now": wide, "past": wide, "bias": wide, "decide": classes, "offset": classes}
        for name, array in self.weights().items():
            axes = [[(i, i) for i in range(size)] for size in array.shape]
            if each := rows.get(name):
                axes[0] = [(i * each + c, j * each + c) for i, j in sensors for c in range(each)]
            axes[-1] = last.get(name, axes[-1])
            new, old = (np.ix_(*([pair[side] for pair in a] for a in axes)) for side in (0, 1))
            array[new] = state[name][old]
            for net in (self._live, self._served):
                net.state_dict()[name].copy_(torch.from_numpy(array))
        self._labels = int(state["labels"][0])
