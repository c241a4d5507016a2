"""Training the edge network's head for numbers."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.config.records import Arrays, Examples, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.forest import TINY
from edge_runtime.learning.edge.number_network import BINS, NumberNet
from edge_runtime.learning.edge.number_record import LEAST_ERROR, NumberRecord
from edge_runtime.learning.edge.replay import Rows
from edge_runtime.learning.edge.ridge import Numbers, fit_ridge, weighted_quantile
from edge_runtime.learning.edge.runs import Runs
from edge_runtime.learning.edge.scaling import Columns
from edge_runtime.learning.edge.trainer import EdgeTrainer
from edge_runtime.learning.frame_sample import SampleFrames

TRIMMED = 0.02  # the share of labels that may be wild without moving the scale; at least one may
WILD_MARGIN = 3.0  # times the furthest of the others: a label counts as no further than this
FEWEST_LEVELS = 6  # different values, among which one can stand out
LONG_MEMORY, SHORT_MEMORY = 1000, 60  # labels, of the two ridges
PENALTY = 0.3  # on their slopes, for each input and in proportion to the squared error...
TREND_PENALTY = SHORT_PENALTY = 3.0  # ...and so many times that on trends, and on recent change
SMOOTHING = 0.3  # of the labels' spread: the loss is squared below this, and absolute above
MISS = 5.0  # expected errors, for the drift test; a spell of bad weather gives smaller ones
FINEST = 1e-6  # of the labels' size, which is about what a float32 holds


class NumberTrainer(EdgeTrainer[NumberNet]):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, NumberNet(len(spec.sensors), spec.seed))
        self._record = NumberRecord()
        self._runs = Runs()
        self._first_guess = 1.0  # of the error, until there is a record
        self._furthest, self._edges = np.inf, np.zeros(BINS - 1)

    def update(self, examples: Examples, recent: SampleFrames) -> None:
        columns = self._columns(examples.inputs)
        self._added += self._tally(examples, self._score(examples, columns))
        if self._add(examples):
            self._record.start_over()
        rows, weights = self._replay.survey(self._survey_rows)
        self._measure_labels(rows, weights.astype(float))
        self._renew_if_due(columns, recent() if self._renewal() else None)
        self._train(float(examples.weights.mean()))
        self._fit_ridges(rows, weights.astype(float))
        self._follow_record()

    def lost_classes(self) -> list[str]:
        return []

    def remember(self, examples: Examples) -> None:
        super().remember(examples)
        rows, weights = self._replay.survey(self._survey_rows)
        self._edges = self._bin_edges(rows, weights.astype(float))

    def state(self) -> Arrays:
        return {**super().state(), **self._record.state(), **self._runs.state()}

    def shared_state(self) -> Arrays:
        return super().shared_state() | self._record.shared_state()

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        super().restore(spec, state)
        self._record.restore(state)
        self._runs.restore(state)

    def _score(self, examples: Examples, columns: Columns) -> NDArray[np.bool_]:
        """Which of the labels it has missed by far. The very first says nothing."""
        net, targets = self._served, examples.targets.astype(float)
        is_turn, evidence, steps = self._runs.note(examples)
        if not self._labels:
            return np.zeros(len(targets), bool)
        experts = net.experts(columns)
        blend = net.expert_weights @ experts
        error = net.expected_errors(columns, blend, net.unfamiliar(columns))[0][0].double().numpy()
        centre, unit = float(net.centre), float(net.unit)
        value, experts = (centre + unit * each.double().numpy() for each in (blend[0], experts))
        missed = np.abs(targets - value) > MISS * unit * error
        self._record.note(examples.numbers, evidence + TINY, targets, value, unit * error, experts)
        self._drift.note(np.column_stack([examples.numbers, steps, missed])[is_turn])
        return np.asarray(missed)

    def _measure_labels(self, rows: Rows, weights: Numbers) -> None:
        net, values = self._served, self._replay.values[rows]
        centre = float(weighted_quantile(values, weights, 0.5))
        distances = np.abs(values - centre)
        levels = np.unique(distances)
        others = max(float(weighted_quantile(distances, weights, 1 - TRIMMED)), 0.0)
        others = min(others, levels[-2]) if len(levels) > 2 else others
        self._furthest = WILD_MARGIN * others if others else np.inf
        # One value far beyond all others is a slip, until another like it comes.
        reach = WILD_MARGIN * levels[-2] if len(levels) >= FEWEST_LEVELS else np.inf
        self._record.drop(self._replay.mark_wild(centre, reach))
        weights = np.where(distances > reach, TINY, weights)
        spread = float(np.average(np.minimum(distances, self._furthest), weights=weights))
        net.centre.fill_(centre)
        net.unit.fill_(max(spread, FINEST * abs(centre), 1e-15))
        # Labels that are all the same say nothing of the scale, but for their own size.
        self._first_guess = (
            float(net.unit) if len(levels) > 1 or levels[0] else abs(centre) / 2 or 1.0
        )
        self._edges = self._bin_edges(rows, weights)
        bins = self._classes(rows)
        counts = np.bincount(bins, weights, BINS) + TINY
        net.prior[:, 0] = torch.from_numpy(np.log(counts))
        net.bin_values[0] = torch.from_numpy(
            np.bincount(bins, weights * self._scaled(rows), BINS) / counts
        )

    def _bin_edges(self, rows: Rows, weights: Numbers) -> Numbers:
        shares = (np.arange(1, BINS) / BINS).tolist()
        return weighted_quantile(self._replay.values[rows], weights, shares)

    def _fit_ridges(self, rows: Rows, weights: Numbers) -> None:
        net, targets, ages = self._served, self._scaled(rows), self._replay.labels_since(rows)
        weights = weights * ~self._replay.is_wild[rows]
        features = net.ridge_features(self._columns(self._replay.inputs(rows))).double().numpy().T
        error = (
            min(1.0, self._record.usual_miss() / float(net.unit)) if self._record.labels else 1.0
        )
        error = max(error, 1e-3)
        penalties = np.repeat([1, TREND_PENALTY], net.inputs) * PENALTY * net.inputs * error**2
        # Close labels let a slope follow the weather, which would not last when they stop.
        penalties *= self._record.repetition() ** 2
        long, short = (
            weights * np.exp(-ages / memory) + TINY for memory in (LONG_MEMORY, SHORT_MEMORY)
        )
        slopes, intercept = fit_ridge(features, targets, long, penalties, error)
        left = targets - features @ slopes - intercept
        change, shift = fit_ridge(features, left, short, SHORT_PENALTY * penalties, error)
        net.ridge.copy_(torch.from_numpy(np.array([slopes, slopes + change])))
        net.intercepts[:2, 0] = torch.tensor([intercept, intercept + shift])

        levels = features[:, : net.inputs] - np.average(features[:, : net.inputs], 0, long)
        spreads = np.sqrt(np.average(levels**2, 0, long))
        effects = slopes.reshape(2, -1).sum(0) * spreads
        along = np.average(levels * targets[:, None], 0, long) / (spreads + TINY)
        along /= np.sqrt(np.average(targets**2, weights=long)) + TINY
        net.importance.copy_(torch.from_numpy(np.array([effects**2, effects * along])))

    def _follow_record(self) -> None:
        net, record = self._served, self._record
        centre, unit = float(net.centre), float(net.unit)
        usual, middle, slope = record.error_line() if record.labels else (0.0, centre, 0.0)
        usual = (usual + self._first_guess * np.exp(-record.labels)) / unit + FINEST
        at_centre = usual + slope * (centre - middle) / unit
        net.error[:, 0] = torch.tensor([at_centre, slope, LEAST_ERROR * usual])
        if record.labels:
            net.expert_weights[0] = torch.from_numpy(record.expert_weights())
            net.reach[1:, 0] = torch.from_numpy(record.reach())

    def _renew(self, share: float, recent: Inputs | None) -> None:
        super()._renew(share, recent)
        self._served.scaling.decay.fill_(1)  # an estimate's freshness already says what it is worth

    def _scaled(self, rows: Rows) -> Numbers:
        distances = self._replay.values[rows] - float(self._served.centre)
        return np.asarray(
            distances.clip(-self._furthest, self._furthest) / float(self._served.unit)
        )

    def _loss(self, paths: Tensor, rows: Rows) -> Tensor:
        targets = torch.from_numpy(self._scaled(rows)).float().expand_as(paths)
        return torch.nn.functional.smooth_l1_loss(paths, targets, reduction="sum", beta=SMOOTHING)

    def _classes(self, rows: Rows) -> NDArray[np.int64]:
        return np.asarray(self._edges.searchsorted(self._replay.values[rows]), np.int64)
