"""A model's sensor model on disk.

One file has it as the gateway last saved it. Whatever a person does to it also adds two numbered
versions, from before and after, so that `rollback` can undo that. The file names the version that
it goes on from, and a newer version overrules it.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge_runtime.config.settings import ModelConfig
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.files import set_aside, write_whole
from edge_runtime.store.names import Names
from edge_runtime.store.versions import Version, Versions

SHARE = 0.03  # of `max_disk`, for the versions


class SensorModels:
    def __init__(self, folder: Path, names: Names) -> None:
        self.path, self.versions = (
            folder / "sensor_model.npz",
            Versions(folder / "sensor_versions", names),
        )
        self._names = names

    def load(
        self, config: ModelConfig, *, with_present: bool = True, repair: bool = False
    ) -> tuple[SensorModel, int]:
        """The newest that can be read, or a new one, and the version that it goes on from."""
        found = filter(None, [self.saved(repair), self.versions.newest(repair=repair)])
        model = SensorModel(config)
        if (newest := max(found, key=lambda each: each.number, default=None)) is None:
            return model, 0
        model.restore(newest.state, newest.spec.sensors, with_present)
        return model, newest.number

    def saved(self, repair: bool = False) -> Version | None:
        try:
            return Version.decode(self.path.read_bytes()).translated(self._names.from_keys)
        except FileNotFoundError:
            return None
        except ValueError as error:
            with suppress(OSError):
                set_aside(self.path, error) if repair else None
            return None

    def save(self, state: Version) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.path, state.translated(self._names.to_keys).encode())

    def add_change(self, config: ModelConfig, before: Version, after: Version, origin: str) -> int:
        """Returns the new version's number."""
        self.versions.add(replace(before, origin="as it was before the next"))
        number = self.versions.add(replace(after, origin=origin)).number
        self.prune(config)
        return number

    def prune(self, config: ModelConfig) -> None:
        self.versions.prune(int(config.max_disk * config.disk_share * SHARE))


def state_of(
    config: ModelConfig, model: SensorModel, number: int = 0, with_present: bool = True
) -> Version:
    """A copy, which another thread may write."""
    return Version(spec=config.spec, state=model.save(with_present), number=number)
