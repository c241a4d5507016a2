"""An exported file's checksum and metadata.

The checksum is the file's last metadata entry, and covers every byte before it. Protobuf allows an
entry to be appended, so neither writing nor checking it needs a parser.
"""

import base64
import hashlib
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Arrays
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.network import UNFAMILIAR, describe_graph
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.tasks import task_for

REMEDY = "Make one with `python -m export CONFIG -o FILE.onnx`."
DAMAGED = "The file is damaged, or was changed after its export. Copy or export it again."
_ENTRY = b"\x72\x4a\x0a\x06sha256\x12\x40"  # metadata_props { key: "sha256" value: 64 bytes }
_ENTRY_SIZE = len(_ENTRY) + 64


def with_checksum(content: bytes) -> bytes:
    return content + _ENTRY + hashlib.sha256(content).hexdigest().encode()


def read_metadata(content: bytes) -> tuple[ModelSpec, dict[str, str]]:
    """The spec and the rest of the metadata of a file that is whole, and fits its spec."""
    is_intact = with_checksum(content[:-_ENTRY_SIZE]) == content
    if not is_intact and content[-_ENTRY_SIZE:].startswith(_ENTRY):
        raise InputError(DAMAGED)
    try:
        metadata, shapes = describe_graph(content)
    except Exception as error:  # onnxruntime's errors have no narrower common base
        raise InputError(f"This is not an ONNX model that can be run. {REMEDY}") from error
    if not is_intact and metadata.get("format", "1") != "1":  # format 1 had no checksum
        raise InputError(DAMAGED)
    try:
        spec = ModelSpec.from_dict(json.loads(metadata["spec"]))
        count = len(spec.sensors)
        expected = {
            "readings": [spec.adapter.length(count)],
            "history": [count, len(CHANNELS)],
            task_for(spec).output_name: [task_for(spec).outputs],
        }
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"This ONNX model was not exported by edge-runtime. {REMEDY}") from error
    if shapes not in (expected, expected | {UNFAMILIAR: [1]}):
        raise InputError(f"This model's inputs and outputs do not match its metadata. {REMEDY}")
    return spec, metadata


def pack_arrays(arrays: Mapping[str, Any]) -> str:
    """As the text of a metadata entry."""
    np.savez(file := io.BytesIO(), **arrays)
    return base64.b64encode(file.getvalue()).decode()


def unpack_arrays(text: str | None) -> Arrays:
    return dict(np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)) if text else {}
