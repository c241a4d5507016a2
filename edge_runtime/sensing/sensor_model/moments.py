"""The fading mean and covariance of rows, from which any column can be regressed on the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.floating[Any]]  # float64: a variance needs twice the digits of a reading
Flags = NDArray[np.bool_]

FLAT = 1e-6  # of its level: a column that varies less only shows float32's rounding


class Moments:
    """Each column has its own weight, so that one can join late."""

    def __init__(self, columns: int) -> None:
        self.weight, self.mean = np.zeros((2, columns))
        self.scatter = np.zeros((columns, columns))

    def fade(self, kept: float) -> None:
        self.weight *= kept
        self.scatter *= kept

    def add(self, rows: Doubles, is_known: Flags, uncertainty: Doubles, each: float = 1) -> None:
        """Only columns that are known in all rows count, and `each` row counts as so many.

        `uncertainty` is the scatter that estimates in the first columns lack, being means.
        """
        added = each * len(rows) * is_known
        mean = rows.mean(0)
        centred = (rows - mean) * is_known
        share = added / np.maximum(self.weight + added, 1e-9)
        shift = (mean - self.mean) * np.sqrt(share * self.weight)
        self.scatter += each * (centred.T @ centred) + np.outer(shift, shift)
        self.scatter[: len(uncertainty), : len(uncertainty)] += uncertainty
        self.mean += share * (mean - self.mean)
        self.weight += added

    def forget(self, columns: slice) -> None:
        self.weight[columns] = self.mean[columns] = 0
        self.scatter[columns] = self.scatter[:, columns] = 0

    def standardised(self) -> tuple[Doubles, Doubles]:
        """The columns' standard deviations and correlations. A flat one has 0 and none."""
        deviation = np.sqrt(self.scatter.diagonal() / np.maximum(self.weight, 1e-9))
        deviation[deviation <= FLAT * np.abs(self.mean) + 1e-30] = 0
        inverse = reciprocal(deviation * np.sqrt(self.weight))
        return deviation, self.scatter * np.outer(inverse, inverse)


def reciprocal(values: Doubles) -> Doubles:
    """1 / values, and 0 for 0."""
    result: Doubles = np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)
    return result
