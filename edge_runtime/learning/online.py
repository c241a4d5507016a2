"""The engine and a trainer in one process, with no learner lag. It serves through ONNX too."""

from edge_runtime.config.records import Frame, Prediction, Snapshot, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.core.network import Network
from edge_runtime.core.served import ServedModel
from edge_runtime.learning.export import export_graph
from edge_runtime.learning.frame_sample import FrameSample
from edge_runtime.learning.schedule import Example, Schedule
from edge_runtime.learning.trainer import build_trainer


class OnlineModel:
    def __init__(
        self, spec: ModelSpec, engine: ModelEngine | None = None, sample: FrameSample | None = None
    ) -> None:
        self.spec = spec
        self.trainer = build_trainer(spec)
        self.engine = engine or ModelEngine(ModelConfig.for_rows(spec))
        self._sample = sample or FrameSample()
        self._schedule = Schedule(self.trainer, self._sample)
        self.taught = self._schedule.taught

    def predict(self, snapshot: Snapshot) -> Prediction:
        frame = self.engine.frame(snapshot)
        self._sample.add(frame.inputs)
        return self.engine.answer(frame)

    def teach(self, prediction: Prediction, target: Target, weight: float = 1.0) -> Example:
        """As in a gateway, a label for a served frame is evidence as well as a lesson."""
        engine, frame = self.engine, prediction.frame
        engine.recent_label.note_label(frame.step, target, engine.sensors_answer(prediction))
        return self.learn(frame, target, weight)

    def learn(self, frame: Frame, target: Target, weight: float = 1.0) -> Example:
        encoded = self.engine.task.encode(target)
        assert encoded is not None
        example = Example(frame.id, frame.inputs, encoded, weight, frame.step)
        if self._schedule.add(example):
            self.serve_weights()
        return example

    def flush(self) -> None:
        """Learn the labels that were waiting for the next update."""
        if self._schedule.flush():
            self.serve_weights()

    def serve_weights(self) -> None:
        model = self.engine.model
        if model is None:
            graph = export_graph(self.trainer.served, self.spec)
            network = Network(graph, self.spec, self.trainer.weights())
            self.engine.serve(
                ServedModel(network, self.spec, self.spec, 1, self.taught, self.trainer.state)
            )
        else:
            model.load(self.trainer.weights(), model.version + 1, self.taught, self.trainer.state)
