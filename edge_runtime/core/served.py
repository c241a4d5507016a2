"""A model version as it is served, even when the config has changed since it was saved."""

import copy
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

from edge_runtime.config.layout import FrameLayout, Rearrange, RearrangeInputs
from edge_runtime.config.records import Arrays, Floats, Inputs, LabelledGroups, Target
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import Adaptation, read_adaptations
from edge_runtime.core.network import Network, Output
from edge_runtime.tasks import task_for

GROUP_ARRAYS = ("summary.mean", "summary.target", "summary.weight")
GetState = Callable[[], Mapping[str, Any]]


def group_arrays(state: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a trainer's state that describes groups of its labelled frames."""
    return {name: state[name] for name in GROUP_ARRAYS if name in state}


class ServedModel:
    """It has had labels of the targets `taught`. `lack` says why those are too few to answer.

    `state()` gives its trainer's state, or what serving needs of that. It is seldom called.
    """

    def __init__(
        self,
        network: Network,
        own_spec: ModelSpec,
        frame_spec: ModelSpec,
        version: int,
        taught: Collection[Target],
        state: GetState = dict,
    ) -> None:
        self._network, self._task = network, task_for(frame_spec)
        self.version, self.lack = version, self._task.lack(taught)
        self._to_own = RearrangeInputs(FrameLayout.of(frame_spec), FrameLayout.of(own_spec))
        self._align = self._task.align(own_spec)
        self._from_own, self._state = Rearrange(own_spec.sensors, frame_spec.sensors), state
        self._adaptation: Adaptation | None = None

    @cached_property
    def adaptations(self) -> dict[str, Adaptation]:
        """Of the places that differ."""
        return read_adaptations(self._state())

    def at(self, place: str) -> "ServedModel":
        """As that place is served, until the next `load`. All share one network."""
        if place not in self.adaptations:
            return self
        adapted = copy.copy(self)
        adapted._adaptation = self.adaptations[place]
        return adapted

    @cached_property
    def labelled_groups(self) -> LabelledGroups | None:
        if len(arrays := group_arrays(self._state())) < len(GROUP_ARRAYS):
            return None
        means, targets, weights = arrays.values()
        return LabelledGroups(self._from_own(means[..., 0]), targets.astype(int), weights)

    def load(
        self, weights: Arrays, version: int, taught: Collection[Target], state: GetState = dict
    ) -> None:
        """Become another version of the same graph."""
        self._network.load(weights)
        self._state = state
        for cached in ("labelled_groups", "adaptations"):
            vars(self).pop(cached, None)
        self.version, self.lack = version, self._task.lack(taught)

    def predict(self, inputs: Inputs) -> Output:
        output = self._network.predict(inputs := self._to_own(inputs))
        if self._align or self._adaptation:
            return output._replace(values=self._finish(output.values, inputs))
        return output

    def predict_values(self, inputs: Inputs) -> Floats:
        return self.predict(inputs).values

    def predict_batch(self, inputs: Inputs) -> Floats:
        inputs = self._to_own(inputs)
        return self._finish(self._network.predict_batch(inputs), inputs)

    def _finish(self, output: Floats, inputs: Inputs) -> Floats:
        if self._adaptation:
            output = self._adaptation.apply(self._task, output, inputs)
        return self._align(output) if self._align else output
