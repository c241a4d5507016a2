"""The edge preset's training: replay under freshly drawn masks, served as a running average.

Noise and weight decay shrink as the replay memory gains weight. After drift most of that weight is
gone, so the model learns as eagerly as a new one. The parts that are counted, and not trained, are
renewed in step with how much the labels have grown.
"""

import copy
import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.config.layout import Rearrange
from edge_runtime.config.records import Arrays, Examples, Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.adam import Adam
from edge_runtime.learning.edge import frame_summary
from edge_runtime.learning.edge.carry_over import carry_over
from edge_runtime.learning.edge.drift import DriftTest
from edge_runtime.learning.edge.forest import TINY, TREES
from edge_runtime.learning.edge.network import EMBEDDING, EdgeBody
from edge_runtime.learning.edge.replay import Replay, Rows, without_wild
from edge_runtime.learning.edge.scaling import READING, Columns

BATCH = 128  # larger ones learned no better
STEPS = 3  # for each update, and three times as many while labels are few
FEW_LABELS = 250  # the extra steps and the noise have faded to half by then
NOISE = 0.25  # on scaled values; it stands in for the frames that few labels leave out
LEARNING_RATE = 0.007  # faster ones leave noise in the weights, and slower ones lag
AVERAGING = 0.05  # for each step; the average is steadier than the weights themselves
HIDDEN_SHARE = 0.1  # of the inputs, on average
LINEAR_DECAY, ATTENTION_DECAY = 10.0, 3.0  # the strength of each path's Gaussian prior
LARGEST_GROUP = 32  # labels in one update; the groups grow toward it to spare the processor
RENEWAL_GROWTH = 0.04  # labels that have grown by this share call for a renewal...
RENEWED_SHARE = 0.25  # ...of this much of the forest and the scaling, and more growth for more
SURVEY_ROWS = 1024  # what a renewal looks at, and the most that made-up frames weigh
SURVEY_READINGS = 2**17  # fewer rows if there are many inputs, to bound the memory
UNFAMILIAR_DISTANCE = 0.7  # from the nearest group, in scaled units, on average over the inputs

Net = TypeVar("Net", bound=EdgeBody)


