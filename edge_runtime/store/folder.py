"""The state folder. docs/architecture.md lists its files."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from edge_runtime.config.errors import InputError
from edge_runtime.store.files import DAMAGED, locked, names_in, set_aside, write_whole
from edge_runtime.store.frame_log import FrameLog
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import Versions

FORMAT = 1
# How a model's `max_disk` is shared out. The rest is slack for what grows between two prunings.
FRAMES_SHARE, LABELS_SHARE, VERSIONS_SHARE = 0.45, 0.35, 0.1


class StateFolder:
    """Opening one writes nothing, and refuses the state of a newer release."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._marker = path / "format.json"
        found = (_read_json(self._marker) or {}).get("format")
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"{path} holds state in format {found}, from a newer release; this one reads "
                f"format {FORMAT}. Nothing was changed. Upgrade, or choose another state_dir."
            )

    def prepare(self) -> None:
        """Call this before writing anything."""
        self.path.mkdir(parents=True, exist_ok=True)
        if _read_json(self._marker, repair=True) is None:
            write_whole(self._marker, orjson.dumps({"format": FORMAT}))

    def model(self, name: str) -> "ModelFolder":
        return ModelFolder(self.path / "models" / name)

    @contextmanager
    def as_gateway(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, wait=False))
            except BlockingIOError:
                raise InputError(
                    f"another gateway is running on {self.path}. Stop it, or give this config "
                    "its own state_dir."
                ) from None
            yield

    def identity(self) -> str:
        """Random and lasting: it tells this gateway from others on the same broker."""
        path = self.path / "identity.json"
        saved = _read_json(path, repair=True)
        if saved is None or "id" not in saved:
            saved = {"id": secrets.token_hex(6)}
            write_whole(path, orjson.dumps(saved))
        return str(saved["id"])

    def read_contact(self) -> dict[str, Any] | None:
        """How commands reach the gateway that last ran here."""
        return _read_json(self.path / "contact.json")

    def write_contact(self, contact: dict[str, Any]) -> None:
        write_whole(self.path / "contact.json", orjson.dumps(contact), mode=0o600)

    def copy_to(self, target: "StateFolder") -> None:
        """A consistent copy, also while a gateway runs. It has no identity: it is not that one."""
        target.prepare()
        for name in names_in(self.path / "models"):
            self.model(name).copy_to(target.model(name))


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.labels_path = path / "labels.db"
        self.versions = Versions(path / "versions")
        self.inherited_path = path / "inherited.npz"
        self._notes = path / "notes.json"

    def frames(self) -> FrameLog:
        return FrameLog(self.path / "frames")

    def labels(self, *, write: bool = False) -> LabelStore:
        if write:
            self.path.mkdir(parents=True, exist_ok=True)
        return LabelStore(self.labels_path, write=write)

    def read_notes(self, *, repair: bool = False) -> dict[str, Any]:
        """What the gateway has learned about its sensors, and its counters."""
        return _read_json(self._notes, repair=repair) or {}

    def write_notes(self, notes: dict[str, Any]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_whole(self._notes, orjson.dumps(notes))

    def damaged(self) -> list[str]:
        """The files that were set aside."""
        return sorted(str(path.relative_to(self.path)) for path in self.path.rglob(f"*{DAMAGED}*"))

    def copy_to(self, target: "ModelFolder") -> None:
        # Versions go first, so that none in the copy has learned a label that the copy lacks.
        files = [self.versions.path(number) for number in self.versions.numbers()]
        frames = self.frames()
        files += [self.inherited_path, self._notes]
        for file in [*files, *(frames.folder / name for name in frames.names())]:
            copy = target.path / file.relative_to(self.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # pruned meanwhile
                shutil.copyfile(file, copy)
        with self.labels() as labels:
            labels.copy_to(target.labels_path)


def _read_json(path: Path, *, repair: bool = False) -> dict[str, Any] | None:
    try:
        content = orjson.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise ValueError("not a JSON object")
    except FileNotFoundError:
        return None
    except ValueError as error:
        if repair:
            set_aside(path, error)
        return None
    return content
