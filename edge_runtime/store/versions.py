"""A model's versions: numbered npz files, each written once.

The newest undamaged one is the model. The learner, `import` and `rollback` all add a file, and a
number is never used twice. Frames that a version rehearses in place of labels are in a file of
their own, which is named after its content and kept while any version names it.
"""

import hashlib
import io
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from edge_runtime import __version__
from edge_runtime.config.records import Arrays, Target
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import adaptation_arrays
from edge_runtime.core.served import GetState, group_arrays
from edge_runtime.store import format1
from edge_runtime.store.files import locked, names_in, set_aside, write_whole
from edge_runtime.store.names import Names, Translation

MAX_VERSIONS = 24
KEPT_IN_A_ROW = 5  # older ones are thinned, so that the kept ones reach far back
_SUFFIX = ".npz"
_DIGITS = 10
_INHERITED = "inherited-"


class Overtaken(Exception):
    """Someone else added a version since this writer last looked."""


class SharedAs(NamedTuple):
    """A version as it is known on the gateway that learned it."""

    learner: str
    number: int
    cursor: int


@dataclass(frozen=True, kw_only=True)
class Version:
    spec: ModelSpec
    graph: bytes = b""  # empty when nothing is learned: all that was taught has been withdrawn
    weights: Arrays = field(default_factory=dict)  # empty when the graph holds them
    state: Arrays = field(default_factory=dict)  # the trainer's
    cursor: int = 0  # the newest label's `seq` that this version has learned
    origin: str = (
        "learned"  # or "imported", "rollback" or, of a sensor model, "trained" or "accepted"
    )
    restores: int | None = None  # the version that a rollback copied
    taught: tuple[Target, ...] | None = None  # the classes that it has had labels of, if known
    labels_id: str | None = None  # the label file that holds what it learned; None for an import
    inherited: str | None = None  # the file of frames that stand for labels which are not here...
    inherited_at: int = 0  # ...and the `seq` after which they came
    shared_as: SharedAs | None = None
    software: str = __version__
    number: int = 0
    time: float = 0.0

    def encode(self) -> bytes:
        about = {name: getattr(self, name) for name in _ABOUT} | {"spec": self.spec.to_dict()}
        about["shared_as"] = self.shared_as and list(self.shared_as)
        # Most of the trainer's arrays are served as they are. Writing them once spares the SD card.
        shared = [name for name, each in self.state.items() if _same(each, self.weights.get(name))]
        arrays: dict[str, Any] = {
            "about": np.frombuffer(orjson.dumps(about | {"shared": shared}), np.uint8),
            "graph": np.frombuffer(self.graph, np.uint8),
            **{f"weights/{name}": array for name, array in self.weights.items()},
            **{f"state/{name}": each for name, each in self.state.items() if name not in shared},
        }
        file = io.BytesIO()
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def decode(cls, content: bytes) -> "Version":
        """ValueError for any damage: each array in the file has a checksum."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > len(content):
                    raise ValueError("it unpacks to more than its own size, which ours never do")
            arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
            about = format1.upgrade_about(orjson.loads(arrays["about"].tobytes()))
            about["spec"] = ModelSpec.from_dict(about["spec"])
            about["shared_as"] = SharedAs(*there) if (there := about.get("shared_as")) else None
            shared = {
                name: arrays[f"weights/{name}"].copy() for name in set(about.pop("shared", ()))
            }
            version = cls(
                **about,
                graph=arrays["graph"].tobytes(),
                weights=_under("weights/", arrays),
                state=_under("state/", arrays) | shared,
            )
        except Exception as error:  # zipfile and numpy fail in many ways on damaged bytes
            raise ValueError(f"{type(error).__name__}: {error}") from error
        version.check_finite()
        return version

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.spec.classes if self.taught is None else self.taught

    @property
    def served_state(self) -> GetState:
        """For a served model, which should not keep the rest of the state in memory."""
        return (group_arrays(self.state) | adaptation_arrays(self.state)).copy

    @property
    def is_outdated(self) -> bool:
        """Whether its network is of an earlier design. It serves, but learns no further."""
        return format1.is_edge_state(self.state)

    def translated(self, names: Translation) -> "Version":
        taught = None if self.taught is None else tuple(map(names.target, self.taught))
        return replace(self, spec=names.spec(self.spec), taught=taught)

    def resumes(self, spec: ModelSpec) -> bool:
        """Whether a trainer for `spec` can go on from this version's state."""
        return bool(self.state) and self.spec.architecture == spec.architecture

    def cursor_for(self, spec: ModelSpec) -> int:
        """Where learning goes on. Another kind of model starts over from the stored labels."""
        return self.cursor if self.spec.architecture == spec.architecture else 0

    def check_finite(self) -> None:
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("its weights are not all finite")


