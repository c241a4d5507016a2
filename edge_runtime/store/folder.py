"""The state folder. docs/architecture.md lists its files."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from edge_runtime.config.errors import InputError
from edge_runtime.config.names import folder_name, place_name
from edge_runtime.config.settings import ModelConfig
from edge_runtime.store import format1
from edge_runtime.store.checked_json import read_json, write_json
from edge_runtime.store.files import DAMAGED, NOTE, locked, names_in, set_aside
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.label_file import READ_ERRORS, is_damage
from edge_runtime.store.label_repair import find_loss, open_for_writing, salvage
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.names import Names, Translation
from edge_runtime.store.sensor_models import SensorModels
from edge_runtime.store.versions import Versions

FORMAT = 2
# How a model's `max_disk` is shared out. The rest is slack for what grows between two prunings.
FRAMES_SHARE, LABELS_SHARE, VERSIONS_SHARE = 0.45, 0.35, 0.1


class StateFolder:
    """Opening one writes nothing, and refuses the state of a newer release or half a backup."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.marker = path / "format.json"
        self._identity = path / "identity.json"
        self._is_gateway = False
        marker = read_json(self.marker) or {}
        self.format = found = marker.get("format")
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{path} holds state in format {found}, from a newer release; this one reads "
                f"format {FORMAT}. Nothing was changed. Upgrade, or choose another state_dir."
            )
        if marker.get("unfinished"):
            raise InputError(f"{path} is a backup that did not finish. Delete it, and use another.")

    def prepare(self) -> None:
        """Call this before writing anything."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self.format == FORMAT:
            return
        with ExitStack() as stack:
            if self.format is not None and not self._is_gateway:
                refusal = f"a gateway of an earlier release runs on {self.path}. Restart it first."
                stack.enter_context(self._alone(refusal))
            read_json(self.marker, repair=True)
            write_json(self.marker, {"format": FORMAT})
        self.format = FORMAT

    def model_names(self) -> list[str]:
        return names_in(self.path / "models")

    def model(self, name: str) -> "ModelFolder":
        """Under the names that it last ran with."""
        return ModelFolder(self.path / "models" / name)

    def model_for(self, config: ModelConfig) -> "ModelFolder":
        folder = self.model(config.name)
        return ModelFolder(folder.path, folder.names.following(config))

    @contextmanager
    def as_gateway(self) -> Iterator[None]:
        advice = "Stop it, or give this config its own state_dir."
        with self._alone(f"another gateway is running on {self.path}. {advice}"):
            self._is_gateway = True
            yield

    def identity(self) -> dict[str, Any]:
        """`id` is random and lasting: it tells this gateway from others on the same broker."""
        saved = read_json(self._identity, repair=True)
        if saved is None or not isinstance(saved.get("id"), str):
            write_json(self._identity, saved := {"id": secrets.token_hex(6)})
        return saved

    def note_session(self, broker: str) -> None:
        """This broker now keeps our labels while we are away."""
        if (identity := self.identity()).get("session") != broker:
            write_json(self._identity, identity | {"session": broker})

    def read_control_socket(self) -> dict[str, Any] | None:
        """How commands reach the gateway that last ran here."""
        return read_json(self.path / "contact.json")

    def write_control_socket(self, address: dict[str, Any]) -> None:
        write_json(self.path / "contact.json", address, mode=0o600)

    def damaged(self) -> list[str]:
        return [name for name in names_in(self.path) if DAMAGED in name]

    @contextmanager
    def _alone(self, refusal: str) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, wait=False))
            except BlockingIOError:
                raise InputError(refusal) from None
            yield


class ModelFolder:
    """Labels and versions are the model's. Frames, sensor model and runtime state are `place`'s."""

    def __init__(self, path: Path, names: Names | None = None, place: str = "") -> None:
        self.path, self.place = path, place
        self.place_path = path / "places" / folder_name(place) if place else path
        self.labels_path = path / "labels.db"
        self._runtime_path = self.place_path / "runtime_state.json"
        # Twice, since after a rename every other file depends on it.
        self._names_paths = path / "names.json", path / "names.copy.json"
        copies = (read_json(each) for each in self._names_paths if not names)
        saved = next((each for each in copies if each and "sources" in each), {})
        self.names = names or Names(
            *(saved.get(part, {}) for part in ("inputs", "classes", "sources"))
        )
        self.versions = Versions(path / "versions", self.names)
        self.sensor_models = SensorModels(self.place_path, self.names)

    def at(self, place: str) -> "ModelFolder":
        return ModelFolder(self.path, self.names, place)

    def places(self) -> list["ModelFolder"]:
        """All that it has ever had, "" included."""
        return [self.at(name) for name in ["", *self.place_names()]]

    def place_names(self) -> list[str]:
        return list(map(place_name, names_in(self.path / "places")))

    def save_names(self) -> None:
        """Call this before storing anything under a config."""
        for path in self._names_paths:
            if read_json(path, repair=True) != self.names.to_dict():
                write_json(path, self.names.to_dict())

    def frames(self) -> FrameLog:
        return FrameLog(self.place_path / "frames", self.names)

    def labels(self, *, write: bool = False) -> LabelStore:
        if write:
            return open_for_writing(self.labels_path, self.names, self._learned)
        return LabelStore(self.labels_path, self.names)

    def missing_labels(self, labels: LabelStore) -> str | None:
        return find_loss(labels, self._learned)

    def settle_labels(self) -> None:
        """Migrate the label file, or note its loss, if either is due."""
        with self.labels() as labels:
            is_due = labels.is_format_1 or self.missing_labels(labels)
        if is_due:
            self.labels(write=True).close()

    def salvage_labels(self, cause: Exception) -> None:
        salvage(self.labels_path, self.names, cause)

    def label_damage(self) -> Exception | None:
        """Read all the labels. What is wrong with their file, if anything."""
        try:
            with self.labels() as labels:
                labels.check()
        except READ_ERRORS as error:
            if not is_damage(error):
                raise
            return error
        return None

    def sound_labels(self) -> LabelStore:
        """For a command that writes: the label file, checked, and rescued if need be."""
        if damage := self.label_damage():
            self.salvage_labels(damage)
        return self.labels(write=True)

    def runtime_state(self) -> dict[str, Any]:
        """What the gateway has learned about its sensors, and its counters."""
        with suppress(AttributeError):
            return _translated(read_json(self._runtime_file()) or {}, self.names.from_keys)
        return {}

    def restore_runtime_state(self, restore: Callable[[dict[str, Any]], object]) -> bool:
        """False if `restore` could not use it, and it was set aside."""
        path = self._runtime_file()
        try:
            restore(_translated(read_json(path, repair=True) or {}, self.names.from_keys))
        except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
            with suppress(OSError):  # format 1's had no checksum, so it may hold anything
                set_aside(path, error)
            return False
        return True

    def write_runtime_state(self, saved: dict[str, Any]) -> None:
        write_json(self._runtime_path, _translated(saved, self.names.to_keys))
        (self.place_path / format1.RUNTIME_STATE).unlink(missing_ok=True)

    def damaged(self) -> list[str]:
        """The files that were set aside, and the notes of losses."""
        return sorted(str(path.relative_to(self.path)) for path in self.path.rglob(f"*{DAMAGED}*"))

    def losses(self) -> list[str]:
        notes = (name for name in names_in(self.path) if DAMAGED in name and name.endswith(NOTE))
        return [(self.path / name).read_text(errors="replace") for name in notes]

    def _runtime_file(self) -> Path:
        earlier = self.place_path / format1.RUNTIME_STATE
        return (
            earlier if earlier.exists() and not self._runtime_path.exists() else self._runtime_path
        )

    def _learned(self) -> int:
        version = self.versions.newest()
        return version.cursor if version else 0


def _translated(saved: dict[str, Any], names: Translation) -> dict[str, Any]:
    by_input = {part: saved.get(part, {}).items() for part in ("history", "gaps")}
    return saved | {
        part: {names.inputs.get(name, name): value for name, value in items}
        for part, items in by_input.items()
    }
