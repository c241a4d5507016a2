"""Randomised decision trees, as tensors. They find thresholds that a few gradient steps blur.

A frame's way down a tree counts for as much as the inputs on it are fresh. So when a sensor dies,
the trees that do not need it decide. Trees are complete, and node i's children are 2i + 1, 2i + 2.
Shapes: b or r frames, n inputs, k classes, t trees, c candidates, m nodes of a level.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.learning.edge.scaling import Columns

Array = NDArray[Any]

TREES, DEPTH = 32, 5  # twice as many, or deeper, gained little for their time on every frame
LEAVES = 2**DEPTH
MOST_CANDIDATES = 16  # questions that are tried for a node
# How often each column is tried. `held` stands for the reading too, and levels matter most.
ASKED = np.array([0, 0, 8, 2, 1, 1, 1])[:, None]
NO_QUESTION = 0  # in a column that is never asked about, so it has no say
FULL_SAY = 1000.0  # the weight of the way that a fresh input shows; the other way has 1
TINY = 1e-20  # against dividing by zero


class Forest(nn.Module):
    questions: Tensor  # [nodes, t] what each node asks about...
    thresholds: Tensor  # ...and above which value, unscaled, a frame goes right
    leaves: Tensor  # [k, LEAVES, t] each class's share over its prior, times the leaf's weight

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("questions", torch.zeros(LEAVES - 1, TREES, dtype=torch.int32))
        self.register_buffer("thresholds", torch.zeros(LEAVES - 1, TREES, 1))
        self.register_buffer("leaves", torch.zeros(classes, LEAVES, TREES))
        turns = torch.zeros(LEAVES, 2, LEAVES - 1)  # the left and right turns on each leaf's way
        for leaf in range(LEAVES):
            for level in range(DEPTH):
                turns[leaf, leaf >> level & 1, ((LEAVES + leaf) >> level + 1) - 1] = 1
        turns[:, 1] -= turns[:, 0]  # for the part of a question's say that goes right
        self._turns = turns.flatten(1)
        self._says_to_odds = torch.tensor(FULL_SAY * (ASKED > 0), dtype=torch.float32)[..., None]

    def forward(self, columns: Columns) -> Tensor:
        """Logits [1, k, b], before the prior."""
        says = (columns.says * self._says_to_odds).clamp(min=1).log().flatten(0, 1)[self.questions]
        goes_right = columns.values.flatten(0, 1)[self.questions] > self.thresholds
        reached = (self._turns @ torch.cat([says, says * goes_right]).flatten(1)).exp()
        total = self.leaves.flatten(1) @ reached.reshape(LEAVES * TREES, -1)
        return (total + TINY).log().unsqueeze(0)

    def regrow(
        self,
        count: int,
        columns: Columns,
        targets: Array,
        weights: Array,
        random: np.random.Generator,
    ) -> None:
        """Replace the oldest `count` trees, from frames in the order of their labels."""
        values, says = (each.flatten(0, 1).numpy() for each in columns)
        growth = _Growth(count, values, says, targets, weights, len(self.leaves), random)
        questions, thresholds = zip(*(growth.split_level() for _ in range(DEPTH)), strict=True)
        for stored, grown, axis in [
            (self.questions, np.hstack(questions).T, 1),
            (self.thresholds, np.hstack(thresholds).T[..., None], 1),
            (self.leaves, growth.leaves().T, 2),
        ]:
            kept = stored.numpy().take(range(count, TREES), axis)
            stored.numpy()[:] = np.concatenate([kept, grown], axis)


class _Growth:
    """Trees that grow a level at a time, all at once. Each has its own copy of each row."""

    def __init__(
        self,
        trees: int,
        values: Array,
        says: Array,
        targets: Array,
        weights: Array,
        classes: int,
        random: np.random.Generator,
    ) -> None:
        self._trees, self._classes, self._random = trees, classes, random
        self._values, self._says = values, says
        self._node, self._row = np.indices((trees, len(targets))).reshape(2, -1)
        self._target, self._weight = targets[self._row], weights[self._row]
        self._prior = np.bincount(targets, weights, classes) / weights.sum()
        self._shares = np.tile(self._prior, (trees, 1))  # [m, k]
        self._boost = np.ones((trees, 1))
        # A run of one class is one example. With few, the best of many questions is mere chance.
        self._candidates = min(MOST_CANDIDATES, 1 + int(np.count_nonzero(np.diff(targets))))
        # Each tree keeps to its own share of the inputs, so that some manage without any sensor.
        chances = says.any(1).reshape(len(ASKED), -1) * ASKED
        draws = random.random((trees, 1, chances.shape[1]))
        draws += ~chances.any(0)
        is_kept = draws <= np.maximum(random.random((trees, 1, 1)), draws.min(2, keepdims=True))
        ends = (chances * is_kept + TINY).reshape(trees, -1).cumsum(1)
        self._ends = ends / ends[:, -1:] + np.arange(trees)[:, None]

    def split_level(self) -> tuple[Array, Array]:
        """The questions and thresholds [t, m / t] of the next level."""
        node, nodes = self._node, len(self._shares)
        asks, cuts = self._propose()
        sides = self._count_sides(asks, cuts)
        gain = _purity(sides).sum(2) - _purity(sides.sum(2))
        best = gain.argmax(0), np.arange(nodes)
        helps = ~np.isclose(gain[best], 0)
        ask, cut = np.where(helps, asks[best], NO_QUESTION), np.where(helps, cuts[best], 0)
        # Without a question all rows go left, and the leaf makes up for the say that they miss.
        self._weight = self._weight * np.where(helps[node], self._says[ask[node], self._row], 1)
        self._node = 2 * node + helps[node] * (self._values[ask[node], self._row] > cut[node])
        self._boost = np.column_stack([np.where(helps, 1, FULL_SAY), np.ones(nodes)]) * self._boost
        self._boost = self._boost.reshape(-1, 1)
        self._counts = self._tally(self._node, self._weight, 2 * nodes)
        smoothed = self._counts + self._shares.repeat(2, 0) / FULL_SAY  # an empty leaf's parent
        self._shares = smoothed / smoothed.sum(1, keepdims=True)
        return ask.reshape(self._trees, -1), cut.reshape(self._trees, -1)

    def leaves(self) -> Array:
        """[t, LEAVES, k]. A leaf that holds much of its class is less likely to be chance."""
        prior = np.where(self._prior > 0, self._prior, np.inf)
        held = (self._counts / prior).sum(1, keepdims=True) / (self._counts.sum() + TINY)
        ratios = self._shares / prior * np.sqrt(held * self._trees + 1 / FULL_SAY) * self._boost
        return np.asarray(ratios.reshape(self._trees, LEAVES, -1))

    def _propose(self) -> tuple[Array, Array]:
        """Questions and thresholds [c, m], each between two of the node's rows that differ."""
        nodes, random = len(self._shares), self._random
        tree = np.arange(nodes) * self._trees // nodes
        drawn = self._ends.ravel().searchsorted(tree + random.random((self._candidates, nodes)))
        asks = drawn % self._ends.shape[1]
        order = self._node.argsort(kind="stable")
        bounds = self._node[order].searchsorted(np.arange(nodes + 1))

        def one_in_each_node(chances: Array) -> Array:
            running = np.append(0, chances[order].cumsum())
            aim = random.uniform(running[bounds[:-1]], running[bounds[1:]])
            return np.asarray(order.take(running.searchsorted(aim) - 1, mode="clip"))

        one = one_in_each_node(self._weight)
        other = one_in_each_node(self._weight * (self._target != self._target[one][self._node]))
        start, end = (self._values[asks, self._row[each]] for each in (one, other))
        return asks, start + (end - start) * random.random(asks.shape, np.float32)

    def _count_sides(self, asks: Array, cuts: Array) -> Array:
        """[c, m, 2, k] the weight of each class on each side of each candidate."""
        cells = asks[:, self._node] * self._values.shape[1] + self._row
        proposal = np.arange(asks.size).reshape(asks.shape)[:, self._node]
        side = 2 * proposal + (self._values.take(cells) > cuts[:, self._node])
        counts = self._tally(side, self._says.take(cells) * self._weight, 2 * asks.size)
        return counts.reshape(*asks.shape, 2, -1)

    def _tally(self, bins: Array, weights: Array, size: int) -> Array:
        cells = (bins * self._classes + self._target).ravel()
        return np.bincount(cells, weights.ravel(), size * self._classes).reshape(size, -1)


def _purity(counts: Array) -> Array:
    """The higher, the lower the Gini impurity."""
    return np.asarray(np.square(counts).sum(-1) / (counts.sum(-1) + TINY))
