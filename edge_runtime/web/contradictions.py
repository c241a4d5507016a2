"""Labels that the rest contradict: at moments with much the same readings, others were given.

The model cannot be asked, since it has learned the wrong label too. Frames that were labelled
together are a group: they cannot vouch for each other, and they have one vote between them.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Floats, Inputs, Target

# In standard deviations, over the sensors that tell the labels apart. Numbers change gradually.
NEAR_FOR_CLASSES, NEAR_FOR_NUMBERS = 0.75, 1.5
VOTERS = 7  # the nearest groups
MOST_VOTES = 3.0  # of one group, however many frames it has
MAJORITY = 3  # times the votes that agree
FAR = 3.0  # a number must be this many times further off than is usual, and than its voters differ


def contradictions(
    inputs: Sequence[Inputs],
    targets: Sequence[Target],
    groups: Sequence[int],
    weights: Sequence[float],
) -> list[Target | None]:
    """For each frame, what the others say it was if that is something else.

    `weights` are those of each frame's whole group.
    """
    if len(set(groups)) < 3 or len({type(target) for target in targets}) > 1:
        return [None] * len(targets)
    is_number = not isinstance(targets[0], str)
    if is_number:
        outcomes = np.argsort(np.argsort(targets))[:, None].astype(np.float32)  # ranks
    else:
        outcomes = (np.array(targets)[:, None] == list(set(targets))).astype(np.float32)
    readings = np.array([each.readings for each in inputs])
    reach = NEAR_FOR_NUMBERS if is_number else NEAR_FOR_CLASSES
    voters = _voters(readings, outcomes, np.array(groups), reach)
    if is_number:
        return _odd_numbers(list(map(float, targets)), voters)
    votes = np.minimum(weights, MOST_VOTES)
    groups_of = Counter(target for target, _ in set(zip(targets, groups, strict=True)))
    found: list[Target | None] = []
    for at, target in enumerate(targets):
        tally: Counter[Target] = Counter()
        for voter in voters[at]:
            tally[targets[voter]] += votes[voter]
        agreeing = tally.pop(target, 0)
        other, against = max(tally.items(), key=lambda item: item[1], default=(None, 0))
        # A class's first label is unlike the rest as a matter of course.
        is_outvoted = against >= max(2, votes[at], MAJORITY * agreeing) and groups_of[target] > 1
        found.append(other if is_outvoted else None)
    return found


def _voters(
    readings: Floats, outcomes: Floats, groups: NDArray[np.int64], reach: float
) -> list[list[int]]:
    """For each frame, the nearest frame of each of the nearest other groups."""
    scores = _standard(readings)
    present = ~np.isnan(readings)
    correlations = (
        np.einsum("fi,fo->io", scores, _standard(outcomes)) / np.maximum(present.sum(0), 1)[:, None]
    )
    relevance = np.abs(correlations).max(1) ** 4
    voters = []
    for at, group in enumerate(groups):
        shared = (present & present[at]) * relevance
        distances = ((scores - scores[at]) ** 2 * shared).sum(1)
        totals = shared.sum(1)
        is_near = (
            (totals > relevance.sum() / 2) & (distances < reach**2 * totals) & (groups != group)
        )
        near = np.flatnonzero(is_near)
        near = near[np.argsort(distances[near] / totals[near], kind="stable")]
        nearest: dict[int, int] = {}
        for other in near.tolist():
            nearest.setdefault(int(groups[other]), other)
            if len(nearest) == VOTERS:
                break
        voters.append(list(nearest.values()))
    return voters


def _odd_numbers(targets: list[float], voters: list[list[int]]) -> list[Target | None]:
    said = {at: [targets[each] for each in near] for at, near in enumerate(voters) if near[2:]}
    middles = {at: _quantile(numbers, 0.5) for at, numbers in said.items()}
    errors = {at: abs(targets[at] - middle) for at, middle in middles.items()}
    usual = _quantile([0.0, *errors.values()], 0.75)
    least = max(FAR * usual, _quantile(targets, 0.75) - _quantile(targets, 0.25))
    return [
        middles[at] if at in said and errors[at] > max(least, np.ptp(said[at])) else None
        for at in range(len(targets))
    ]


def _quantile(numbers: list[float], share: float) -> float:
    """numpy's own would load numpy.ma, which costs the gateway 2 MB."""
    return sorted(numbers)[int(share * len(numbers))]


def _standard(columns: Floats) -> Floats:
    """In standard deviations from the mean, with 0 for a missing value."""
    counts = np.maximum(np.isfinite(columns).sum(0), 1)
    centred = np.nan_to_num(columns - np.nansum(columns, 0, float) / counts)
    deviations = np.sqrt((centred**2).sum(0) / counts)
    scores: Floats = (centred / np.where(deviations, deviations, 1)).astype(np.float32)
    return scores
