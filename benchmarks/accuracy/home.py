"""A simulated home office, whose sensors all mislead in their own way.

Daylight outshines the lamp, and the lamp is sometimes left on. CO2 lags behind the person by up to
two hours, and falls whenever the window is open. The heating follows the clock. Homes differ in all
of this, and only every second one has a motion sensor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from edge_runtime.config.records import Floats

CLASSES = ("empty", "occupied")
EVERY = 10  # seconds between frames
HOUR = 3600 // EVERY
DAY = 24 * HOUR

Signal = NDArray[np.float64]


class Home(NamedTuple):
    sensors: tuple[str, ...]
    readings: Floats  # [frames, sensors], from midnight on
    occupied: NDArray[np.int64]  # [frames]


def simulate(seed: int, days: int, forgets_lamp: bool = False) -> Home:
    """With `forgets_lamp`, it is left on after the last visit of the first day that has one."""
    random = np.random.default_rng(seed)
    frames = days * DAY
    hour = np.arange(frames) / HOUR % 24
    visits = [visit for day in range(days) for visit in _visits(random, day)]
    occupied = _during(visits, frames)

    clouds = np.repeat(random.uniform(0.25, 1, days), DAY) * np.exp(
        0.3 * _wander(random, frames, 1)
    )
    sun = np.clip(np.cos((hour - 13) * np.pi / random.uniform(9, 15)), 0, None) * clouds
    sun *= np.abs(hour - 13) < 8
    daylight = random.uniform(150, 900) * sun
    lamp, dim = np.zeros(frames), random.uniform(100, 300)
    for (start, end), (back, _) in zip(visits, [*visits[1:], (frames, 0)], strict=True):
        lamp[start:end] = np.maximum.accumulate(daylight[start:end] < dim) | lamp[start - 1].astype(
            bool
        )
        lamp[end:back] = lamp[end - 1] * (random.random() < 0.2)
        if forgets_lamp and start // DAY == visits[0][0] // DAY < back // DAY:
            lamp[end:back] = 1

    airings = [
        (at, at + random.integers(5, 25) * HOUR // 60) for at in _some(random, occupied, 0.15)
    ]
    window = _during(airings, frames)
    renewal = (1 / random.uniform(0.6, 2) + 5 * window) / HOUR
    breath, excess = random.uniform(300, 700) / HOUR, np.zeros(frames)
    for at in range(1, frames):
        excess[at] = excess[at - 1] * (1 - renewal[at]) + breath * occupied[at]

    heating = _lag((hour > random.uniform(5, 8)) & (hour < 22), 1.5)
    warmth = 2.5 * heating + 1.5 * _lag(sun, 2) + 0.6 * _lag(occupied, 1) - 3 * _lag(window, 0.5)
    passings = [(at, at + random.integers(1, 4)) for visit in visits for at in visit]

    def reported(values: Signal, noise: float, step: float, seconds: int) -> Signal:
        seen = np.round((values + random.normal(0, noise, frames)) / step) * step
        return np.repeat(seen[:: seconds // EVERY], seconds // EVERY)

    outdoors = 430 + 15 * _wander(random, frames, 12)
    damp = 45 + 4 * _wander(random, frames, 36) + excess / 250 - 2 * warmth
    columns = {
        "co2": reported(outdoors + _lag(excess, 0.05), 6, 1, 30),
        "light": reported(daylight + random.uniform(150, 400) * lamp, 1, 1, 30).clip(0),
        "temperature": reported(18 + warmth + 0.7 * _wander(random, frames, 36), 0.03, 0.1, 60),
        "humidity": reported(damp, 0.2, 0.1, 60),
        "door": _during(passings, frames),
    }
    if seed % 2:  # it misses someone who sits still, and now and then sees the cat
        moves = [*_some(random, occupied, random.uniform(8, 30)), *_some(random, 1 - occupied, 0.1)]
        columns["motion"] = _during([(at, at + 6) for at in moves], frames)
    readings = np.column_stack(list(columns.values())).astype(np.float32)
    return Home(tuple(columns), readings, occupied.astype(np.int64))


def _visits(random: np.random.Generator, day: int) -> list[tuple[int, int]]:
    """Morning, afternoon and evening, of which any may be left out."""
    hours = np.array([[8.5, 12], [13.2, 17], [19.5, 22]]) + random.normal(0, 0.5, (3, 2))
    edges = ((24 * day + np.sort(hours.ravel())) * HOUR).astype(int).reshape(3, 2)
    happens = random.random(3) < [0.75, 0.75, 0.5]
    return [(int(start), int(end)) for start, end in edges[happens] if start < end]


def _during(spans: list[tuple[int, int]], frames: int) -> Signal:
    signal = np.zeros(frames)
    for start, end in spans:
        signal[start:end] = 1
    return signal


def _some(random: np.random.Generator, when: Signal, hourly: float) -> NDArray[np.int64]:
    return np.flatnonzero(random.random(len(when)) < when * hourly / HOUR)


def _lag(signal: Signal | NDArray[np.bool_], hours: float) -> Signal:
    share = 1 / (hours * HOUR)
    return np.asarray(lfilter([share], [1, share - 1], signal.astype(float)))


def _wander(random: np.random.Generator, frames: int, hours: float) -> Signal:
    """Noise with a spread of about 1, which takes so many hours to change."""
    return _lag(random.standard_normal(frames), hours) * np.sqrt(2 * hours * HOUR)
