"""What a trained model would answer with sensors taken away. No retraining is needed.

A probe is one frame, predicted in one batch under many masks before its label is learned. A hidden
sensor loses its history too, as if it had long been dead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Inputs, Target
from edge_runtime.config.settings import SensorConfig
from edge_runtime.core.explain import masked
from edge_runtime.core.model_engine import ModelEngine

TENTHS = np.arange(1, 10) / 10  # the shares of sensors that are left, below 100%
DRAWS = 4  # random masks for each level and frame
# The number of frames falls as the model grows, so that probing takes seconds at any size.
CELL_BUDGET = 50_000_000
FEWEST_FRAMES, MOST_FRAMES = 200, 2000


class Probes:
    def __init__(self, sensors: Sequence[SensorConfig], scored_rows: int, seed: int) -> None:
        self._names = [sensor.name for sensor in sensors]
        self._widths = [len(sensor.inputs) for sensor in sensors]
        self._random = np.random.default_rng(seed % 2**64)
        count = len(sensors)
        self._fixed_masks = np.vstack([np.zeros(count, bool), np.eye(count, dtype=bool)])
        self._levels = sorted({round(count * share) for share in TENTHS} - {0, count}, reverse=True)
        cells = (1 + count + len(self._levels) * DRAWS) * sum(self._widths)
        affordable = min(max(CELL_BUDGET // cells, FEWEST_FRAMES), MOST_FRAMES)
        first = scored_rows // 2  # by the second half, the model has had time to learn
        later = scored_rows - first
        chosen = first + self._random.choice(later, min(later, affordable), replace=False)
        self._chosen = set(chosen.tolist())
        self._offered = 0
        self._right: list[Any] = []  # for each probed frame, whether each mask's answer was right
        self._baseline_right = 0

    def offer(
        self, engine: ModelEngine, inputs: Inputs, truth: Target, majority: Target | None
    ) -> None:
        """Call this for every scored frame, in order."""
        self._offered += 1
        model = engine.answering_model
        if model is None or self._offered - 1 not in self._chosen:
            return
        gone = np.arange(len(self._names)) >= np.repeat(self._levels, DRAWS)[:, None]
        masks = np.vstack([self._fixed_masks, self._random.permuted(gone, axis=1)])
        hidden = masks.repeat(self._widths, axis=1)
        batch = masked(inputs, hidden)
        answered = ~np.isnan(batch.readings).all(1)  # with no evidence the gateway gives no answer
        answers = map(engine.task.answer, model.predict_batch(batch))
        self._right.append(np.array([answer == truth for answer in answers]) & answered)
        self._baseline_right += majority == truth

    def summary(self) -> dict[str, Any]:
        frames, count = len(self._right), len(self._names)
        if not frames:
            return {"frames": 0, "majority": None, "availability": [], "sensors": []}
        right = np.array(self._right, float)
        whole, without = right[:, :1], right[:, 1 : 1 + count]
        levels = right[:, 1 + count :].reshape(frames, len(self._levels), DRAWS).mean((0, 2))
        costs = whole - without
        sensors = [
            {
                "sensor": name,
                "accuracy_without": float(without[:, at].mean()),
                "cost": float(costs[:, at].mean()),
                "standard_error": float(costs[:, at].std() / frames**0.5),
            }
            for at, name in enumerate(self._names)
        ]
        curve = zip([count, *self._levels], [float(whole.mean()), *levels.tolist()], strict=True)
        return {
            "frames": frames,
            "majority": self._baseline_right / frames,
            "availability": [{"available": n / count, "accuracy": score} for n, score in curve],
            "sensors": [sensors[at] for at in np.argsort(-costs.mean(0), kind="stable")],
        }
