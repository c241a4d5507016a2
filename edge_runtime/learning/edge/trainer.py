"""The edge preset's training: replay under freshly drawn masks, served as a running average.

Noise, weight decay and step size all shrink as the replay memory gains weight. After drift most
of that weight is gone, so the model learns as eagerly as a new one.
"""

import copy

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
from edge_runtime.learning.edge.network import EMBEDDING, EdgeNet, EdgeNetPU, Features
from edge_runtime.learning.edge.replay import Replay, Rows
from edge_runtime.learning.edge.statistics import HELD, READING, TYPICAL, fit_scaling, fit_vote
from edge_runtime.learning.edge.track_record import TrackRecord

# A constant named *_LABELS is the label count around which its effect has faded.
BATCH = 224
STEPS = 3  # per update
EARLY_STEPS = 7  # more of them, while labels are few
EARLY_LABELS = 250
LEARNING_RATE = 0.01
SETTLING_LABELS = 2000
AVERAGING = 0.05  # per step
HIDDEN_SHARE = 0.1  # of the inputs, on average
NOISE = 0.5  # in standard deviations
NOISY_LABELS = 300
LINEAR_DECAY = 10.0  # the strength of each path's Gaussian prior
ATTENTION_DECAY = 3.0
KEPT_AFTER_DRIFT = 0.15  # of the weights
KEPT_FOR_NEWCOMER = 1500  # labels; the frames from before an input joined cannot teach its use
SURVEY_ROWS = 1024  # scaling and the vote are refitted from this many rows,
SURVEY_GROWTH = 0.05  # whenever some sensor or class has this share more labels
SURVEY_READINGS = 2**17  # fewer rows if there are many inputs, to bound the memory
MADE_UP_LABELS = 1500  # the most that made-up frames weigh, so that new labels can outweigh them
MADE_UP_FOR_EACH = 4  # frames for each label that they stand for
NETWORKS = {"hapnet": EdgeNet, "hapnet-pu": EdgeNetPU}
UNSEEN = -30.0  # the log odds of a class that has had no label


