"""A model version as the gateway serves it, even when the config has changed since it was saved."""

import numpy as np

from edge_runtime.config.records import Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.layout import FrameLayout, Rearrange, RearrangeInputs
from edge_runtime.core.network import Network


class ServedModel:
    def __init__(
        self, network: Network, own_spec: ModelSpec, frame_spec: ModelSpec, version: int
    ) -> None:
        self.network = network
        self.version = version
        self._to_own = RearrangeInputs(FrameLayout.of(frame_spec), FrameLayout.of(own_spec))
        same_classes = own_spec.classes == frame_spec.classes
        self._to_frame = None if same_classes else Rearrange(own_spec.classes, frame_spec.classes)

    def predict(self, inputs: Inputs) -> Floats:
        return self._in_frame_classes(self.network.predict(self._to_own(inputs)))

    def predict_batch(self, inputs: Inputs) -> Floats:
        return self._in_frame_classes(self.network.predict_batch(self._to_own(inputs)))

    def _in_frame_classes(self, probabilities: Floats) -> Floats:
        if self._to_frame is None:
            return probabilities
        kept: Floats = np.nan_to_num(self._to_frame(probabilities + np.float32(1e-12)))
        kept /= kept.sum(-1, keepdims=True)
        return kept
