"""How well the served model answers the frames that it was taught."""

from typing import Any

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.loading import load_newest
from edge_runtime.tasks import task_for

CHECKED = 4096  # frames; of more, the newest and a spread of each class's others


def measure_fit(folder: ModelFolder, config: ModelConfig) -> dict[str, Any]:
    """`fit` is the share of each class that it gets right. `reason` says why it has no answers."""
    (version, model, _, _), task = load_newest(folder, config), task_for(config.spec)
    if model is None or model.lack:
        return {"fit": {}, "reason": model.lack if model else task.lack(())}
    with folder.labels() as labels:
        rows = labels.for_replay(version.cursor, CHECKED)
    scores, layout = task.scores(), FrameLayout.of(config.spec)
    for row in (row for row in rows if task.encode(row.target) is not None):
        scores.add(row.target, task.answer(model.predict_values(row.frame.inputs_for(layout))))
    return {"fit": scores.summary()["recall"], "reason": None}