class EdgeTrainer:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        network = NETWORKS[spec.model](len(spec.sensors), len(spec.classes), spec.seed)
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
        self._record = TrackRecord(spec)
        self._labels = 0
        self._made_up = 0.0  # the weight of made-up frames in the replay memory
        self._summary: Arrays = {}  # as restored: it stands until the replay memory is refilled
        # Labels per sensor and per class: up to the last survey of the replay memory, and since.
        self._surveyed, self._unsurveyed = np.zeros((2, len(spec.sensors) + len(spec.classes)))

    @property
    def served(self) -> nn.Module:
        return self._served

    def due(self) -> int:
        return min(1 + self._labels // 12, max(4, self._labels // 64), 32)

    def update(self, examples: Examples) -> None:
        if self._labels:
            self._judge(examples)
        self._labels += len(examples.numbers)
        if self._has_newcomer(examples):
            self._replay.lighten(KEPT_FOR_NEWCOMER)
        self._replay.add(examples)
        if self._record.find_drift():
            self._start_afresh()
        self._survey_if_stale(examples)
        counts = self._replay.class_weights()
        odds = np.where(counts > 0, np.log((counts + 0.5) / (counts.sum() + 1)), UNSEEN)
        prior = torch.tensor(odds, dtype=torch.float32)[:, None]
        self._train(float(examples.weights.mean()), counts, prior)

        # Without the prior, each class is answered as if all were equally common.
        self._served.prior.copy_(prior * (prior == UNSEEN) if self.spec.favour_rare else prior)
        expert_weights, plain_expert_weights = self._record.expert_weights()
        self._served.expert_weights[:, 0, 0] = torch.from_numpy(expert_weights)
        self._served.plain_expert_weights[:, 0, 0] = torch.from_numpy(plain_expert_weights)

    def remember(self, examples: Examples, made_up: float = 0.0) -> None:
        self._replay.add(examples)
        self._made_up = made_up
        if self._record.drift_number:
            self._replay.fade(self._record.drift_number)

    def make_up_examples(self, known: float) -> Examples | None:
        if not known:
            self._record.drift_number = 0  # it was counted among labels that are not here
        summary = self._summary or self._summary_from_scaling()
        total = frame_summary.total_weight(summary)
        if total - known < max(1, SURVEY_GROWTH * total):
            return None
        weight = min(total - known, MADE_UP_LABELS)
        count = int(min(MADE_UP_FOR_EACH * weight, MADE_UP_LABELS, self._replay.capacity // 2))
        inputs = frame_summary.make_up(summary, count, self._random)
        readings = torch.tensor(self.spec.adapter.arrange(inputs.readings))
        odds = self._served(readings, torch.tensor(inputs.history)).numpy().cumsum(1)
        targets = (odds[:, :-1] < self._random.random((count, 1)) * odds[:, -1:]).sum(1)
        rows = np.arange(count)
        return Examples(rows - count, inputs, targets, np.full(count, weight / count, "f"), rows)

    def weights(self) -> Arrays:
        return {name: array.numpy().copy() for name, array in self._served.state_dict().items()}

    def state(self) -> Arrays:
        """Training resumes from the average. Half precision is plenty for Adam's step sizes."""
        slopes = self._by_name(self._adam.square.sqrt().clamp(max=6e4).half())
        return {
            **self.weights(),
            **{f"slope.{name}": slope.numpy() for name, slope in slopes.items()},
            **self._record.state(),
            **(frame_summary.summarise(*self._survey()) if self._replay.size else self._summary),
            "counts": np.array([self._labels, self._adam.steps]),
        }

    def shared_state(self) -> Arrays:
        return {name: array for name, array in self.state().items() if name != "track"}

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        self._served.prior.fill_(UNSEEN)
        for name, array in self._served.state_dict().items():
            carry_over(name, state[name], spec, array.numpy(), self.spec)
        self._adam.values.copy_(self._average)
        for name, slope in self._by_name(self._adam.square).items():
            carry_over(name, state[f"slope.{name}"], spec, slope.numpy(), self.spec)
        self._adam.square.square_()
        self._record.restore(spec, state)
        self._summary = frame_summary.kept_summary(
            state, Rearrange(spec.sensors, self.spec.sensors)
        )
        self._labels, self._adam.steps = map(int, state["counts"])
        self._random = np.random.default_rng([self.spec.seed, self._labels])

    def _judge(self, examples: Examples) -> None:
        net = self._served
        features = net.features(self._columns(*examples.inputs))
        logits = torch.cat([*net.paths(features), net.vote(features)[0]])
        experts = (logits + net.prior).softmax(1)
        self._record.note(examples, experts.numpy(), (experts * net.expert_weights).sum(0).numpy())

    def _has_newcomer(self, examples: Examples) -> bool:
        spoke = ~np.isnan(examples.inputs.readings).all(0)
        return bool((spoke & ~self._replay.heard).any())

    def _start_afresh(self) -> None:
        """After drift: weights pulled toward zero are quicker to turn than confident ones."""
        self._replay.fade(self._record.drift_number)
        self._surveyed[:] = self._made_up = 0
        for net in (self._live, self._served):
            for parameter in (net.now, net.past, net.decide):
                parameter.data *= KEPT_AFTER_DRIFT

    def _survey_if_stale(self, examples: Examples) -> None:
        classes = np.eye(len(self.spec.classes))[examples.targets]
        self._unsurveyed += examples.weights @ np.hstack(
            [~np.isnan(examples.inputs.readings), classes]
        )
        if (self._unsurveyed <= np.minimum(SURVEY_GROWTH * self._surveyed, SURVEY_ROWS)).all():
            return
        if self._is_mostly_made_up(examples):
            return
        self._surveyed += self._unsurveyed
        self._unsurveyed[:] = 0
        inputs, targets, weights = self._survey()
        columns = self._columns(*inputs)
        fit_scaling(self._served, columns)
        fit_vote(self._served, columns, *map(torch.from_numpy, (targets, weights)))

    def _is_mostly_made_up(self, examples: Examples) -> bool:
        """Then the statistics from the real frames are better, unless these labels bring news."""
        if not self._made_up:
            return False
        net = self._served
        unscaled = ((net.scale == 0) & (net.centre == 0))[READING, : len(self.spec.sensors), 0]
        is_news = (unscaled.numpy() & ~np.isnan(examples.inputs.readings)).any()
        is_news |= (net.prior[:, 0].numpy()[examples.targets] == UNSEEN).any()
        return not is_news and self._made_up > self._replay.class_weights().sum() / 2

    def _survey(self) -> tuple[Inputs, NDArray[np.int64], Floats]:
        replay = self._replay
        rows, weights = replay.survey(min(SURVEY_ROWS, SURVEY_READINGS // self._served.inputs + 1))
        return Inputs(replay.readings[rows], replay.history[rows]), replay.targets[rows], weights

    def _summary_from_scaling(self) -> Arrays:
        count = len(self.spec.sensors)
        centre, scale = (
            each[:-1, :count, 0].T.numpy() for each in (self._served.centre, self._served.scale)
        )
        spread = np.divide(TYPICAL, scale, np.zeros_like(scale), where=scale > 0)
        centre = centre.copy()
        centre[:, HELD], spread[:, HELD] = centre[:, READING], spread[:, READING]
        return frame_summary.from_scaling(centre, spread, self._labels)

    def _train(self, weight: float, counts: NDArray[np.float64], prior: Tensor) -> None:
        labels = float(counts.sum())
        steps = max(1, int(weight * (STEPS + EARLY_STEPS / (1 + labels / EARLY_LABELS))))
        pace = (1 + labels / SETTLING_LABELS) ** -0.5
        noise = NOISE / (1 + labels / NOISY_LABELS)
        # Against a rare class's few examples, the full decay would flatten every weight.
        balance = max(0.2, 2 * (1 - float(counts @ counts) / labels**2))
        decay = self._decay * (balance / (labels + 10))
        adam = self._adam
        adam.learning_rate = LEARNING_RATE * pace
        for rows in self._replay.draw(steps * BATCH, self._random).reshape(steps, BATCH):
            logits = torch.cat(self._live.paths(self._bootstrap(rows, noise))) + prior
            targets = torch.from_numpy(self._replay.targets[rows]).expand(len(logits), 1, -1)
            loss = -logits.log_softmax(1).gather(1, targets).sum() / BATCH
            slopes = torch.autograd.grad(loss, adam.parameters)
            adam.step(torch.cat([each.flatten() for each in slopes]).addcmul_(decay, adam.values))
            self._average.lerp_(adam.values, max(AVERAGING * pace, 3 / (adam.steps + 3)))

    def _bootstrap(self, rows: Rows, noise: float) -> Features:
        """These frames with some inputs hidden: most lose none or one, a few lose many."""
        readings, history = self._replay.readings[rows], self._replay.history[rows]
        shares = self._random.exponential(HIDDEN_SHARE, (len(rows), 1))
        hidden = (self._random.random(readings.shape) < shares) & self._hideable
        readings[hidden] = history[hidden] = np.nan
        jitter = self._random.standard_normal((self._served.inputs, len(rows)), np.float32)
        jitter *= noise * TYPICAL
        return self._served.features(self._columns(readings, history), torch.from_numpy(jitter))

    def _columns(self, readings: Floats, history: Floats) -> Tensor:
        readings = self.spec.adapter.arrange(readings)
        return self._served.columns(torch.tensor(readings), torch.tensor(history)).contiguous()

    def _by_name(self, flat: Tensor) -> dict[str, Tensor]:
        names = (name for name, _ in self._live.named_parameters())
        return dict(zip(names, self._adam.split(flat), strict=True))
