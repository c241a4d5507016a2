"""The core and a trainer in one process, with no learner lag. It serves through ONNX too."""

from edge_runtime.config.records import Frame, Prediction, Snapshot
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.network import Network
from edge_runtime.core.pipeline import Pipeline
from edge_runtime.core.served import ServedModel
from edge_runtime.learning.export import export_graph
from edge_runtime.learning.schedule import Example, Schedule
from edge_runtime.learning.trainer import build_trainer


class OnlineModel:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.trainer = build_trainer(spec)
        self.pipeline = Pipeline(spec)
        self._schedule = Schedule(self.trainer)

    def predict(self, snapshot: Snapshot) -> Prediction:
        return self.pipeline.predict(self.pipeline.frame(snapshot))

    def learn(self, frame: Frame, class_index: int, weight: float = 1.0) -> None:
        if self._schedule.add(Example(frame.id, frame.inputs, class_index, weight)):
            self.serve_weights()

    def flush(self) -> None:
        """Learn the labels that were waiting for the next update."""
        if self._schedule.flush():
            self.serve_weights()

    def serve_weights(self) -> None:
        model = self.pipeline.model
        if model is None:
            graph = export_graph(self.trainer.served, self.spec)
            network = Network(graph, self.spec, self.trainer.weights())
            self.pipeline.serve(ServedModel(network, self.spec, self.spec, version=1))
        else:
            model.network.load(self.trainer.weights())
            model.version += 1
