"""Training the edge network's head for classes."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.config.records import Arrays, Examples, Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.edge.calibration import Calibration
from edge_runtime.learning.edge.class_network import EdgeNet, EdgeNetPU
from edge_runtime.learning.edge.forest import TINY
from edge_runtime.learning.edge.replay import Rows
from edge_runtime.learning.edge.track_record import TrackRecord
from edge_runtime.learning.edge.trainer import BATCH, EdgeTrainer, thinned
from edge_runtime.learning.frame_sample import SampleFrames

NETWORKS = {"hapnet": EdgeNet, "hapnet-pu": EdgeNetPU}
UNSEEN = math.log(TINY)  # the log odds of a class that has had no label


class ClassTrainer(EdgeTrainer[EdgeNet]):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(
            spec, NETWORKS[spec.model](len(spec.sensors), len(spec.classes), spec.seed)
        )
        self._record, self._calibration = TrackRecord(self._drift), Calibration()
        self._prior = torch.zeros(len(spec.classes), 1)

    def update(self, examples: Examples, recent: SampleFrames) -> None:
        net, targets = self._served, examples.targets
        columns = self._columns(examples.inputs)
        experts = net.experts(columns)
        blend = self._blend(experts)
        missed = blend.argmax(0) != targets
        self._added += self._tally(examples, missed)
        # Other frames are needed for a renewal, and for corrections, which flatten the odds.
        frames = recent() if self._renewal() or missed.mean() > 0.5 else None
        before = self._usual_blend(frames)
        evidence = self._record.note(examples, experts.numpy(), missed)
        if before is not None:
            telling = missed & (net.even_odds[:, 0].numpy()[targets] > 0)
            self._calibration.note(blend[:, telling], evidence[telling], before)

        if self._add(examples):
            self._record.start_over()
        self._renew_if_due(columns, frames)
        self._count_classes()
        self._train(float(examples.weights.mean()))
        if (after := self._usual_blend(frames)) is not None:
            self._calibration.adjust(after)
        weights = self._record.expert_weights() * self._calibration.sharpness
        net.expert_weights[:, 0, 0] = torch.from_numpy(weights)
        net.plain_weights[:, 0, 0] = torch.from_numpy(self._record.expert_weights(False))
        net.trust.fill_(self._record.trust())

    def lost_classes(self) -> list[str]:
        counts = zip(self.spec.classes, self._replay.class_weights(), strict=True)
        return [name for name, count in counts if not count]

    def state(self) -> Arrays:
        return {**super().state(), **self._record.state(), **self._calibration.state()}

    def restore(self, spec: ModelSpec, state: Arrays) -> None:
        net, has_weights = self._served, "prior" in state
        if has_weights:  # for a class that is new
            net.prior.fill_(UNSEEN)
            net.even_odds.zero_()
        super().restore(spec, state)
        if has_weights:
            net.even_odds /= net.even_odds.sum() + TINY
            self._record.restore(state)
            self._calibration.restore(state)

    def _blend(self, experts: Tensor) -> Floats:
        """Before any sharpening."""
        weights = torch.from_numpy(self._record.expert_weights()).float()
        return self._served.blend(experts, weights[:, None, None]).numpy()

    def _usual_blend(self, frames: Inputs | None) -> Floats | None:
        if frames is None or self._served.even_odds.count_nonzero() < 2:
            return None
        return self._blend(self._served.experts(self._columns(thinned(frames, BATCH))))

    def _count_classes(self) -> None:
        net, counts = self._served, torch.from_numpy(self._replay.class_weights())[:, None].float()
        seen = counts > 0
        self._prior = torch.where(seen, (counts + 0.5).log(), UNSEEN)
        # Without the prior, each class is answered as if all were equally common.
        net.prior.copy_(self._prior * ~seen if self.spec.favour_rare else self._prior)
        net.even_odds.copy_(seen / seen.sum())

    def _loss(self, paths: Tensor, rows: Rows) -> Tensor:
        targets = torch.from_numpy(self._replay.targets[rows]).expand(len(paths), 1, -1)
        return -(paths + self._prior).log_softmax(1).gather(1, targets).sum()

    def _classes(self, rows: Rows) -> NDArray[np.int64]:
        return self._replay.targets[rows]
