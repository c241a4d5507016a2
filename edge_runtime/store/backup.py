"""A checked copy of a state folder, also while a gateway runs on it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from edge_runtime.store.checked_json import read_json, write_json
from edge_runtime.store.files import DAMAGED, names_in, sync
from edge_runtime.store.folder import FORMAT, ModelFolder, StateFolder
from edge_runtime.store.label_file import READ_ERRORS, is_damage
from edge_runtime.store.segment import has_records


def back_up(state: StateFolder, target: Path) -> list[str]:
    """Returns what was found damaged. The copy has no identity: it is not that gateway."""
    target.parent.mkdir(parents=True, exist_ok=True)
    umask = os.umask(0o077)  # labels and readings tell when a home is empty
    try:
        target.mkdir(exist_ok=True)
        with suppress(PermissionError):  # someone else's, but all that goes into it is private
            target.chmod(0o700)
        marker = target / state.marker.name
        write_json(marker, {"format": FORMAT, "unfinished": True})
        faults = []
        for name in state.model_names():
            copy = _copy(state.model(name), target / "models" / name)
            faults += [f"{name}: {fault}" for fault in _faults(copy)]
        for path in target.rglob("*"):
            sync(path)
        write_json(marker, {"format": state.format or FORMAT})  # an earlier release's stays its own
        return faults
    finally:
        os.umask(umask)


def _copy(folder: ModelFolder, target: Path) -> ModelFolder:
    # Versions and the receipt go first, so that neither is ahead of the labels in the copy.
    target.mkdir(parents=True, exist_ok=True)
    parts = [folder.versions.folder]
    for place in folder.places():
        parts += [place.sensor_models.versions.folder, place.place_path, place.frames().folder]
    for part in parts:
        for name in names_in(part):
            is_needed = DAMAGED not in name and ".db" not in name and not name.startswith(".")
            if is_needed and (file := part / name).is_file():
                copy = target / file.relative_to(folder.path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # pruned meanwhile
                    shutil.copyfile(file, copy)
    copied = ModelFolder(target)
    try:
        if folder.labels_path.exists():
            with folder.labels() as labels:
                labels.copy_to(copied.labels_path)
    except READ_ERRORS as error:
        if not is_damage(error):
            raise OSError(f"cannot copy {folder.labels_path} to {target}: {error}") from None
        for ending in ("", "-wal"):  # as it is, so that its readable labels can be rescued
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{folder.labels_path}{ending}", f"{copied.labels_path}{ending}")
    return copied


def _faults(copy: ModelFolder) -> list[str]:
    faults = []
    if damage := copy.label_damage():
        faults.append(f"labels.db is damaged ({damage})")
    else:
        with copy.labels() as labels:
            faults += filter(None, [copy.missing_labels(labels)])
    versions = list(copy.versions.newest_first())
    unreadable = set(copy.versions.numbers()) - {version.number for version in versions}
    faults += [f"version {number} is damaged" for number in sorted(unreadable)]
    heirs = {version.inherited: version for version in versions if version.inherited}
    faults += [f"{n} is damaged" for n, each in heirs.items() if not copy.versions.inherited(each)]
    for each in copy.places():
        faults += [f"{each.place}: {fault}".removeprefix(": ") for fault in _place_faults(each)]
    return faults


def _place_faults(copy: ModelFolder) -> list[str]:
    files = copy.place_path.glob("*.json")
    faults = [f"{path.name} is damaged" for path in files if read_json(path) is None]
    if copy.sensor_models.path.exists() and copy.sensor_models.saved() is None:
        faults.append(f"{copy.sensor_models.path.name} is damaged")
    kept = copy.sensor_models.versions
    unreadable = set(kept.numbers()) - {version.number for version in kept.newest_first()}
    faults += [f"sensor version {number} is damaged" for number in sorted(unreadable)]
    frames = copy.frames()
    whole = {segment.path.name for segment in frames.segments() if segment.is_whole()}
    unread = [name for name in frames.files() if name not in whole]
    return faults + [f"frames/{n} is damaged" for n in unread if has_records(frames.folder / n)]
