"""The default model with one part taken out, on the streams that the part is there for."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from torch import Tensor

from benchmarks.accuracy.runs import OURS, Case, run
from edge_runtime.learning.edge import replay, track_record, trainer
from edge_runtime.learning.edge.network import EXPERTS, NOW_FEATURES, EdgeNet, Features

_softmax, _paths = track_record._softmax, EdgeNet.paths


class Ablation(NamedTuple):
    owner: object
    attribute: str
    replacement: object
    streams: tuple[str, ...]


def _without(*words: str) -> tuple[object, str, Callable[..., object]]:
    dropped = [any(word in expert for word in words) for expert in EXPERTS]
    return track_record, "_softmax", lambda scores: _softmax(np.where(dropped, -1e9, scores))


def _unbent(net: EdgeNet, features: Features) -> tuple[Tensor, Tensor]:
    both, start = features.both.clone(), NOW_FEATURES.index("bend") * net.inputs
    both[start : start + net.inputs] = 0
    return _paths(net, features._replace(both=both))


def _unattended(scores: Tensor, axis: int) -> Tensor:
    """Only the attention's scores have five axes."""
    return 0 * scores if scores.ndim == 5 else scores.log_softmax(axis).exp()


MAGIC, SVM, GERMAN = "magic04/haphazard", "svmguide3/haphazard", "german/haphazard"
OCCUPANCY, ROOM, ELEC = "occupancy/field", "room-count/field", "elec/field"
ABLATIONS = {
    "no attention paths": Ablation(*_without("attention"), (MAGIC, ELEC)),
    "no attention step in those paths": Ablation(Tensor, "softmax", _unattended, (MAGIC, ELEC)),
    "no linear paths": Ablation(*_without("linear"), (GERMAN,)),
    "no history in the paths": Ablation(*_without("history"), (ELEC,)),
    "no vote": Ablation(*_without("vote"), (OCCUPANCY, ROOM)),
    "no head start for the vote": Ablation(track_record, "VOTE_START", 0, (OCCUPANCY, ROOM)),
    "no bend": Ablation(EdgeNet, "paths", _unbent, (SVM,)),
    "no bootstrapped masks": Ablation(trainer, "HIDDEN_SHARE", 0, (MAGIC, ELEC)),
    "no input noise": Ablation(trainer, "NOISE", 0, (SVM, MAGIC)),
    "no weight average": Ablation(trainer, "AVERAGING", 1, (MAGIC, GERMAN)),
    "no bias toward recent labels": Ablation(replay, "RECENT_SHARE", 0, (ELEC,)),
    "no room made for a new sensor": Ablation(
        trainer, "KEPT_FOR_NEWCOMER", 1e9, ("magic04/trapezoid",)
    ),
}


def run_without(name: str, case: Case, seed: int, folder: Path) -> dict[str, float]:
    with patch.object(*ABLATIONS[name][:3]):
        return run(case, OURS, seed, folder)
