"""How sharp the blend's odds should be, judged from its misses alone.

The share of labels that it gets right says little, since people label mistakes above all. But
where the misses lie does: if they come only where it wavers, and most frames are clearer than that,
it can be surer of those. Shapes: k classes, b frames, s candidates.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Arrays, Floats
from edge_runtime.learning.edge.forest import TINY

LOG_LEADS = np.linspace(-2, 3, 21)  # candidates for the answer's usual lead, in log odds
DOUBT = 0.8  # how far, in its logarithm, the true lead may be from the blend's own
MEMORY = 100  # misses, since the model itself changes


class Calibration:
    """`usual` is the unsharpened blend [k, b] for frames at large."""

    def __init__(self) -> None:
        self._log_likelihood = np.zeros(len(LOG_LEADS))
        self.sharpness = 1.0

    def note(self, missed: Floats, weights: Floats, usual: Floats) -> None:
        """`missed` is the same blend for the frames that it got wrong."""
        powers = np.exp(LOG_LEADS) / _lead(usual)
        expected = _chance_of_a_miss(usual, powers).mean(1, keepdims=True)
        self._log_likelihood *= np.exp(-weights.sum() / MEMORY)
        self._log_likelihood += np.log(_chance_of_a_miss(missed, powers) / expected) @ weights

    def adjust(self, usual: Floats) -> None:
        log_sharpness = LOG_LEADS - np.log(_lead(usual))
        belief = self._log_likelihood - (log_sharpness / DOUBT) ** 2 / 2
        odds = np.exp(belief - belief.max())
        self.sharpness = float(np.exp(np.average(log_sharpness, weights=odds)))

    def state(self) -> Arrays:
        return {"calibration": np.append(self._log_likelihood, self.sharpness)}

    def restore(self, state: Arrays) -> None:
        saved = state["calibration"].astype(np.float64)
        self._log_likelihood, self.sharpness = saved[:-1], float(saved[-1])


def _lead(blend: Floats) -> float:
    second, best = np.log(np.sort(blend, 0)[-2:] + TINY)
    return max(float((best - second).mean()), float(np.exp(2 * LOG_LEADS[0])))


def _chance_of_a_miss(blend: Floats, powers: NDArray[np.float64]) -> NDArray[np.float64]:
    """[s, b]"""
    odds = ((blend / blend.max(0)) ** powers[:, None, None]).sum(1)
    return np.asarray(1 - 1 / odds + TINY)
