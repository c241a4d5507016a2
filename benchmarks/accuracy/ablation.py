"""The default model with one part taken out, on the streams that the part is there for."""

from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from edge_runtime.learning import frame_sample
from edge_runtime.learning.edge import replay, scaling, track_record, trainer
from edge_runtime.learning.edge.class_network import EXPERTS
from edge_runtime.learning.edge.track_record import TrackRecord


class Ablation(NamedTuple):
    owner: object
    attribute: str
    replacement: object
    streams: tuple[str, ...]


def _without(word: str) -> tuple[object, str, Callable[..., object]]:
    dropped, weights = [word in expert for expert in EXPERTS], TrackRecord.expert_weights

    def among_the_rest(record: TrackRecord, has_history: bool = True) -> Any:
        record._losses[dropped] = 1e9
        return weights(record, has_history)

    return TrackRecord, "expert_weights", among_the_rest


def _unattended(scores: Tensor, axis: int) -> Tensor:
    """Only the attention's scores have five axes."""
    return 0 * scores if scores.ndim == 5 else scores.log_softmax(axis).exp()


_UNBENT = scaling.RELEVANCE * torch.tensor(np.array(scaling.COLUMNS) != "bend")[:, None, None]
MAGIC, SVM, GERMAN = "magic04/haphazard", "svmguide3/haphazard", "german/haphazard"
ITALY, OCCUPANCY, ELEC = "italy/haphazard", "occupancy/field", "elec/field"
FEW = "occupancy/scattered", "room-count/sitting"
ABLATIONS = {
    "no attention paths": Ablation(*_without("attention"), (MAGIC,)),
    "no attention step in those paths": Ablation(Tensor, "softmax", _unattended, (MAGIC,)),
    "no linear paths": Ablation(*_without("linear"), (GERMAN,)),
    "no history in the paths": Ablation(*_without("history"), ("weather/field", *FEW)),
    "no forest": Ablation(*_without("forest"), (OCCUPANCY,)),
    "no head start for the forest": Ablation(track_record, "FOREST_START", 1e-9, (OCCUPANCY,)),
    "no bend": Ablation(scaling, "RELEVANCE", _UNBENT, (SVM,)),
    "no bootstrapped masks": Ablation(trainer, "HIDDEN_SHARE", 0, (MAGIC,)),
    "no input noise": Ablation(trainer, "NOISE", 0, (ITALY, MAGIC)),
    "no weight average": Ablation(trainer, "AVERAGING", 1, (GERMAN, MAGIC)),
    "no bias toward recent labels": Ablation(replay, "RECENT_SHARE", 0, (ELEC,)),
    "no unlabelled frames": Ablation(frame_sample.FrameSample, "add", lambda *_: None, FEW),
}


def run_without(name: str, job: Callable[[], dict[str, float]]) -> dict[str, float]:
    with patch.object(*ABLATIONS[name][:3]):
        return job()
