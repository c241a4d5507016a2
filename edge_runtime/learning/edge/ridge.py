"""A ridge regression that aims at the median, so that a few wild targets hardly move it."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

ROUNDS = 3


def weighted_quantile(values: Numbers, weights: Numbers, share: float | list[float]) -> Numbers:
    order = np.argsort(values)
    middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    return np.asarray(np.interp(share, middles, values[order]))


def fit_ridge(
    features: Numbers, targets: Numbers, weights: Numbers, penalties: Numbers, error: float
) -> tuple[Numbers, float]:
    """Slopes and an intercept, for `features` [rows, columns]. Misses over `error` count less."""
    features = features / np.sqrt(penalties)
    trusted = weights
    for _ in range(ROUNDS):
        mean, target = (np.average(each, 0, trusted) for each in (features, targets))
        root = np.sqrt(trusted)
        x, y = (features - mean) * root[:, None], (targets - target) * root
        if len(x) > len(mean):
            slopes = np.linalg.solve(x.T @ x + np.eye(len(mean)), x.T @ y)
        else:
            slopes = x.T @ np.linalg.solve(x @ x.T + np.eye(len(x)), y)
        misses = targets - features @ slopes
        intercept = float(weighted_quantile(misses, weights, 0.5))
        trusted = weights / np.maximum(np.abs(misses - intercept) / error, 1)
    return slopes / np.sqrt(penalties), intercept