_ABOUT = (
    *("cursor", "origin", "restores", "taught", "labels_id", "inherited", "inherited_at"),
    *("shared_as", "software", "number", "time"),
)


class Versions:
    def __init__(self, folder: Path, names: Names) -> None:
        self.folder, self._names = folder, names

    def numbers(self) -> list[int]:
        return [int(name[:_DIGITS]) for name in self._files() if name.endswith(_SUFFIX)]

    def last_number(self) -> int:
        """The highest number ever used, damaged files included."""
        return max((int(name[:_DIGITS]) for name in self._files()), default=0)

    def path(self, number: int) -> Path:
        return self.folder / f"{number:0{_DIGITS}d}{_SUFFIX}"

    def newest_first(self, *, repair: bool = False) -> Iterator[Version]:
        """The undamaged versions. `repair` also sets the damaged ones aside."""
        for number in reversed(self.numbers()):
            try:
                yield replace(self._read(self.path(number)), number=number)
            except FileNotFoundError:  # pruned meanwhile
                continue
            except ValueError as error:
                if repair:
                    self.set_aside(number, error)

    def newest(self, *, repair: bool = False) -> Version | None:
        return next(self.newest_first(repair=repair), None)

    def inherited(self, version: Version) -> Version | None:
        """The frames that a version names, as the `state` of another. None if they are lost."""
        with suppress(FileNotFoundError, ValueError):
            return self._read(self.folder / version.inherited) if version.inherited else None
        return None

    def set_aside(self, number: int, cause: Exception) -> None:
        with suppress(OSError):  # on a read-only disk it is passed over each time instead
            set_aside(self.path(number), cause)

    def add(
        self, version: Version, *, after: int | None = None, inherited: Version | None = None
    ) -> Version:
        """Store it under the next number. With `after`, only if that is still the last number."""
        version.check_finite()
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            number = self.last_number() + 1
            if after is not None and number != after + 1:
                raise Overtaken
            if version.shared_as:  # the same number on every gateway, where that can be
                number = max(number, version.shared_as.number)
            if inherited is not None:
                content = inherited.translated(self._names.to_keys).encode()
                name = f"{_INHERITED}{hashlib.sha256(content).hexdigest()[:16]}{_SUFFIX}"
                write_whole(self.folder / name, content)
                version = replace(version, inherited=name)
            version = replace(version, number=number, time=time.time())
            write_whole(self.path(number), version.translated(self._names.to_keys).encode())
        return version

    def prune(self, max_bytes: int) -> None:
        if not self.numbers():
            return
        with locked(self.folder):
            numbers = self.numbers()
            fitting = max_bytes // self.path(numbers[-1]).stat().st_size
            keep = max(2, min(MAX_VERSIONS, fitting))
            while len(numbers) > keep:
                self.path(numbers.pop(_least_missed(numbers))).unlink(missing_ok=True)
            inherited = {name for name in names_in(self.folder) if name.startswith(_INHERITED)}
            if len(inherited) > 1:
                for name in inherited - {each.inherited for each in self.newest_first()}:
                    (self.folder / name).unlink()

    def _read(self, path: Path) -> Version:
        return Version.decode(path.read_bytes()).translated(self._names.from_keys)

    def _files(self) -> list[str]:
        return [name for name in names_in(self.folder) if name[:_DIGITS].isdigit()]


def _least_missed(numbers: list[int]) -> int:
    """The position whose removal leaves the smallest hole for its age."""

    def hole(at: int) -> float:
        return (numbers[at + 1] - numbers[at - 1]) / (numbers[-1] - numbers[at])

    return min(range(1, len(numbers) - KEPT_IN_A_ROW), key=hole, default=0)


def _same(array: NDArray[Any], other: NDArray[Any] | None) -> bool:
    return other is not None and array.dtype == other.dtype and np.array_equal(array, other)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
