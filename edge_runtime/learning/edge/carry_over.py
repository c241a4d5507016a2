"""Carrying the edge network's arrays over to other sensors and classes, by name."""

from collections.abc import Hashable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.network import EMBEDDING, NOW_FEATURES, PAST_FEATURES, VOTE_TERMS

AxisNames = Sequence[Hashable]


def carry_over(
    array: str,
    old: NDArray[np.generic],
    old_spec: ModelSpec,
    new: NDArray[np.generic],
    new_spec: ModelSpec,
) -> None:
    """Copy into `new` the entries of `old` whose sensor and class both specs have."""
    before, after = _axes(old_spec).get(array, {}), _axes(new_spec).get(array, {})
    sources, places = [], []
    for axis, size in enumerate(new.shape):
        was = {name: at for at, name in enumerate(before.get(axis, range(size)))}
        shared = {
            at: was[name] for at, name in enumerate(after.get(axis, range(size))) if name in was
        }
        places.append(np.fromiter(shared, int))
        sources.append(np.fromiter(shared.values(), int))
    new[np.ix_(*places)] = old[np.ix_(*sources)]


def _axes(spec: ModelSpec) -> dict[str, dict[int, AxisNames]]:
    """For each array that depends on the spec, what the entries along its axes stand for."""
    inputs = spec.adapter.places(spec.sensors)
    outputs = [*range(EMBEDDING), *spec.classes]
    return {
        "now": {0: outputs, 1: list(product(NOW_FEATURES, inputs))},
        "past": {0: outputs, 1: list(product(PAST_FEATURES, inputs))},
        "position": {1: outputs},
        "decide": {1: spec.classes},
        "centre": {1: inputs},
        "scale": {1: inputs},
        "bend": {0: inputs},
        "decay": {0: inputs},
        "threshold": {0: inputs},
        "reliability": {0: inputs},
        "votes": {0: spec.classes, 1: list(product(VOTE_TERMS, inputs))},
        "classes": {0: spec.classes},
        "prior": {0: spec.classes},
    }
