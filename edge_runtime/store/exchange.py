"""What an exported file carries besides its graph, and making a version of such a file.

The trainer's state and a sample of its labelled frames travel in the metadata, so a gateway can go
on learning from an import. Without frames to rehearse, the first new label would undo the model.
"""

import base64
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Arrays, Examples, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.layout import FrameLayout
from edge_runtime.core.network import read_metadata
from edge_runtime.store.files import set_aside, write_whole
from edge_runtime.store.folder import FORMAT, ModelFolder
from edge_runtime.store.labels import Labelled
from edge_runtime.store.loading import open_network
from edge_runtime.store.packing import StoredFrame, pack
from edge_runtime.store.versions import Version

MAX_FILE_BYTES = 200_000_000
CARRIED_FRAMES, CARRIED_BYTES = 1500, 2_000_000
_COLUMNS = ("ids", "readings", "history", "targets", "weights")


def resume_metadata(
    spec: ModelSpec, state: Arrays, examples: Examples | None, last_frame_id: int | None = None
) -> dict[str, str]:
    """`last_frame_id` is the served frame whose label was learned last."""
    metadata = {
        "format": str(FORMAT),
        "checkpoint": _as_text(spec, state),
        "last_frame_id": str(last_frame_id or ""),
    }
    if examples is not None and spec.preset == "edge":  # the paper's trainer rehearses nothing
        metadata["frames"] = _as_text(spec, _sample(examples))
    return metadata


def inherited_frames(folder: ModelFolder) -> list[Labelled]:
    """The labelled frames that came with the last import."""
    try:
        carried = Version.decode(folder.inherited_path.read_bytes())
    except FileNotFoundError:
        return []
    except ValueError as error:
        set_aside(folder.inherited_path, error)
        return []
    layout = FrameLayout.of(carried.spec)
    columns: list[Any] = [carried.state[name] for name in _COLUMNS]
    return [
        Labelled(
            StoredFrame(int(frame_id), 0.0, layout, pack(Inputs(readings, history))),
            layout.classes[target],
            float(weight),
        )
        for frame_id, readings, history, target, weight in zip(*columns, strict=True)
    ]


def import_model(folder: ModelFolder, spec: ModelSpec, graph: bytes) -> Version:
    """Check an exported file against `spec`, and store it as the newest version."""
    metadata = read_metadata(graph)
    own_spec = ModelSpec.from_dict(orjson.loads(metadata["spec"]))
    try:
        if int(metadata.get("format", FORMAT)) > FORMAT:
            raise ValueError("it comes from a newer release")
        checkpoint = base64.b64decode(metadata.get("checkpoint", ""))
        state = Version.decode(checkpoint).state if checkpoint else {}
        frames = base64.b64decode(metadata.get("frames", ""))
        version = Version(
            spec=own_spec, graph=graph, state=state, origin="imported", inherits=bool(frames)
        )
        open_network(version)
    except ValueError as error:
        raise InputError(f"The model cannot be served: {error}.") from None
    _check_fit(own_spec, spec)
    cursor = _cursor(folder, metadata.get("last_frame_id", ""))
    version = replace(version, cursor=cursor)
    if frames:
        folder.path.mkdir(parents=True, exist_ok=True)
        write_whole(folder.inherited_path, frames)
    return replace(version, number=folder.versions.add(version))


def _as_text(spec: ModelSpec, arrays: Arrays) -> str:
    return base64.b64encode(Version(spec=spec, state=arrays).encode()).decode()


def _sample(examples: Examples) -> Arrays:
    """Every so many of each class, so that the rare ones are kept too."""
    room = max(1, min(CARRIED_FRAMES, CARRIED_BYTES // examples.inputs.history[0].nbytes))
    stride = -(-len(examples.ids) // room)
    by_class = [np.flatnonzero(examples.targets == each) for each in np.unique(examples.targets)]
    rows = np.sort(np.concatenate([each[::stride] for each in by_class]))
    columns: list[Any] = [examples.ids, *examples.inputs, examples.targets, examples.weights]
    return {name: column[rows] for name, column in zip(_COLUMNS, columns, strict=True)}


def _check_fit(own: ModelSpec, spec: ModelSpec) -> None:
    for kind, known, wanted in [
        ("class", own.classes, spec.classes),
        ("sensor", own.sensors, spec.sensors),
    ]:
        for name in known:
            if name not in wanted:
                lack = f"The model has the {kind} {name!r}, and the config does not."
                raise InputError(f"{lack} {suggest(name, wanted)}")
    if own.architecture != spec.architecture:
        raise InputError(
            f"The model is {own.model} with preset {own.preset}, and the config's differs, in "
            "model, preset, blocks or recurrent. Make them the same."
        )


def _cursor(folder: ModelFolder, last_frame_id: str) -> int:
    """A model trained on a copy of this folder has learned its labels up to that frame's."""
    current = folder.versions.newest()
    with folder.labels() as labels:
        learned = labels.get(int(last_frame_id)) if last_frame_id.isdecimal() else None
    return learned.seq if learned else current.cursor if current else 0
