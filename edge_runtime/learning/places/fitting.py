"""Fitting a place's adaptation to its labels. Shapes: r rows, k classes or 1 for a number."""

from collections.abc import Callable

import numpy as np

from edge_runtime.config.records import Examples, Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import Adaptation, features, levels
from edge_runtime.learning.edge.ridge import Numbers, fit_ridge
from edge_runtime.learning.places.conflict import centre_and_scale, joined, worth
from edge_runtime.tasks import task_for
from edge_runtime.tasks.estimate.task import COVERAGE

Shared = Callable[[Inputs], Floats]  # the shared network's output for a batch

COPIES, HIDDEN_SHARE = 4, 0.2  # of each row, all but the first with some of its inputs hidden
BORROWED_LABELS = 3.0  # what the others' labels of a class weigh where it has none of its own
CLASS_PENALTY, NUMBER_PENALTY = 0.1, 1.0  # on the slopes
KEPT_PENALTY = 0.05  # for a number, the network's own value is the first thing to lean on
STEPS = 200
DOUBT = 2.0  # labels: with so many, the odds are halved in their logarithm
UNTAUGHT = -50.0
FOLDS = 6


def fit_adaptation(own: Examples, others: Examples, spec: ModelSpec, shared: Shared) -> Adaptation:
    pooled, own_levels = joined([own, others]), levels(own.inputs)
    centre = centre_and_scale(own_levels)[0]
    pooled_centre, scale = centre_and_scale(levels(pooled.inputs))
    scale *= np.isfinite(own_levels).any(0)
    evidence = worth(own, len(spec.classes))
    rows, weights = own, np.sqrt(evidence)
    if spec.classes:
        lacking = ~np.isin(others.targets, own.targets)
        alike = (others.targets[:, None] == others.targets).sum(1)
        rows, weights = pooled, np.append(weights, lacking * BORROWED_LABELS / alike)
        centre = pooled_centre if lacking.any() else centre
    inputs = _with_outages(rows.inputs, np.random.default_rng(spec.seed))
    outputs = shared(inputs)
    scores, seen = task_for(spec).score(outputs), features(inputs, centre, scale)
    targets, weights = np.tile(rows.targets, COPIES), np.tile(weights, COPIES) / COPIES
    fitted: tuple[object, ...]
    if spec.classes:
        fitted = *_fit_classes(scores, seen, targets, weights), DOUBT / evidence.sum()
    else:
        fitted = _fit_number(outputs, seen, targets, weights)
    return Adaptation(centre, scale, *(np.asarray(each, np.float32) for each in fitted))


def _with_outages(inputs: Inputs, random: np.random.Generator) -> Inputs:
    readings, history = (np.concatenate([part] * COPIES) for part in inputs)
    hidden = random.random(readings.shape) < HIDDEN_SHARE
    hidden[: len(inputs.readings)] = False
    readings[hidden] = history[hidden] = np.nan
    return Inputs(readings, history)


def _fit_classes(
    scores: Floats, seen: Floats, targets: Numbers, weights: Numbers
) -> tuple[Numbers, Numbers, Numbers]:
    """A logistic regression, by Nesterov's method. torch's optimisers would cost 70 MB."""
    classes = scores.shape[1]
    truth, x = np.eye(classes)[targets.astype(int)], np.column_stack([seen, np.ones(len(seen))])
    own, untaught = scores - scores.mean(1, keepdims=True), np.where(truth.any(0), 0, UNTAUGHT)
    rate = 2 / (weights @ ((x**2).sum(1) + (own**2).sum(1)) + 4 * CLASS_PENALTY)

    def slope(at: Numbers) -> Numbers:
        logits = at[0] * own + x @ at[1:].reshape(-1, classes) + untaught
        odds = np.exp(logits - logits.max(1, keepdims=True))
        misses = weights[:, None] * (odds / odds.sum(1, keepdims=True) - truth)
        return np.asarray(np.append((misses * own).sum(), x.T @ misses) + 2 * CLASS_PENALTY * at)

    now = before = np.zeros(1 + x.shape[1] * classes)
    for step in range(STEPS):
        ahead = now + step / (step + 3) * (now - before)
        before, now = now, ahead - rate * slope(ahead)
    table = now[1:].reshape(-1, classes)
    return now[0], table[:-1], table[-1] + untaught


def _fit_number(
    outputs: Floats, seen: Floats, targets: Numbers, weights: Numbers
) -> tuple[float, Numbers, list[float], float]:
    """A ridge regression. The range is widened to what it misses on labels that it has not seen."""
    values, lows, highs = outputs.astype(float).T
    unit, value_unit = (float(each.std()) or 1.0 for each in (targets, values))
    x, y = np.column_stack([values / value_unit, seen]), targets / unit
    penalties = np.append(KEPT_PENALTY, np.full(seen.shape[1], NUMBER_PENALTY))

    def fit(chosen: Numbers) -> tuple[Numbers, float]:
        return fit_ridge(x, y, weights * chosen + 1e-9, penalties, 0.5)

    count = len(y) // COPIES
    folds = np.tile(np.arange(count) * FOLDS // count, COPIES)
    misses = np.zeros(len(y))
    for fold in np.unique(folds):
        slopes, intercept = fit(folds != fold)
        misses += (folds == fold) * (y - x @ slopes - intercept) * unit
    reach = np.where(misses > 0, highs - values, values - lows) + 1e-9 * unit
    doubt = np.quantile(np.abs(misses / reach)[:count], COVERAGE) * (1 + DOUBT / count)
    slopes, intercept = fit(np.ones(len(y)))
    return slopes[0] * unit / value_unit, slopes[1:, None] * unit, [intercept * unit], float(doubt)
