"""The settings of a gateway. `load.py` reads and checks them; docs/configuration.md explains."""

from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from pathlib import Path

from edge_runtime.config.spec import ModelSpec

FORMATS = ("auto", "bare", "json", "senml", "influx", "sparkplug")
MAX_INPUTS = 1000  # a model's sensors, with each category and list slot counted
MAX_CLASSES = 100
MAX_MODELS = 200
MAX_PLACES = 1000  # of a gateway's models together...
MAX_PLACE_INPUTS = 50_000  # ...and of all their inputs
DEFAULT_DISK = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class SensorConfig:
    name: str
    topic: str = ""
    field: str | None = None
    format: str = "auto"
    split: str | None = None  # what stands between the values of a text that holds several
    match: Mapping[str, str | float | bool] = dataclass_field(default_factory=dict)
    map: Mapping[str, str] = dataclass_field(default_factory=dict)  # casefolded word: category
    missing_values: tuple[float, ...] = ()
    range: tuple[float, float] | None = None
    time_field: str | None = None
    max_length: int | None = None  # set for a topic that carries a list
    max_age: float | None = None
    on_change: bool = False
    availability: tuple[str, ...] = ()  # the device is offline when any of these topics says so
    rebirth: bool = False  # whether its Sparkplug node may be asked to send its births again
    base: bool = False
    stand_in: bool = False
    column: str | None = None  # its name in data files, when that is not `name`

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.map.values()))

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        if self.max_length:
            return tuple(f"{self.name}[{slot}]" for slot in range(self.max_length))
        return tuple(f"{self.name}={category}" for category in self.categories) or (self.name,)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """Where each input comes from. It stays the same when the sensor is renamed."""
        address = repr((self.topic, self.field, sorted(self.match.items())))
        words = [sorted(w for w in self.map if self.map[w] == each) for each in self.categories]
        return tuple(f"{address} {part}" for part in words or range(len(self.inputs)))


@dataclass(frozen=True, kw_only=True)
class LabelDevice:
    """A device that gives labels. Its sensor's categories are class names."""

    sensor: SensorConfig
    hold: bool = False


@dataclass(frozen=True)
class WarmUpLength:
    """Both must have passed, with readings."""

    frames: int
    seconds: float = 0.0


WATCH_WARM_UP = WarmUpLength(500, 86_400.0)
FEWEST_WARM_UP_FRAMES = 50
SENSITIVITIES = (0.2, 5.0)


@dataclass(frozen=True, kw_only=True)
class ShareConfig:
    """How a gateway takes part in a model that several of them serve."""

    role: str  # "learner" or "follower"
    key: bytes = dataclass_field(default=b"", repr=False)


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """A model, or one of its places. A model that lists no places is its own only place."""

    name: str
    spec: ModelSpec
    sensors: tuple[SensorConfig, ...]
    every: float | None = None
    trigger: tuple[str, ...] = ()
    label_topic: str = ""
    label_window: float = 24 * 3600.0
    label_from: LabelDevice | None = None
    debounce: int = 3
    warm_up: WarmUpLength = WarmUpLength(1000)
    sensitivity: float = 1.0
    hold_time: Mapping[str, float] = dataclass_field(default_factory=dict)  # seconds, by class
    max_disk: int = DEFAULT_DISK
    renamed: Mapping[str, str] = dataclass_field(default_factory=dict)  # former name: today's
    dropped: tuple[str, ...] = ()  # former names that have no successor
    share: ShareConfig | None = None
    listed_places: "tuple[ModelConfig, ...] | None" = None
    # Of a listed place:
    place: str = ""
    without: frozenset[str] = frozenset()  # the sensors that it does not have
    common: frozenset[str] = frozenset()  # those that are not its own, such as the weather
    disk_share: float = dataclass_field(default=1.0, compare=False)  # of what all places may use

    @classmethod
    def for_rows(cls, spec: ModelSpec) -> "ModelConfig":
        """For a model that is given whole rows, and no messages."""
        sensors = tuple(SensorConfig(name=name) for name in spec.sensors)
        return cls(name="rows", spec=spec, sensors=sensors)

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """Each input's sensor."""
        return tuple(sensor.name for sensor in self.sensors for _ in sensor.inputs)

    @property
    def places(self) -> "tuple[ModelConfig, ...]":
        return (self,) if self.listed_places is None else self.listed_places

    @cached_property
    def title(self) -> str:
        """NAME or NAME/PLACE, as in its topics."""
        return f"{self.name}/{self.place}" if self.place else self.name

    @property
    def is_follower(self) -> bool:
        return self.share is not None and self.share.role == "follower"

    @property
    def present_sensors(self) -> tuple[SensorConfig, ...]:
        return tuple(sensor for sensor in self.sensors if sensor.name not in self.without)

    def topic(self, leaf: str) -> str:
        return f"edge/{self.title}/{leaf}"


@dataclass(frozen=True, kw_only=True)
class BrokerConfig:
    host: str = "127.0.0.1"
    port: int = 1883
    username: str | None = None
    password: str | None = dataclass_field(default=None, repr=False)
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


@dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    enabled: bool = True
    idle_exit: float = 300.0
    timeout: float = 60.0


@dataclass(frozen=True, kw_only=True)
class PageConfig:
    host: str = "127.0.0.1"
    port: int = 8390
    token: str | None = dataclass_field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Config:
    state_dir: Path
    models: tuple[ModelConfig, ...]
    name: str | None = None
    broker: BrokerConfig = BrokerConfig()
    learner: LearnerConfig = LearnerConfig()
    page: PageConfig | None = None
    home_assistant: str | None = None  # the discovery prefix, when switched on
    digest: str = ""  # of the file's settings, whatever its comments and layout

    @property
    def places(self) -> list[ModelConfig]:
        return [place for model in self.models for place in model.places]
