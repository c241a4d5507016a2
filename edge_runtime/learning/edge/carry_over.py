"""Carrying the edge network's arrays over to other sensors and classes, by name."""

from collections.abc import Hashable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.forest import NO_QUESTION
from edge_runtime.learning.edge.network import EMBEDDING
from edge_runtime.learning.edge.number_network import RIDGE_COLUMNS
from edge_runtime.learning.edge.scaling import COLUMNS, NOW_COLUMNS

AxisNames = Sequence[Hashable]


def carry_over(
    array: str,
    old: NDArray[np.generic],
    old_spec: ModelSpec,
    new: NDArray[np.generic],
    new_spec: ModelSpec,
) -> None:
    """Copy into `new` the entries of `old` whose sensor and class both specs have."""
    if array == "forest.questions":
        now = {question: at for at, question in enumerate(_questions(new_spec))}
        new[:] = np.array([now.get(each, NO_QUESTION) for each in _questions(old_spec)])[
            old.astype(int)
        ]
        return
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


def _questions(spec: ModelSpec) -> AxisNames:
    return list(product(COLUMNS, spec.adapter.places(spec.sensors)))


def _axes(spec: ModelSpec) -> dict[str, dict[int, AxisNames]]:
    """For each array that depends on the spec, what the entries along its axes stand for."""
    inputs = spec.adapter.places(spec.sensors)
    outputs = [*range(EMBEDDING), *(spec.classes or ["number"])]
    by_class: dict[str, dict[int, AxisNames]] = {
        "decide": {1: spec.classes},
        **{name: {0: spec.classes} for name in ("prior", "even_odds", "forest.leaves")},
    }
    by_input = [f"scaling.{name}" for name in ("centre", "scale", "offset", "gain")]
    return {
        "now": {0: outputs, 1: list(product(NOW_COLUMNS, inputs))},
        "past": {0: outputs, 1: list(product(COLUMNS, inputs))},
        "position": {1: outputs},
        "ridge": {1: list(product(RIDGE_COLUMNS, inputs))},
        "importance": {1: inputs},
        **{name: {0: inputs} for name in ("scaling.decay", "distance_scale")},
        **{name: {1: inputs} for name in (*by_input, "group_low", "group_high")},
        **(by_class if spec.classes else {}),
    }
