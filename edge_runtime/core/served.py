"""A model version as it is served, even when the config has changed since it was saved."""

from collections.abc import Collection

from edge_runtime.config.layout import FrameLayout, RearrangeInputs
from edge_runtime.config.records import Arrays, Floats, Inputs, Target
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.network import Network, Output
from edge_runtime.tasks import task_for


class ServedModel:
    """It has had labels of the targets `taught`. `lack` says why those are too few to answer."""

    def __init__(
        self,
        network: Network,
        own_spec: ModelSpec,
        frame_spec: ModelSpec,
        version: int,
        taught: Collection[Target],
    ) -> None:
        self._network, self._task = network, task_for(frame_spec)
        self.version, self.lack = version, self._task.lack(taught)
        self._to_own = RearrangeInputs(FrameLayout.of(frame_spec), FrameLayout.of(own_spec))
        self._align = self._task.align(own_spec)

    def load(self, weights: Arrays, version: int, taught: Collection[Target]) -> None:
        """Become another version of the same graph."""
        self._network.load(weights)
        self.version, self.lack = version, self._task.lack(taught)

    def predict(self, inputs: Inputs) -> Output:
        output = self._network.predict(self._to_own(inputs))
        return output._replace(values=self._align(output.values)) if self._align else output

    def predict_values(self, inputs: Inputs) -> Floats:
        return self.predict(inputs).values

    def predict_batch(self, inputs: Inputs) -> Floats:
        outputs = self._network.predict_batch(self._to_own(inputs))
        return self._align(outputs) if self._align else outputs
