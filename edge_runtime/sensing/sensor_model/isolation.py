"""Fault isolation: whether some inputs alone are to blame, and whether labels vouch for them."""

import math

import numpy as np

from edge_runtime.config.records import LabelledGroups
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.normal import Normal

RIVAL = 0.8  # of the largest gap: an input whose gap is this large may as well be the one
CLEARLY_FURTHER = 1.0  # standard deviations from its mean, by which one of the rivals must lead
LIKE = 3.0  # two gaps are alike within this factor
SHOWN_GAP = 2.0  # times what the others leave unexplained
TELLING = 0.25  # the share of a class's labels that must show a gap
UNIT_TOLERANCE, FAHRENHEIT_TOLERANCE = 0.2, 1.5
FAR_OUT = 2.0  # standard deviations, and times as far as after the leap


def gaps_if_alone(normal: Normal, readings: Doubles, used: Flags, blamed: Flags) -> Doubles | None:
    """Each reading less what the others imply, if the rest are the most and agree without them."""
    rest = used & ~blamed
    if np.count_nonzero(rest) <= np.count_nonzero(blamed):
        return None
    gaps = normal.relations.static(readings, rest)
    departs = (np.abs(gaps) > normal.static_limits[0]) & rest & normal.is_judged
    return None if departs.any() else gaps


def leading_input(normal: Normal, readings: Doubles, used: Flags) -> int | None:
    """The one that explains a departure best. Of a pair, it is the one that has moved away."""
    relations = normal.relations
    varies = used & (relations.deviation > 0)
    if not varies.any():
        return None
    spread = np.where(varies, relations.unexplained[0], np.inf)
    size = np.abs(relations.static(readings, used)) / spread
    rivals = np.flatnonzero(varies & (size >= RIVAL * size.max()))
    distance = np.abs(readings - relations.mean[: len(used)])[rivals] / relations.deviation[rivals]
    first, *others = np.sort(distance)[::-1]
    return (
        None if others and first - others[0] < CLEARLY_FURTHER else int(rivals[distance.argmax()])
    )


def labels_show_gap(normal: Normal, groups: LabelledGroups, at: int, gap: float) -> bool:
    """Whether such a gap tells classes apart. A lie that was labelled shows in all of them."""
    shown = np.zeros(len(groups.centres))
    for group, centre in enumerate(groups.centres.astype(float)):
        if not math.isnan(centre[at]):
            used = ~np.isnan(centre) & normal.is_usable
            used[at] = False
            shown[group] = normal.relations.static(np.nan_to_num(centre), used)[at] * np.sign(gap)
    least = max(abs(gap) / LIKE, min(SHOWN_GAP * normal.relations.unexplained[0, at], abs(gap) / 2))
    return _tells_apart(groups, (shown > least) & (shown < LIKE * abs(gap)))


def labels_show_value(groups: LabelledGroups, at: int, value: float) -> bool:
    """Whether the input rests at exactly this value in some class."""
    return _tells_apart(groups, np.isclose(groups.centres[:, at], value, rtol=1e-5, atol=0))


def labels_show_beyond(groups: LabelledGroups, at: int, end: float, reading: float) -> bool:
    """Whether some class lies past this end of the input's range, on the reading's side."""
    return _tells_apart(groups, (groups.centres[:, at] - end) * (reading - end) > 0)


def has_returned(normal: Normal, at: int, reading: float, before: float) -> bool:
    """Whether a leap is from far out back to the input's usual readings."""
    mean, deviation = normal.relations.mean[at], normal.relations.deviation[at]
    return bool(abs(before - mean) > FAR_OUT * max(deviation, abs(reading - mean)))


def looks_like_another_unit(reading: float, before: float) -> bool:
    """A power of ten, or Celsius and Fahrenheit."""
    celsius, fahrenheit = sorted((reading, before))
    power = math.log10(reading / before) if reading * before > 0 else 0.0
    is_power = round(power) != 0 and abs(power - round(power)) < math.log10(1 + UNIT_TOLERANCE)
    return is_power or abs(1.8 * celsius + 32 - fahrenheit) < FAHRENHEIT_TOLERANCE


def causes(normal: Normal, readings: Doubles, departing: list[int]) -> list[int]:
    """The furthest first, and without those that depart only because it does."""
    relations, used = normal.relations, normal.used[0].copy()
    gaps = np.abs(normal.residuals[0])
    sizes = gaps / np.maximum(relations.unexplained[0], normal.least_change / 3 + 1e-30)
    first, *others = sorted(departing, key=lambda at: -sizes[at])
    used[first] = False
    left = np.abs(relations.static(np.nan_to_num(readings), used)) if others else gaps
    return [first, *(at for at in others if sizes[at] < SHOWN_GAP or left[at] > gaps[at] / LIKE)]


def _tells_apart(groups: LabelledGroups, shows: Flags) -> bool:
    """Whether much of one class shows it, and far less of the others."""
    total = np.bincount(groups.targets, groups.weights) + 1e-9
    shown = np.bincount(groups.targets, groups.weights * shows)
    own, others = shown / total, (shown.sum() - shown) / (total.sum() - total + 1e-9)
    return bool(((own >= TELLING) & (others <= TELLING * own)).any())
