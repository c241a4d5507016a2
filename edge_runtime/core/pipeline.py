"""Snapshots to frames to predictions: the one path of the gateway, `evaluate` and the API."""

import math

from edge_runtime.config.records import Frame, Inputs, Prediction, Snapshot
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.served import ServedModel
from edge_runtime.sensing.history import History

UNTRAINED = "nothing has been learned yet: send a label"
NO_EVIDENCE = "no sensor has a fresh reading"
NOT_FINITE = "the model gave no finite answer for these readings"


class Pipeline:
    def __init__(self, spec: ModelSpec, first_id: int = 0) -> None:
        self.spec = spec
        self.next_id = first_id
        self.history = History(len(spec.sensors))
        self.model: ServedModel | None = None

    def serve(self, model: ServedModel | None) -> None:
        self.model = model

    def frame(self, snapshot: Snapshot) -> Frame:
        inputs = Inputs(snapshot.readings, self.history.advance(snapshot))
        self.next_id += 1
        return Frame(self.next_id - 1, snapshot.time, inputs)

    def predict(self, frame: Frame, has_evidence: bool | None = None) -> Prediction:
        """Changes no state. `has_evidence` overrides the readings: an empty list is evidence."""
        if self.model is None:
            return Prediction(frame, None, None, 0, UNTRAINED)
        if has_evidence is None:
            has_evidence = not all(map(math.isnan, frame.inputs.readings))
        if not has_evidence:
            return Prediction(frame, None, None, self.model.version, NO_EVIDENCE)
        probabilities = self.model.predict(frame.inputs)
        label = int(probabilities.argmax())  # argmax stops at a NaN, so one check covers all
        if not math.isfinite(probabilities[label]):
            return Prediction(frame, None, None, self.model.version, NOT_FINITE)
        return Prediction(frame, label, probabilities, self.model.version)
