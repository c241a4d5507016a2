"""How well the served model answers the frames that it was taught."""

from typing import Any

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.loading import load_newest, why_no_answers
from edge_runtime.tasks import task_for

CHECKED = 4096  # frames; of more, the newest and a spread of each class's others


def measure_fit(folder: ModelFolder, config: ModelConfig) -> dict[str, Any]:
    """`fit` is the share of each class that it gets right, and `fit_error` is for numbers.

    `reason` says why it has no answers.
    """
    loaded, task = load_newest(folder, config), task_for(config.spec)
    if (reason := why_no_answers(loaded, config)) or loaded.model is None:
        return {"fit": {}, "reason": reason}
    with folder.labels() as labels:
        rows = labels.for_replay(loaded.version.cursor, CHECKED)
    scores, layout = task.scores(), FrameLayout.of(config.spec)
    for row in (row for row in rows if task.encode(row.target) is not None):
        output = loaded.model.at(row.frame.place).predict_values(row.frame.inputs_for(layout))
        scores.add(row.target, task.answer(output))
    summary = scores.summary()
    error = {} if "recall" in summary else {"fit_error": summary["mean_absolute_error"]}
    return {"fit": summary.get("recall", {}), **error, "reason": None}
