"""Which sensors drove a prediction: the frame is run again with each one masked, as one batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.records import Inputs
from edge_runtime.config.settings import SensorConfig
from edge_runtime.core.served import ServedModel


def masked(inputs: Inputs, hidden: NDArray[np.bool_]) -> Inputs:
    """One copy of a frame per row of `hidden` [b, n], without those inputs or their history."""
    nan = np.float32("nan")
    return Inputs(
        np.where(hidden, nan, inputs.readings),
        np.where(hidden[..., None], nan, inputs.history),
    )


def explain(
    model: ServedModel, sensors: Sequence[SensorConfig], inputs: Inputs
) -> tuple[int, dict[str, float]]:
    """The predicted class, and how far its probability falls without each sensor, most first."""
    owner = np.repeat(np.arange(len(sensors)), [len(sensor.inputs) for sensor in sensors])
    hidden = np.arange(-1, len(sensors))[:, None] == owner  # the first row hides nothing
    probabilities = model.predict_batch(masked(inputs, hidden))
    label = int(probabilities[0].argmax())
    falls = probabilities[0, label] - probabilities[1:, label]
    order = np.argsort(-np.abs(falls), kind="stable")
    return label, {sensors[at].name: round(float(falls[at]), 4) for at in order}
