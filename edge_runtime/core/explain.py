"""Which sensors drove a prediction: the frame is run again with each one masked, as one batch."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Inputs, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.served import ServedModel
from edge_runtime.tasks import task_for


def masked(inputs: Inputs, hidden: NDArray[np.bool_]) -> Inputs:
    """One copy of a frame per row of `hidden` [b, n], without those inputs or their history."""
    nan = np.float32("nan")
    return Inputs(
        np.where(hidden, nan, inputs.readings),
        np.where(hidden[..., None], nan, inputs.history),
    )


def explain(
    model: ServedModel, config: ModelConfig, inputs: Inputs
) -> tuple[Target | None, dict[str, float]]:
    """The answer, and what each sensor adds to it or to the confidence in it, most first."""
    sensors, task = config.sensors, task_for(config.spec)
    owner = np.repeat(np.arange(len(sensors)), [len(sensor.inputs) for sensor in sensors])
    hidden = np.arange(-1, len(sensors))[:, None] == owner  # the first row hides nothing
    outputs = model.predict_batch(masked(inputs, hidden))
    if (answer := task.answer(outputs[0])) is None:
        return None, {}
    falls = [task.influence(outputs[0], without) for without in outputs[1:]]
    order = np.argsort(-np.abs(falls), kind="stable")
    return answer, {sensors[at].name: falls[at] for at in order}
