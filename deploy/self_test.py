"""Learn, export and predict on this processor. A torch build that does not suit it crashes here."""

import itertools
import platform
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge_runtime import Learner, Predictor
from edge_runtime.config.spec import MODELS, PRESETS

ROWS = 8
TOLERANCE = 1e-4


def check(model: str, preset: str, folder: Path) -> None:
    labels = ["low", "high"] * (ROWS // 2)
    rows = np.random.default_rng(0).normal(size=(ROWS, 3)) + np.arange(ROWS)[:, None] % 2 * 4
    rows[::3, 1] = np.nan
    learner = Learner(model=model, preset=preset).fit(rows, labels)
    before = learner.predict_proba_many(rows)
    after = learner.fit(rows, labels).predict_proba_many(rows)
    if not np.allclose(after.sum(axis=1), 1, atol=TOLERANCE):
        sys.exit(f"{model}, {preset}: the answers are not probabilities: {after}")

    file = folder / "model.onnx"
    learner.export(file)  # raises unless onnxruntime and torch agree
    served = Predictor(file).predict_proba_many(rows)
    if not np.allclose(served.sum(axis=1), 1, atol=TOLERANCE) or np.array_equal(before, after):
        sys.exit(f"{model}, {preset}: learning changed nothing, or the file gives no answers.")
    print(f"{model}, {preset} preset: learned, exported and predicted.", flush=True)


def main() -> None:
    import onnxruntime
    import torch

    print(
        f"{platform.machine()}, Python {platform.python_version()}, torch {torch.__version__}, "
        f"onnxruntime {onnxruntime.__version__}, numpy {np.__version__}",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        for preset, model in itertools.product(sys.argv[1:] or PRESETS, MODELS):
            check(model, preset, Path(folder))


if __name__ == "__main__":
    main()
