"""Whether one place's labels contradict the others'.

Two Gaussian processes are compared. In one, the same readings mean the same everywhere; in the
other, this place adds a linear rule of its own. What the readings can explain, such as a situation
that only this place has met, is no contradiction. Shapes: r rows, the place's own first.
"""

import warnings

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Examples, Floats, Inputs
from edge_runtime.core.adaptation import features, levels
from edge_runtime.learning.edge.ridge import Numbers
from edge_runtime.sensing.history import CHANNELS, FRESH_FRAMES

TINY = 1e-9

NOISES = (0.02, 0.15, 1.0)  # beside the signal; the labels choose among these...
LASTING_SHARES = (0.0, 0.9)  # ...and how much of it is the same for labels that are close in time
LEAST_NOISE = 0.05  # of the labels' variance: a difference within it is not worth finding
OWN_RULE = 2.0  # its variance beside the shared one's, which it may have to cancel
HISTORY = list(map(list(CHANNELS).index, ("trend", "quiet")))
HISTORY_RELEVANCE = 0.4
WILDEST = 3.0  # standard deviations, of a number that is a label


def evidence_of_conflict(own: Examples, others: Examples, classes: int) -> float:
    """Log odds. For numbers, `classes` is 0."""
    both = joined([own, others])
    usable = _are_usually_read(own.inputs) & _are_usually_read(others.inputs)
    is_own = np.arange(len(both.targets)) < len(own.targets)
    targets, lasting = _standard_targets(both.targets, classes), _closeness(both)
    if not (usable.any() and targets[~is_own].std(0).any()):  # then the others know no rule
        return 0.0
    seen = _seen(both.inputs, usable)
    # Mostly a few sensors tell nearly all. The rest would tell places apart by mere chance.
    telling = np.maximum(*(_correlations(seen[rows], targets[rows]) for rows in (is_own, ~is_own)))
    seen *= telling
    linear = seen @ seen.T / (np.square(seen).sum(1).mean() + TINY)
    shared = 1 + linear + np.exp(2 * linear - linear.diagonal()[:, None] - linear.diagonal())
    apart = shared + np.outer(is_own, is_own) * OWN_RULE * (1 + linear)
    shared_fit, apart_fit = (_best_fit(each, lasting, targets) for each in (shared, apart))
    return float((apart_fit - shared_fit) * np.sqrt(worth(own, classes).mean()))


def joined(parts: list[Examples]) -> Examples:
    inputs = Inputs(*map(np.concatenate, zip(*(each.inputs for each in parts), strict=True)))
    rest = (name for name in Examples._fields if name != "inputs")
    columns = {name: np.concatenate([getattr(each, name) for each in parts]) for name in rest}
    return Examples(inputs=inputs, **columns)


def taken(examples: Examples, rows: NDArray[np.bool_]) -> Examples:
    columns = {name: each[rows] for name, each in examples._asdict().items() if name != "inputs"}
    return Examples(inputs=Inputs(*(part[rows] for part in examples.inputs)), **columns)


def centre_and_scale(values: Floats | Numbers) -> tuple[Floats, Floats]:
    """For each column. One that is always missing, or never moves, has a scale of 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        ends = np.nanquantile(values.astype(float), [0.03, 0.97], 0, method="nearest")
        tame = np.clip(values, *ends)  # a glitch must not set the scale
        centre, scale = np.nanmean(tame, 0), 1 / np.nanstd(tame, 0)
    return np.nan_to_num(centre).astype("f"), np.nan_to_num(scale, posinf=0).astype("f")


def worth(examples: Examples, classes: int) -> Numbers:
    """Of each label: less than 1 where others of its run are near in time, as in one sitting."""
    order = np.lexsort((examples.steps, examples.places))
    is_turn = np.diff(examples.targets[order], prepend=0) != 0
    runs = is_turn.cumsum()[order.argsort()] * bool(classes)
    return np.asarray(1 / (_closeness(examples) * (runs[:, None] == runs)).sum(1))


def _closeness(examples: Examples) -> Numbers:
    """[r, r], from 0 to 1."""
    steps, places = examples.steps, examples.places
    return np.asarray(
        np.exp(-np.abs(steps[:, None] - steps) / FRESH_FRAMES) * (places[:, None] == places)
    )


def _standard_targets(targets: Numbers, classes: int) -> Numbers:
    """[r, k] around 0."""
    if classes:
        table = (targets[:, None] == np.unique(targets)).astype(float)
        return np.asarray(table - table.mean(0))[:, : 1 if table.shape[1] == 2 else None]
    centre, scale = centre_and_scale(targets[:, None])
    return np.asarray(np.clip((targets[:, None] - centre) * scale, -WILDEST, WILDEST))


def _seen(inputs: Inputs, usable: NDArray[np.bool_]) -> Numbers:
    now = features(inputs, *centre_and_scale(levels(inputs)))[:, usable]
    past = inputs.history[:, usable][..., HISTORY].reshape(len(now), -1)
    centre, scale = centre_and_scale(past)
    past = HISTORY_RELEVANCE * np.nan_to_num(np.arctan((past - centre) * scale))
    return np.hstack([now, past]).astype(float)


def _correlations(seen: Numbers, targets: Numbers) -> Numbers:
    """Squared, for each column."""
    x, y = seen - seen.mean(0), targets - targets.mean(0)
    return np.asarray(np.square(x.T @ y).sum(1) / (np.square(x).sum(0) * np.square(y).sum() + TINY))


def _are_usually_read(inputs: Inputs) -> NDArray[np.bool_]:
    """A sensor that a place lacks says nothing of how it differs."""
    return np.asarray(np.isfinite(levels(inputs)).mean(0) > 0.5)


def _best_fit(signal: Numbers, lasting: Numbers, targets: Numbers) -> float:
    """The log likelihood of the targets, at the noise and the scale that suit them best."""
    fits, passing = [], np.eye(len(signal))
    for share in LASTING_SHARES:
        for noise in NOISES:
            covariance = signal + noise * (share * lasting + (1 - share) * passing)
            misfit = (targets * np.linalg.solve(covariance, targets)).sum()
            scale = max(misfit / targets.size, LEAST_NOISE * targets.var() / noise)
            size = targets.shape[1] * np.linalg.slogdet(covariance)[1]
            fits.append(-(targets.size * np.log(scale) + misfit / scale + size) / 2)
    return float(max(fits))
