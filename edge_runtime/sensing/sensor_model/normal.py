"""What normal running looks like, and how far each frame is from it."""

import numpy as np

from edge_runtime.sensing.sensor_model.batch import Batch
from edge_runtime.sensing.sensor_model.departures import DYNAMIC, STATIC, Departures
from edge_runtime.sensing.sensor_model.limits import Limits
from edge_runtime.sensing.sensor_model.moments import Doubles, Flags
from edge_runtime.sensing.sensor_model.relations import Relations
from edge_runtime.sensing.sensor_model.warm_up import WarmUp

ROUNDING_STEPS = 1.5  # no limit is finer than so many steps of the input's resolution...
LEAST_CHANGE = 0.05  # ...and no dynamic one finer than this share of its standard deviation
FLAT_SHARE, FLAT_AT_ZERO = 0.05, 0.5  # by which an input that has never moved may move
ACCEPTED_SHARE = 0.25  # what accepted frames weigh at least, beside all that was learned before
FEWEST_READINGS = 30  # of an input that seldom speaks
YOUTH = 1 / 3  # of the warm-up: for so long a new input is only learned, and as long again unjudged


class Normal:
    LEARNED = ("seen", "age", "unexplained")
    PRESENT = ()

    def __init__(self, inputs: int, warm_up: WarmUp, sensitivity: float) -> None:
        self.relations, self.limits = Relations(inputs), Limits(inputs)
        self.departures = Departures(inputs)
        self.seen = np.zeros(inputs)  # readings learned...
        self.age = np.zeros(inputs)  # ...and frames since the first
        self.unexplained = np.zeros(
            (2, inputs)
        )  # by the relations that the limits were learned for
        self.residuals: Doubles = np.zeros((2, inputs))
        self.used = np.zeros((2, inputs), bool)  # in this frame and the one before
        self._frames = np.zeros((2, inputs))
        self._has_learned = False  # since the last refit
        self._calm_signals = self.departures.signals.copy()  # at the end of the last batch learned
        self.warm_up, self._sensitivity = warm_up, sensitivity
        self.refit(np.zeros(inputs))

    def judge(self, readings: Doubles, present: Flags, believed: Flags) -> float:
        """The next frame's score. An input that is not believed only gets its static residual."""
        self._frames[1], self.used[1] = self._frames[0], self.used[0]
        np.copyto(self._frames[0], readings, where=present)
        used = np.logical_and(believed, self.is_usable, out=self.used[0])
        self.residuals = self.relations.residuals(self._frames, self.used)
        self.departures.smooth(self.residuals, used)
        return self.departures.judge(used)

    def furthest(self, present: Flags) -> float:
        """The largest static residual of this one frame, liars' included, in units of its limit."""
        sizes = np.abs(self.residuals[STATIC]) / self.static_limits[0]
        return float(sizes.max(initial=0, where=present & self.is_judged))

    def note(self, batch: Batch, at: int) -> None:
        batch.signals[at], batch.residuals[at] = self.departures.signals, self.residuals
        np.multiply(self.relations.shares, self.used[0], out=batch.shares[at])

    def skip(self) -> None:
        self.used[0] = False

    def learn(self, batch: Batch, resolution: Doubles, is_open: bool) -> None:
        """If `is_open`, whatever the batch shows is normal."""
        memory, rows = self.warm_up.memory, batch.rows[:, :2].reshape(batch.size, -1)
        if self.warm_up.is_over:
            self.relations.moments.fade(1 - batch.size / memory)
        self.relations.learn(rows, batch.believed, batch.is_known, batch.uncertainty)
        self._keep_widening()
        self._has_learned = True
        self.age += batch.size * batch.is_known
        self.seen += batch.is_believed.sum(0) * batch.is_known
        if is_open and batch.is_surprising:  # a new mode, which the relations may now explain
            self._relate(resolution)
            self._judge_again(batch)
        self._calm_signals = batch.signals[-1]
        is_young = (self.age < 2 * YOUTH * self.warm_up.span) | ~self.is_judged
        is_open &= batch.is_surprising or not self.warm_up.is_over
        noise = batch.residuals[:, DYNAMIC]
        self.limits.learn(batch.signals, noise, batch.shares, memory, is_young | is_open)

    def accept(self, batch: Batch, resolution: Doubles) -> None:
        """Make these frames normal, beside what was normal before."""
        moments = self.relations.moments
        weight = max(1.0, ACCEPTED_SHARE * moments.weight.max() / batch.size)
        rows = batch.rows[:, :2].reshape(batch.size, -1)
        self.relations.learn(rows, batch.believed, batch.is_known, batch.uncertainty, weight)
        self._has_learned = False
        self._relate(resolution)
        self._keep_widening()
        self._has_learned = True
        self._judge_again(batch)
        self.limits.cover(batch.signals)
        self.departures.clear()
        self.refit(resolution)

    def refit(self, resolution: Doubles) -> None:
        relations, warm_up, limits = self.relations, self.warm_up, self.limits
        self._relate(resolution)
        enough = YOUTH * warm_up.span
        # Relations from fewer frames are so crude that their residuals would pass for usual.
        mature = enough if warm_up.is_over else min(enough, 4 * len(self.seen) + 50)
        self.is_usable = (self.age >= mature) & (self.seen >= min(mature, FEWEST_READINGS))
        level = np.abs(relations.mean[: len(self.seen)])
        flat = np.where(level > 0, FLAT_SHARE * level, FLAT_AT_ZERO)
        self.least_change = np.where(relations.deviation > 0, ROUNDING_STEPS * resolution, flat)
        floors = np.maximum(
            self.least_change, np.outer([0, 1, 1], LEAST_CHANGE * relations.deviation)
        )
        frames = relations.moments.weight[: len(self.seen)]
        sizes = np.maximum(
            limits.limits(frames, relations.persistence, self._widening, self._sensitivity),
            floors + 1e-30,
        )
        # Until they are known, limits only keep a surprise from counting for too much.
        sizes[:, limits.frames < 1] = np.inf
        self.static_limits = sizes[:, STATIC]
        is_judged = limits.frames >= 1
        if warm_up.is_over:
            is_judged = (limits.frames >= min(enough, FEWEST_READINGS)) & (self.age >= 2 * enough)
        self.persistence = limits.persistence()
        self.is_judged = is_judged[STATIC]
        self.departures.limit(sizes, is_judged, limits.noise)

    def forget(self, at: int) -> None:
        self.relations.forget(at)
        self.limits.forget(at)
        self.departures.clear(at)
        self.seen[at] = self.age[at] = 0

    def _relate(self, resolution: Doubles) -> None:
        """A sensor that has left, or has begun to round, widens its neighbours' limits.

        What frames have changed does not, or a slow fault would widen its own limit.
        """
        self.relations.refit(resolution)
        if self._has_learned:
            self.unexplained[:], self._has_learned = self.relations.unexplained, False
        self._widening = self.limits.widening(self.unexplained, self.relations.unexplained)

    def _keep_widening(self) -> None:
        self.limits.square += self._widening
        self._widening = 0 * self._widening

    def _judge_again(self, batch: Batch) -> None:
        departures = Departures(len(self.seen))
        departures.limit(departures.signals + np.inf, self.is_usable, self.limits.noise)
        departures.signals[:] = self._calm_signals
        used = np.zeros_like(self.used)
        for at, is_used in enumerate(batch.is_believed & self.is_usable):
            used[1], used[0] = used[0], is_used
            batch.residuals[at] = self.relations.residuals(batch.rows[at, :2], used)
            departures.smooth(batch.residuals[at], is_used)
            batch.signals[at], batch.shares[at] = (
                departures.signals,
                self.relations.shares * is_used,
            )
        self.departures.signals[:] = departures.signals
