"""Torch modules to ONNX: a graph whose weights are inputs, or one self-contained file."""

import io
import json
import warnings
from collections.abc import Mapping
from typing import Protocol

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from edge_runtime import __version__
from edge_runtime.config.records import Arrays, Floats, Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_file import with_checksum
from edge_runtime.core.network import UNFAMILIAR
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.tasks import task_for

OPSET = 17  # the first with LayerNormalization as one operator
TOLERANCE = 1e-4  # between torch's outputs and the file's, as a share of them where they are over 1
OUTPUT_DESCRIPTIONS = {
    "probabilities": "[batch, classes], in the order of the metadata `classes`.",
    "estimate": "[batch, 3]: the value, and the low and the high end of its 90% range.",
    UNFAMILIAR: "[batch, 1], from 0 to 1. Above 0.5, the frame is unlike any that was labelled.",
}


class Exportable(Protocol):
    """The part of a trainer that an export needs."""

    spec: ModelSpec

    @property
    def served(self) -> nn.Module: ...

    def weights(self) -> Arrays: ...


def export_graph(module: nn.Module, spec: ModelSpec) -> bytes:
    """A graph that takes each array of `module.state_dict()` as an input of that name."""
    model = _trace(module, spec)
    model.graph.input.extend(
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.numpy().dtype), array.shape
        )
        for name, array in module.state_dict().items()
    )
    return bytes(model.SerializeToString())


def export_file(trainer: Exportable, extra_metadata: Mapping[str, str]) -> bytes:
    """A model that runs in plain onnxruntime given only `readings`, checked against torch."""
    spec = trainer.spec
    weights = trainer.weights()
    model = _trace(trainer.served, spec)
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in weights.items() if name in used
    )
    _make_optional(model.graph, "history", "history" in used)
    descriptions = _describe_inputs(spec)
    for declared in model.graph.input:
        declared.doc_string = descriptions[declared.name]
    for output in model.graph.output:
        output.doc_string = OUTPUT_DESCRIPTIONS[output.name]
    model.producer_name, model.producer_version = "edge-runtime", __version__
    described = {
        "sensors": spec.sensors,
        "classes": spec.classes,
        "spec": spec.to_dict(),
        "inputs": descriptions,
        "history_channels": CHANNELS,
    }
    metadata = {key: json.dumps(value) for key, value in described.items()}
    helper.set_model_props(model, {**extra_metadata, **metadata})
    content = with_checksum(model.SerializeToString())
    _check_against_torch(content, trainer.served, spec)
    return content


def _shapes(spec: ModelSpec) -> dict[str, list[str | int]]:
    count = len(spec.sensors)
    return {
        "readings": ["batch", spec.adapter.length(count)],
        "history": ["batch", count, len(CHANNELS)],
    }


def _describe_inputs(spec: ModelSpec) -> dict[str, str]:
    return {
        "readings": spec.adapter.description,
        "history": "Optional. float32 [batch, sensors, channels]: each sensor's recent past, with "
        "the channels of the metadata `history_channels`. NaN, or no input, is unknown.",
    }


def _example(spec: ModelSpec, rows: int, missing: float) -> Inputs:
    random = np.random.default_rng(rows)
    count = len(spec.sensors)
    shapes = [(rows, count), (rows, count, len(CHANNELS))]
    readings, history = (
        np.where(random.random(shape) < missing, np.nan, random.random(shape)).astype(np.float32)
        for shape in shapes
    )
    return Inputs(spec.adapter.arrange(readings), history)


def _run(module: nn.Module, inputs: Inputs) -> list[Floats]:
    """A module gives its task's output, and perhaps `unfamiliar` too."""
    with torch.no_grad():
        results = module(*map(torch.from_numpy, inputs))
    return [each.numpy() for each in (results if isinstance(results, tuple) else [results])]


def _trace(module: nn.Module, spec: ModelSpec) -> onnx.ModelProto:
    """The module's operators. Weights are referred to by name, but not yet declared."""
    shapes = _shapes(spec)
    example = _example(spec, rows=3, missing=0.3)
    outputs: dict[str, list[str | int]] = {
        name: ["batch", result.shape[1]]
        for name, result in zip(
            (task_for(spec).output_name, UNFAMILIAR), _run(module, example), strict=False
        )
    }
    free_axes = {
        name: {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}
        for name, shape in (shapes | outputs).items()
    }
    buffer = io.BytesIO()
    # The tracing exporter is deprecated, but it is many times quicker than the dynamo one, needs
    # no onnxscript and, with these options, neither folds nor merges weights.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, example)),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            input_names=list(shapes),
            output_names=list(outputs),
            dynamic_axes=free_axes,
        )
    model = onnx.load_from_string(buffer.getvalue())
    graph = model.graph
    # The exporter drops inputs that a module ignores; callers get the same two from every model.
    del graph.initializer[:], graph.input[:], graph.output[:]
    graph.input.extend(_floats(name, shape) for name, shape in shapes.items())
    graph.output.extend(_floats(name, shape) for name, shape in outputs.items())
    return model


def _floats(name: str, shape: list[str | int] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _make_optional(graph: onnx.GraphProto, name: str, used: bool) -> None:
    """Let callers leave out the input `name`, which then reads as all NaN."""
    declared = next(value for value in graph.input if value.name == name)
    row_shape = [axis.dim_value for axis in declared.type.tensor_type.shape.dim[1:]]
    declared.type.CopyFrom(helper.make_optional_type_proto(declared.type))
    if not used:
        return
    given, absent, value = f"{name}/given", f"{name}/absent", f"{name}/value"
    for node in graph.node:
        node.input[:] = [value if source == name else source for source in node.input]
    nan = numpy_helper.from_array(np.array([np.nan], np.float32))
    unwrap = [helper.make_node("OptionalGetElement", [name], [given])]
    fill = [
        helper.make_node("Shape", ["readings"], [f"{name}/batch"], end=1),
        helper.make_node("Constant", [], [f"{name}/row"], value_ints=row_shape),
        helper.make_node("Concat", [f"{name}/batch", f"{name}/row"], [f"{name}/shape"], axis=0),
        helper.make_node("ConstantOfShape", [f"{name}/shape"], [absent], value=nan),
    ]
    choose = helper.make_node(
        "If",
        [f"{name}/is_given"],
        [value],
        then_branch=helper.make_graph(unwrap, given, [], [_floats(given)]),
        else_branch=helper.make_graph(fill, absent, [], [_floats(absent)]),
    )
    graph.node.insert(0, choose)
    graph.node.insert(0, helper.make_node("OptionalHasElement", [name], [f"{name}/is_given"]))


def _check_against_torch(content: bytes, module: nn.Module, spec: ModelSpec) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    was_training = module.training
    module.eval()
    try:
        # Other batch sizes than the traced one, since a trace can freeze a shape without a word.
        for rows, missing in ((1, 0.0), (8, 0.4), (2, 1.0)):
            inputs = _example(spec, rows, missing)
            given, expected = session.run(None, inputs._asdict()), _run(module, inputs)
            gap = max(
                float(np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1))
                for ours, theirs in zip(given, expected, strict=True)
            )
            if not gap <= TOLERANCE:
                raise RuntimeError(f"The exported model differs from torch by {gap:.2g}.")
    finally:
        module.train(was_training)
