"""What a model is: its inputs, its classes and its recipe. Stored with every version of it."""

from dataclasses import asdict, dataclass
from typing import Any

from edge_runtime.config.adapters import ADAPTERS, InputAdapter

TASKS = ("classify", "estimate", "watch")
WATCH_STATES = ("learning", "normal", "alarm")  # a watch model's classes
LARGEST_LABEL = 1e15  # of a number; its square still fits a float32
MODELS = tuple(ADAPTERS)
PRESETS = ("edge", "paper")
RECURRENT_CELLS = ("lstm", "gru")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    # One name per input: a sensor, one of its categories ("mode=heat") or a list slot ("x[3]").
    sensors: tuple[str, ...]
    classes: tuple[str, ...]
    base: tuple[str, ...] = ()  # inputs that training never hides
    task: str = "classify"
    model: str = "hapnet"
    preset: str = "edge"
    seed: int = 0
    favour_rare: bool = False
    mask_suspects: bool = True
    unit: str = ""  # of a number that is estimated...
    range: tuple[float, ...] = ()  # ...and the least and the greatest that it can be, if known
    # The paper preset's settings, at the paper's values.
    blocks: int = 6
    dropout: float = 0.15
    learning_rate: float = 1e-4
    copies: int = 64
    recurrent: str = "lstm"

    @property
    def adapter(self) -> InputAdapter:
        return ADAPTERS[self.model]

    @property
    def has_sensor_model(self) -> bool:
        """The places of a list are no sensors."""
        is_list = self.adapter.takes_lists and any("[" in name for name in self.sensors)
        return bool(self.sensors) and not is_list

    @property
    def architecture(self) -> tuple[object, ...]:
        """What must be equal for one model to go on from another's weights."""
        return self.task, self.model, self.preset, self.blocks, self.recurrent

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ModelSpec":
        names = {key: tuple(fields[key]) for key in ("sensors", "classes", "base")}
        names["range"] = tuple(fields.get("range", ()))
        return cls(**{**fields, **names})
