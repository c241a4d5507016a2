"""What an exported file carries besides its graph, and making a version of such a file.

It carries the trainer's state, so that a gateway can go on learning from it, and no frames.
"""

import base64
import hashlib
import json
from collections.abc import Collection
from dataclasses import replace

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Arrays, Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_file import DAMAGED, pack_arrays, read_metadata
from edge_runtime.core.served import group_arrays
from edge_runtime.core.stored_frame import Labelled
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.folder import FORMAT, ModelFolder
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.loading import open_network, require_network
from edge_runtime.store.names import Translation
from edge_runtime.store.versions import Version

MAX_FILE_BYTES = 200_000_000
FROM_A_COPY = "a copy"  # as a `labels_id`: it learned this folder's labels, and perhaps others


def resume_metadata(
    spec: ModelSpec,
    state: Arrays,
    taught: Collection[Target],
    sensor_model: SensorModel | None,
    last: Labelled | None = None,
) -> dict[str, str]:
    """`last` is the newest label that it has learned on a served frame."""
    checkpoint = Version(spec=spec, state=state, taught=tuple(taught)).encode()
    return {
        "format": str(FORMAT),
        "checkpoint": base64.b64encode(checkpoint).decode(),
        "taught": json.dumps(list(taught)),
        "labelled_groups": pack_arrays(group_arrays(state)),
        "sensor_model": pack_arrays(sensor_model.save(with_present=False)) if sensor_model else "",
        "last_label": _mark(last) if last else "",
    }


def can_pass_on(version: Version) -> bool:
    """Whether it is an imported file that may be exported as it came. Format 1's held frames."""
    if not version.graph or version.weights:
        return False
    own_spec, metadata = read_metadata(version.graph)
    return metadata.get("format") == str(FORMAT) and own_spec == version.spec


def import_model(folder: ModelFolder, config: ModelConfig, content: bytes) -> Version:
    """Check an exported file against the config, and store it as the newest version."""
    require_network(config)
    own_spec, metadata = read_metadata(content)
    if "checkpoint" not in metadata:
        raise InputError("This model has learned nothing. Teach it, and export it again.")
    try:
        _check_format(int(metadata.get("format", FORMAT)))
        checkpoint = _unpack(metadata["checkpoint"])
        frames = _unpack(metadata["frames"]) if "frames" in metadata else None  # format 1
        version = replace(checkpoint, graph=content, origin="imported")
        if checkpoint.spec != own_spec or not _holds_weights(content, checkpoint.state):
            raise InputError(DAMAGED)
    except ValueError as error:
        raise _unservable(error) from None
    version, renamed = _checked(version, config), todays_names(config)
    current = folder.versions.newest()
    folder.save_names()
    with folder.labels(write=True) as labels:
        learned = _last_learned(labels, metadata)
        cursor = learned.seq if learned else current.cursor if current else 0
        labels_id = labels.id if frames else FROM_A_COPY if learned else None
    version = replace(version, cursor=cursor, labels_id=labels_id, inherited=None, shared_as=None)
    return folder.versions.add(version, inherited=frames and frames.translated(renamed))


def read_shared_version(config: ModelConfig, content: bytes, its_format: int) -> Version:
    """A version from the model's learner, once it has passed the checks of an imported file."""
    try:
        _check_format(its_format)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the {MAX_FILE_BYTES:,} bytes allowed")
        version = Version.decode(content)
        if version.graph and not version.weights:  # it was imported there
            read_metadata(version.graph)
    except ValueError as error:
        raise _unservable(error) from None
    return replace(_checked(version, config), labels_id=None, inherited=None)


def todays_names(config: ModelConfig) -> Translation:
    """For what comes from elsewhere, where a rename may not have been made yet."""
    return Translation(
        *(_renames(config, names) for names in (config.spec.sensors, config.spec.classes))
    )


def _checked(version: Version, config: ModelConfig) -> Version:
    try:
        if version.graph:  # it has none after all its labels were withdrawn
            open_network(version)
    except Exception as error:  # onnxruntime's errors have no narrower common base
        raise _unservable(error) from None
    version = version.translated(todays_names(config))
    check_fit(version.spec, config.spec)
    return version


def _check_format(number: int) -> None:
    if number > FORMAT:
        raise ValueError("it comes from a newer release")


def _unservable(error: Exception) -> InputError:
    return InputError(f"The model cannot be served: {str(error).rstrip('.')}.")


def _unpack(text: str) -> Version:
    return Version.decode(base64.b64decode(text, validate=True))


def _holds_weights(content: bytes, state: Arrays) -> bool:
    """Format 1 had no checksum, but its checkpoint has one, and repeats the graph's weights."""
    named = ((name.removeprefix("weights/").encode(), array) for name, array in state.items())
    # An initializer is its name as field 8, and then its bytes.
    used = (array for name, array in named if b"B%c%sJ" % (len(name), name) in content)
    return all(array.tobytes() in content for array in used)


def _renames(config: ModelConfig, names: Collection[str]) -> dict[str, str]:
    return {old: new for old, new in config.renamed.items() if new in names}


def _mark(row: Labelled) -> str:
    """It lets the folder that has this label recognise it, and tells others nothing."""
    digest = hashlib.sha256(repr(row.frame.time).encode() + row.frame.packed).hexdigest()
    return f"{row.seq} {digest[:16]}"


def _last_learned(labels: LabelStore, metadata: dict[str, str]) -> Labelled | None:
    """A model that was trained on a copy of this folder has learned its labels up to this one."""
    if (frame_id := metadata.get("last_frame_id", "")).isdecimal():  # format 1
        return labels.get(int(frame_id))
    mark = metadata.get("last_label", "")
    seq = mark.partition(" ")[0]
    rows = labels.after(int(seq) - 1, 1) if seq.isdecimal() else ()
    return next((row for row in rows if _mark(row) == mark), None)


def check_fit(own: ModelSpec, spec: ModelSpec) -> None:
    """Whether a gateway that has `spec` can use what was made under `own`."""
    if own.task != spec.task:
        raise InputError(f'The model has task = "{own.task}", and the config "{spec.task}".')
    if own.unit and spec.unit and own.unit != spec.unit:
        raise InputError(f"The model estimates in {own.unit!r}, and the config in {spec.unit!r}.")
    for kind, known, wanted in [
        ("class", own.classes, spec.classes),
        ("sensor", own.sensors, spec.sensors),
    ]:
        for name in known:
            if name not in wanted:
                lack = f"The model has the {kind} {name!r}, and the config does not."
                renamed = f'renamed = {{ "{name}" = "NEW NAME" }}'
                advice = f"Add it to the config. Or, if it has another name there, add {renamed}."
                raise InputError(f"{lack} {advice} {suggest(name, wanted)}")
    if own.architecture != spec.architecture:
        raise InputError(
            f"The model is {own.model} with preset {own.preset}, and the config's differs, in "
            "model, preset, blocks or recurrent. Make them the same."
        )
