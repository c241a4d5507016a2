"""The edge network's head for numbers: a weighted mean of experts, with a 90% range.

Beside the body's paths and forest there are two ridge regressions, which unlike them can go beyond
the labels that they have seen, and the labels' median. All work in units of the labels' spread.
Shapes: b frames, n inputs, e experts.
"""

import torch
from torch import Tensor

from edge_runtime.learning.edge.network import EdgeBody
from edge_runtime.learning.edge.scaling import HELD, READING, TREND, Columns

EXPERTS = (
    *("linear", "linear with history", "attention", "attention with history"),
    *("forest", "ridge", "recent ridge", "median"),
)
BINS = 8  # of equally many labels, which are the forest's classes
RIDGE_COLUMNS = ("level", "trend")
FURTHEST = 6.0  # in scaled units, about twelve standard deviations: a ridge follows no further
SIDES, NINETY_PERCENT = torch.tensor([[0.0], [-1.0], [1.0]]), 1.7
UNFAMILIAR_WIDENING = 1.0  # of the range, far from all labelled frames


class NumberNet(EdgeBody):
    centre: Tensor  # of the labels...
    unit: Tensor  # ...and their spread
    prior: Tensor  # [BINS, 1] log odds
    bin_values: Tensor
    ridge: Tensor  # [2, RIDGE_COLUMNS * n]
    intercepts: Tensor  # of the ridges and the median
    expert_weights: Tensor
    importance: Tensor  # [2, n] what an input adds to the error if unknown: alone, and with others
    error: Tensor  # the usual one: at the centre, its slope with the value, and its least
    reach: Tensor  # [3, 1] how many errors away the value and the range's ends are

    def __init__(self, inputs: int, seed: int = 0) -> None:
        super().__init__(inputs, 1, BINS, seed)
        for name, start in {
            "centre": torch.zeros(1, 1),
            "unit": torch.ones(1, 1),
            "prior": torch.zeros(BINS, 1),
            "bin_values": torch.zeros(1, BINS),
            "ridge": torch.zeros(2, len(RIDGE_COLUMNS) * inputs),
            "intercepts": torch.zeros(3, 1),
            "expert_weights": torch.full((1, len(EXPERTS)), 1 / len(EXPERTS)),
            "importance": torch.zeros(2, inputs),
            "error": torch.tensor([[1.0], [0.0], [1.0]]),
            "reach": torch.tensor([[0.0], [2.0], [2.0]]),
        }.items():
            self.register_buffer(name, start)

    def forward(self, readings: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """The value, its low and its high end [b, 3], and how unfamiliar each frame is [b, 1]."""
        columns = self.columns(readings, history)
        unfamiliar = self.unfamiliar(columns)
        value = self.expert_weights @ self.experts(columns)
        # However little was missed so far, what is unknown of the inputs stays unknown.
        error, unknown = self.expected_errors(columns, value, unfamiliar)
        ends = value + SIDES * torch.maximum(self.reach * error, NINETY_PERCENT * unknown)
        return (self.centre + self.unit * ends).T, unfamiliar.reshape(-1, 1)

    def experts(self, columns: Columns) -> Tensor:
        """[e, b]"""
        paths = torch.cat(self.paths(self.scaling(columns)))[:, 0]
        forest = self.bin_values @ (self.forest(columns)[0] + self.prior).softmax(0)
        ridges = self.ridge @ self.ridge_features(columns)
        return torch.cat([paths, forest, torch.cat([ridges, 0 * forest]) + self.intercepts])

    def ridge_features(self, columns: Columns) -> Tensor:
        """[RIDGE_COLUMNS * n, b]. Where a reading is missing or lies, `held` has its estimate."""
        values, says = columns
        centre, scale = self.scaling.centre[READING], self.scaling.scale[READING]
        level = torch.where(
            says[HELD] > 0, values[HELD], torch.where(says[READING] > 0, values[READING], centre)
        )
        return torch.cat([(level - centre) * scale, values[TREND] * scale]).clamp(
            -FURTHEST, FURTHEST
        )

    def expected_errors(
        self, columns: Columns, value: Tensor, unfamiliar: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each [1, b]: the whole error, and the standard deviation that is due to gaps."""
        unknown = 1 - torch.maximum(columns.says[READING], columns.says[HELD])
        alone, together = self.importance[:1] @ unknown, self.importance[1:] @ unknown.sqrt()
        at_centre, slope, least = torch.split(self.error, 1)
        usual = torch.maximum(at_centre + slope * value, least)
        gaps = torch.maximum(alone, together * together)
        return (usual * usual + gaps).sqrt() * (1 + UNFAMILIAR_WIDENING * unfamiliar), gaps.sqrt()