class EdgeTrainer(ABC, Generic[Net]):
    """What is the same for every head."""

    def __init__(self, spec: ModelSpec, network: Net) -> None:
        self.spec = spec
        self._served = network.requires_grad_(False)
        self._live = copy.deepcopy(self._served).requires_grad_(True)
        self._adam = Adam(self._live.parameters(), LEARNING_RATE, (0.0, 0.99), 1e-5)
        self._average = self._adam.values.clone()
        averages = self._adam.split(self._average)
        for parameter, average in zip(self._served.parameters(), averages, strict=True):
            parameter.data = average
        self._decay = torch.full_like(self._average, ATTENTION_DECAY)
        decay = self._by_name(self._decay)
        decay["now"][EMBEDDING:] = decay["past"][EMBEDDING:] = LINEAR_DECAY
        decay["position"][:] = decay["attend"][:] = 0

        self._hideable = np.array([name not in spec.base for name in spec.sensors])
        self._random = np.random.default_rng(spec.seed)
        self._replay = Replay(len(spec.sensors), len(spec.classes))
        self._drift = DriftTest()
        self._labels = 0
        self._survey_rows = min(SURVEY_ROWS, SURVEY_READINGS // network.inputs)
        self._summary: Arrays = {}  # as restored: it stands until the replay memory is refilled
        # The labels for each input and each class, and the misses: up to the last renewal; since.
        self._renewed, self._added = np.zeros((2, len(spec.sensors) + self._replay.classes + 1))

    @property
    def served(self) -> nn.Module:
        return self._served

    def due(self) -> int:
        return min(max(1, math.isqrt(self._labels) // 3), LARGEST_GROUP)

    def remember(self, examples: Examples) -> None:
        self._replay.add(examples)
        if self._drift.number:
            self._replay.fade(self._drift.number)
        self._renewed += self._tally(examples, np.zeros(len(examples.numbers), bool))
        self._renewed[-1] = self._drift.misses()

    def make_up_frames(self, known: float) -> tuple[Inputs, float] | None:
        if not known:
            self._drift.number = 0  # it was counted among labels that are not here
        total = frame_summary.total_weight(self._summary)
        if total - known < max(1, total * RENEWAL_GROWTH):
            return None
        count = min(SURVEY_ROWS, self._replay.capacity // 2)
        weight = min(total - known, SURVEY_ROWS) / count
        return frame_summary.make_up(self._summary, count, self._random), weight

    def weights(self) -> Arrays:
        return {name: array.numpy().copy() for name, array in self._served.state_dict().items()}

    def state(self) -> Arrays:
        """Training resumes from the average. Half precision is plenty for Adam's step sizes."""
        slopes = self._by_name(self._adam.square.sqrt().clamp(max=torch.finfo(torch.half).max))
        return {
            **self.weights(),
            **{f"slope.{name}": slope.half().numpy() for name, slope in slopes.items()},
            **self._drift.state(),
            **(frame_summary.summarise(*self._survey()) if self._replay.size else self._summary),
            "counts": np.array([self._labels, self._adam.steps]),
        }

    def shared_state(self) -> Arrays:
        return {name: part for name, part in self.state().items() if name not in ("track", "runs")}

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        rearrange = Rearrange(spec.sensors, self.spec.sensors)
        self._summary = frame_summary.kept_summary(state, rearrange)
        if state.keys() == self._summary.keys():  # all that is left of an earlier design
            return
        for name, array in self._served.state_dict().items():
            carry_over(name, state[name], spec, array.numpy(), self.spec)
        self._adam.values.copy_(self._average)
        for name, slope in self._by_name(self._adam.square).items():
            carry_over(name, state[f"slope.{name}"], spec, slope.numpy(), self.spec)
        self._adam.square.square_()
        self._drift.restore(state)
        self._labels, self._adam.steps = map(int, state["counts"])
        self._random = np.random.default_rng([self.spec.seed, self._labels])

    @abstractmethod
    def _loss(self, paths: Tensor, rows: Rows) -> Tensor:
        """Summed over the paths' outputs [paths, k, b] for these rows of the replay memory."""

    @abstractmethod
    def _classes(self, rows: Rows) -> NDArray[np.int64]:
        """What the forest, and the summary of the frames, tell these rows apart by."""

    def _add(self, examples: Examples) -> bool:
        """Put labels that have been scored into the replay memory. True if they show drift."""
        self._labels += len(examples.numbers)
        self._replay.add(examples)
        if has_drifted := self._drift.find():
            self._replay.fade(self._drift.number)
            self._renewed[:] = 0
        return has_drifted

    def _renew_if_due(self, new: Columns, recent: Inputs | None) -> None:
        if share := self._renewal():
            self._renew(share, recent)
        if share == 1 or self._served.unfamiliar(new).max() > 0.5:
            self._regroup()

    def _renewal(self) -> float:
        """The share of the forest and the scaling that is due to be renewed."""
        growth = float((self._added / (self._renewed + TINY)).max()) / RENEWAL_GROWTH
        return min(growth * RENEWED_SHARE, 1.0) if growth >= 1 else 0.0

    def _tally(self, examples: Examples, missed: NDArray[np.bool_]) -> Floats:
        classes = np.eye(self._replay.classes)[self._replay.class_of(examples.targets)]
        kinds = np.column_stack([~np.isnan(examples.inputs.readings), classes, missed])
        return np.asarray(examples.weights @ kinds)

    def _renew(self, share: float, recent: Inputs | None) -> None:
        net, replay = self._served, self._replay
        self._renewed += self._added
        self._added[:] = 0
        samples = [
            self._survey()[0],
            *([without_wild(thinned(recent, self._survey_rows))] if recent else []),
        ]
        frames = Inputs(*map(np.concatenate, zip(*samples, strict=True)))
        net.scaling.fit(self._columns(frames), share)
        scale = net.scaling.scale[READING]
        net.distance_scale.copy_(
            scale / UNFAMILIAR_DISTANCE / (scale.count_nonzero() + TINY) ** 0.5
        )
        rows, draws = np.unique(replay.draw(self._survey_rows, self._random), return_counts=True)
        weights = draws * replay.class_weights().sum() / self._survey_rows
        columns, trees = self._columns(replay.inputs(rows)), math.ceil(share * TREES)
        net.forest.regrow(trees, columns, self._classes(rows), weights, self._random)

    def _regroup(self) -> None:
        net = self._served
        values, says = (each[READING].T.numpy() for each in self._columns(self._survey()[0]))
        centre, scale = (
            each[READING, :, 0].numpy() for each in (net.scaling.centre, net.scaling.scale)
        )
        ranges = frame_summary.group_ranges(np.where(says > 0, values, np.nan), centre, scale)
        net.group_low[..., 0], net.group_high[..., 0] = map(torch.from_numpy, ranges)

    def _survey(self) -> tuple[Inputs, NDArray[np.int64], Floats]:
        rows, weights = self._replay.survey(self._survey_rows)
        return self._replay.inputs(rows), self._classes(rows), weights

    def _train(self, weight: float) -> None:
        labels = float(self._replay.class_weights().sum())
        adam, fewness = self._adam, 1 / (1 + labels / FEW_LABELS)
        steps = max(1, int(min(weight, 1) * STEPS * (1 + 2 * fewness) + 0.5))
        decay = self._decay / (labels + LINEAR_DECAY)  # never above 1, which would only oscillate
        for rows in self._replay.draw(steps * BATCH, self._random).reshape(steps, BATCH):
            paths = torch.cat(self._live.paths(self._bootstrap(rows, NOISE * fewness)))
            loss = self._loss(paths, rows) / BATCH
            slopes = torch.autograd.grad(loss, adam.parameters)
            adam.step(torch.cat([each.flatten() for each in slopes]).addcmul_(decay, adam.values))
            self._average.lerp_(adam.values, max(AVERAGING, STEPS / (adam.steps + STEPS)))

    def _bootstrap(self, rows: Rows, noise: float) -> Tensor:
        """These frames' features, with some inputs hidden: most lose none or one, a few many."""
        readings, history = inputs = self._replay.inputs(rows)
        shares = self._random.exponential(HIDDEN_SHARE, (len(rows), 1))
        hidden = (self._random.random(readings.shape) < shares) & self._hideable
        readings[hidden] = history[hidden] = np.nan
        jitter = noise * self._random.standard_normal((self._served.inputs, len(rows)), np.float32)
        return self._served.scaling.forward(self._columns(inputs), torch.from_numpy(jitter))

    def _columns(self, inputs: Inputs) -> Columns:
        readings = torch.tensor(self.spec.adapter.arrange(inputs.readings))
        return self._served.columns(readings, torch.tensor(inputs.history))

    def _by_name(self, flat: Tensor) -> dict[str, Tensor]:
        names = (name for name, _ in self._live.named_parameters())
        return dict(zip(names, self._adam.split(flat), strict=True))


def thinned(frames: Inputs, most: int) -> Inputs:
    return Inputs(*(part[:: len(part) // most + 1] for part in frames))
