"""The state that is published: the task's steady answer, or "unknown" when nothing backs it."""

from edge_runtime.config.records import Inputs, Prediction, Target
from edge_runtime.tasks.task import Predict, StateTracker

UNKNOWN = "unknown"
PATIENCE = 30.0  # seconds without evidence; a broker's restart should not show in automations


class SteadyState:
    def __init__(self, tracker: StateTracker, is_unknown: bool = False) -> None:
        self.tracker = tracker
        self.is_unknown = is_unknown
        self.lacks_evidence = False  # and has done so for longer than PATIENCE
        self._evidence_at: float | None = None
        self._unanswered_since: float | None = None

    @property
    def value(self) -> Target | None:
        return UNKNOWN if self.is_unknown else self.tracker.state

    @property
    def held_by(self) -> str | None:
        return None if self.is_unknown else self.tracker.held_by

    def step(self, prediction: Prediction, now: float, predict: Predict | None) -> bool:
        """True for a change that is an event: from one known state to another."""
        before = self.tracker.state
        changed = self.tracker.step(prediction, now, predict)
        if prediction.answer is not None:
            self._unanswered_since = None
            self.is_unknown &= not self.tracker.is_settled
        elif self._unanswered_since is None:
            self._unanswered_since = now
        return changed and before is not None and self.tracker.has_events

    def follow(self, label: Target, sensors_answer: Target, inputs: Inputs, now: float) -> bool:
        """Take a label for the present. True for a change that is an event."""
        before, self.is_unknown, self._unanswered_since = self.tracker.state, False, None
        self.tracker.follow(label, sensors_answer, inputs, now)
        return before not in (None, label) and self.tracker.has_events

    def advance(self, now: float, has_evidence: bool, may_answer: bool) -> None:
        if has_evidence or self._evidence_at is None:
            self._evidence_at = now
        self.lacks_evidence = now - self._evidence_at > PATIENCE
        since = self._unanswered_since
        is_outdated = (
            since is not None and self.tracker.state is not None and now - since > PATIENCE
        )
        self.is_unknown |= self.lacks_evidence or is_outdated or not may_answer
