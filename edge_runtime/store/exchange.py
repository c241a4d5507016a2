"""What an exported file carries besides its graph, and making a version of such a file.

The trainer's state travels in the metadata, so a gateway can go on learning from an import.
"""

import base64
from dataclasses import replace

import orjson

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Arrays
from edge_runtime.config.spec import ModelSpec
from edge_runtime.serving.network import read_metadata
from edge_runtime.store.folder import FORMAT, ModelFolder
from edge_runtime.store.loading import open_network
from edge_runtime.store.versions import Version

MAX_FILE_BYTES = 200_000_000


def resume_metadata(
    spec: ModelSpec, state: Arrays, last_frame_id: int | None = None
) -> dict[str, str]:
    """`last_frame_id` is the served frame whose label was learned last."""
    checkpoint = base64.b64encode(Version(spec=spec, state=state).encode()).decode()
    return {
        "format": str(FORMAT),
        "checkpoint": checkpoint,
        "last_frame_id": str(last_frame_id or ""),
    }


def import_model(folder: ModelFolder, spec: ModelSpec, graph: bytes) -> Version:
    """Check an exported file against `spec`, and store it as the newest version."""
    metadata = read_metadata(graph)
    own_spec = ModelSpec.from_dict(orjson.loads(metadata["spec"]))
    try:
        if int(metadata.get("format", FORMAT)) > FORMAT:
            raise ValueError("it comes from a newer release")
        checkpoint = base64.b64decode(metadata.get("checkpoint", ""))
        state = Version.decode(checkpoint).state if checkpoint else {}
        version = Version(spec=own_spec, graph=graph, state=state, origin="imported")
        open_network(version)
    except ValueError as error:
        raise InputError(f"The model cannot be served: {error}.") from None
    _check_fit(own_spec, spec)
    cursor = _cursor(folder, metadata.get("last_frame_id", ""))
    version = replace(version, cursor=cursor)
    return replace(version, number=folder.versions.add(version))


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
