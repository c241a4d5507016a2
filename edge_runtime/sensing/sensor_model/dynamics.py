"""A first-order vector autoregression, solved from correlations. Shapes: n inputs."""

import numpy as np

from edge_runtime.sensing.sensor_model.moments import Doubles

RIDGE = 0.03  # without it, sensors that move together get huge weights of opposite sign
SHRINKAGE = 0.03  # of correlations, for each input and in inverse proportion to the frames seen


def precision(covariance: Doubles, frames: Doubles, doubt: float) -> Doubles:
    """The inverse, in which the others leave at least `doubt` of each input unexplained."""
    shrinkage = doubt + SHRINKAGE * len(frames) / np.maximum(frames, 1)
    return np.linalg.inv(covariance + np.diag(covariance.diagonal() * shrinkage + 1e-6))


def dynamics(correlation: Doubles, frames: Doubles, doubt: float) -> Doubles:
    """The matrix H for which row @ H @ row is the surprise of a standardised row.

    A row is a frame, the frame before it, and perhaps more of the past. `frames` [n] says how many
    each input has been seen in.
    """
    n = len(frames)
    blocks = len(correlation) // n - 1
    ridge = np.tile(RIDGE + 1 / np.maximum(frames, 1), blocks)
    # The ridge pulls toward each input following only its own last value.
    pulled = correlation[n:, :n].copy()
    pulled[:n].flat[:: n + 1] *= 1 + ridge[:n]
    weights = np.linalg.solve(correlation[n:, n:] + np.diag(ridge), pulled)
    innovation = np.hstack([np.eye(n), -weights.T])
    noise = innovation @ correlation @ innovation.T
    return innovation.T @ precision(noise, frames, doubt) @ innovation


def persistence(correlation: Doubles, frames: Doubles) -> Doubles:
    """For how many frames each input stays much the same."""
    n = len(frames)
    return 1 / np.maximum(1 - correlation[:n, n : 2 * n].diagonal(), 1 / (frames + 1))
