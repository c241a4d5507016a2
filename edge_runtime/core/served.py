"""A model version as it is served, even when the config has changed since it was saved."""

from edge_runtime.config.layout import FrameLayout, RearrangeInputs
from edge_runtime.config.records import Arrays, Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.network import Network
from edge_runtime.tasks import task_for


class ServedModel:
    def __init__(
        self, network: Network, own_spec: ModelSpec, frame_spec: ModelSpec, version: int
    ) -> None:
        self.version = version
        self._network = network
        self._to_own = RearrangeInputs(FrameLayout.of(frame_spec), FrameLayout.of(own_spec))
        self._align = task_for(frame_spec).align(own_spec)

    def load(self, weights: Arrays, version: int) -> None:
        """Become another version of the same graph."""
        self._network.load(weights)
        self.version = version

    def predict(self, inputs: Inputs) -> Floats:
        output = self._network.predict(self._to_own(inputs))
        return self._align(output) if self._align else output

    def predict_batch(self, inputs: Inputs) -> Floats:
        outputs = self._network.predict_batch(self._to_own(inputs))
        return self._align(outputs) if self._align else outputs
