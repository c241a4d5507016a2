"""A coarse picture of the labelled frames: what is familiar, and how to make up more like them.

A model that goes on learning without its labels must rehearse something, or the first new label
undoes it. The picture is a few groups of frames, each known by its mean and spread, so it holds no
reading and no time. Shapes: g groups, r rows, n inputs, c columns: the reading and its history.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.layout import Rearrange
from edge_runtime.config.records import Arrays, Floats, Inputs
from edge_runtime.sensing.history import CHANNELS, WILD

GROUPS = 16  # enough for a room's or a machine's modes; but each class has at least one
SMALLEST_GROUP = 4  # the mean of fewer frames is blurred, or it would give them away
BLUR = 0.25  # of the spread over all frames; enough to hide a reading, and not a group
PREFIX = "summary."
_COLUMNS = ("reading", *CHANNELS)
READING, HELD, FRESHNESS, TREND = map(_COLUMNS.index, ("reading", "held", "freshness", "trend"))


def summarise(inputs: Inputs, targets: NDArray[np.int64], weights: Floats) -> Arrays:
    columns = np.concatenate([inputs.readings[..., None], inputs.history], 2)  # [r, n, c]
    classes = np.unique(targets)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # an input that was always missing
        overall = np.nanstd(columns, 0)
        scaled = np.nan_to_num((columns - np.nanmean(columns, 0)) / overall, posinf=0, neginf=0)
        scaled = np.arctan(scaled.reshape(len(columns), -1))
        groups = [
            group
            for target in classes
            for group in _split(scaled, np.flatnonzero(targets == target), GROUPS // len(classes))
        ]
        mean = np.array([np.nanmean(columns[rows], 0) for rows in groups])
        spread = np.array([np.nanstd(columns[rows], 0) for rows in groups])
    present = ~np.isnan(inputs.readings)
    is_switch = ((inputs.readings == 0) | (inputs.readings == 1) | ~present).all(0)
    is_few = np.array([np.count_nonzero(present[rows], 0) < SMALLEST_GROUP for rows in groups])
    blur = np.random.default_rng(len(columns)).normal(0, BLUR, mean.shape) * overall
    parts: dict[str, Any] = {
        "weight": [weights[rows].sum() for rows in groups],
        "target": [targets[rows[0]] for rows in groups],
        "mean": mean + blur * (is_few & ~is_switch)[..., None],
        "spread": spread,
        "present": [present[rows].mean(0) for rows in groups],
        "is_switch": is_switch[None],
    }
    return {PREFIX + name: np.asarray(part, np.float32) for name, part in parts.items()}


def group_ranges(readings: Floats, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The low and high ends [GROUPS, n] of groups of like frames, from `readings` [r, n]."""
    scaled = (readings - centre) * scale
    groups = _split(np.nan_to_num(np.arctan(scaled)), np.arange(len(scaled)), GROUPS)
    low, high = (
        np.resize([end.reduce(scaled[rows]) for rows in groups], (GROUPS, len(scale)))
        for end in (np.fmin, np.fmax)
    )
    # Rounded, so that none is a reading. A group that never heard an input takes any value of it.
    step = BLUR / np.where(scale > 0, scale, np.nan)
    low, high = centre + np.floor(low / BLUR) * step, centre + np.ceil(high / BLUR) * step
    return np.nan_to_num(low, nan=-WILD), np.nan_to_num(high, nan=WILD)


def kept_summary(state: Arrays, rearrange: Rearrange) -> Arrays:
    """The summary within a trainer's state, for today's inputs."""
    parts: dict[str, Any] = {name: part for name, part in state.items() if name.startswith(PREFIX)}
    return {name: rearrange(part, 1) if part.ndim > 1 else part for name, part in parts.items()}


def total_weight(summary: Arrays) -> float:
    return float(np.sum(summary[PREFIX + "weight"]))


def make_up(summary: Arrays, count: int, random: np.random.Generator) -> Inputs:
    parts: dict[str, Any] = {name.removeprefix(PREFIX): part for name, part in summary.items()}
    shares = parts["weight"].cumsum() / parts["weight"].sum()
    groups = random.permutation(shares[:-1].searchsorted((np.arange(count) + 0.5) / count))
    mean = parts["mean"][groups]
    columns = mean + parts["spread"][groups] * random.standard_normal(mean.shape)
    values, chance = columns[..., HELD], random.random((2, *mean.shape[:2]))
    values = np.where(np.isnan(values), columns[..., READING], values)  # a list has no history
    is_on = np.where(np.isnan(values), np.nan, chance[0] < mean[..., HELD])
    values = np.where(parts["is_switch"] > 0, is_on, values)
    present = chance[1] < parts["present"][groups]
    columns[..., READING], columns[..., HELD] = np.where(present, values, np.nan), values
    columns[..., FRESHNESS] = np.where(present, 1, columns[..., FRESHNESS].clip(0, 1))
    columns[..., TREND + 1 :] = columns[..., TREND + 1 :].clip(0)  # sizes and times
    made = columns.astype(np.float32)
    return Inputs(made[..., READING], made[..., READING + 1 :])


def _split(scaled: Floats, rows: NDArray[np.int64], count: int) -> list[NDArray[np.int64]]:
    """Up to `count` groups: the most scattered one is cut in two across its length, and so on."""
    groups = [rows]
    for _ in range(count - 1):
        scatter = [
            len(each) * scaled[each].var(0).sum() * (len(each) >= 2 * SMALLEST_GROUP)
            for each in groups
        ]
        if not max(scatter):
            break
        widest = groups.pop(int(np.argmax(scatter)))
        centred = scaled[widest] - scaled[widest].mean(0)
        along = centred @ (centred[:, centred.var(0).argmax()] @ centred)  # roughly its length
        cut = np.clip(np.count_nonzero(along < 0), SMALLEST_GROUP, len(widest) - SMALLEST_GROUP)
        groups += np.split(widest[along.argsort()], [cut])
    return groups
