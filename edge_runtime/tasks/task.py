"""What the rest of the program may ask of a task.

A task owns what a target is, how a network's output becomes an answer, when the state changes,
and how answers are scored. A new one is a folder here, a line in `task_for`, and a head in
`learning`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from edge_runtime.config.records import Floats, Frame, Inputs, Prediction, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec

Predict = Callable[[Inputs], Floats]  # the output for one frame
Guesses = Mapping[str, Target | None]  # what each baseline answers, by its name


class Outcome(NamedTuple):
    """A served frame that later got a label."""

    label: Target
    answer: Target
    sensors_answer: Target  # what the answer would have been without any recent label
    last_label: Target | None  # the newest one known when it was served


class StateTracker(Protocol):
    """Makes the steady state, which automations act on, from one answer after another."""

    state: Target | None
    held_by: str | None  # what keeps the state against the newest answer, besides debouncing
    has_events: bool  # whether its changes are worth one

    @property
    def is_settled(self) -> bool:
        """Whether the newest answer leaves the state in no doubt."""

    def step(self, prediction: Prediction, now: float, predict: Predict | None) -> bool:
        """True when the state has changed."""

    def confirm(self, inputs: Inputs, now: float) -> None:
        """Note a frame that agreed with the state."""

    def follow(self, label: Target, sensors_answer: Target, inputs: Inputs, now: float) -> None:
        """The label is the state, until the sensors have moved on from these inputs."""

    def release(self) -> None:
        """Follow no label any longer."""

    def save(self, now: float) -> dict[str, Any]: ...

    def restore(self, saved: dict[str, Any], now: float, is_current: bool) -> None:
        """`is_current` if no frame came after `save`."""


class RecentLabel(Protocol):
    """Weighs the newest label against the network's output. The network never sees it."""

    @property
    def target(self) -> Target | None: ...

    def weigh(self, prediction: Prediction) -> Prediction:
        """Changes nothing."""

    def note_served(self, prediction: Prediction) -> None: ...

    def note_label(self, step: int, target: Target, sensors_answer: Target | None) -> None:
        """The truth about the frame `step`, to which the network gave this answer."""

    def forget(self) -> None:
        """Drop the newest label, and keep what is known of labels in general."""

    def save(self) -> dict[str, Any]: ...

    def restore(self, saved: dict[str, Any]) -> None: ...


class Scores(Protocol):
    """Totals of answers against the truth, beside baselines that need no sensors."""

    guesses: Guesses

    def teach(self, label: Target) -> None:
        """Give the baselines a label."""

    def add(
        self,
        truth: Target | None,
        answer: Target | None,
        output: Floats | None = None,
        guesses: Guesses | None = None,
    ) -> None:
        """One row. Without a truth it is only counted. `guesses` replace the baselines' own."""

    def summary(self) -> dict[str, Any]: ...


class Task(Protocol):
    has_network: bool  # which labels teach; without one, they are not stored
    fills_gaps: bool  # whether history follows the estimates of missing and lying sensors
    output_name: str  # in the ONNX graph

    @property
    def outputs(self) -> int: ...

    def predict_unaided(self, frame: Frame) -> Prediction | None:
        """The answer of a task that has no network."""

    def read_target(self, text: str) -> Target:
        """A label as someone wrote it, or LabelRefused."""

    def encode(self, target: Target | None) -> float | None:
        """The number that the learner takes. None if this model has no such target."""

    def kind_of(self, number: float) -> str:
        """What a label counts as in `taught`."""

    def decode(self, number: float) -> Target: ...

    def answer(self, output: Floats) -> Target | None:
        """None if the output is not finite."""

    def confidence(self, output: Floats, answer: Target) -> float: ...

    def influence(self, output: Floats, without: Floats) -> float:
        """What a sensor adds to the answer, from the outputs with and without it."""

    def score(self, output: Floats) -> Floats:
        """The output as numbers to which evidence can be added. It takes a batch too."""

    def rescore(self, output: Floats, score: Floats, doubt: float) -> Floats:
        """The output that has another score. With more `doubt`, it is less sure."""

    def describe(self, prediction: Prediction) -> dict[str, Any]:
        """This task's fields of a prediction message."""

    def align(self, learned: ModelSpec) -> Callable[[Floats], Floats] | None:
        """What makes outputs of a model with another spec into this one's, if they differ."""

    def exchanged_targets(
        self, learned: ModelSpec, taught: Collection[Target]
    ) -> tuple[list[str], list[str]]:
        """The taught targets that this model no longer has, and those that may replace them."""

    def lack(self, taught: Collection[Target]) -> str | None:
        """What must be taught before there can be an answer."""

    def state_tracker(self, config: ModelConfig, state: Target | None = None) -> StateTracker: ...

    def recent_label(self) -> RecentLabel: ...

    def scores(self) -> Scores: ...

    def quality(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        """The status's verdict on served answers, which are oldest first."""
