"""An exported model in onnxruntime. No torch."""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np
import onnxruntime

from edge_runtime.config.records import Arrays, Floats, Inputs, stack
from edge_runtime.config.spec import ModelSpec
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.tasks import task_for

UNFAMILIAR = "unfamiliar"
FATAL_ONLY = 4  # onnxruntime's failures arrive as exceptions; it need not print them as well


class Output(NamedTuple):
    values: Floats  # [k]
    is_unfamiliar: bool = False  # only the edge preset can tell


class Network:
    """A graph and its weights. `weights` is empty for a self-contained file.

    `predict` and `load` belong to one thread; `predict_batch` may be called from any.
    """

    def __init__(self, graph: bytes, spec: ModelSpec, weights: Arrays) -> None:
        self._graph = graph
        self._arrange = spec.adapter.arrange
        self._weights = {name: np.array(array, order="C") for name, array in weights.items()}
        self._weights_lock = threading.Lock()
        count, task = len(spec.sensors), task_for(spec)
        shapes = [(1, count), (1, count, len(CHANNELS))]
        buffers = Inputs(*(np.full(shape, np.nan, np.float32) for shape in shapes))
        results = {
            task.output_name: np.empty((1, task.outputs), np.float32),
            UNFAMILIAR: np.zeros((1, 1), "f"),
        }
        self._readings, self._history = (buffer[0] for buffer in buffers)
        self._values, self._unfamiliar = (result[0] for result in results.values())

        # With every shape fixed, onnxruntime folds the graph's shape arithmetic away.
        self._session = _open(graph, batch=1, length=count)
        # An OrtValue shares its array's memory, so a prediction copies no weights.
        self._binding = self._session.io_binding()
        share = onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in {**buffers._asdict(), **self._weights}.items():
            self._binding.bind_ortvalue_input(name, share(array))
        for output in self._session.get_outputs():
            self._binding.bind_ortvalue_output(output.name, share(results[output.name]))

    def load(self, weights: Arrays) -> None:
        """Overwrite every weight in place, or none if they do not fit the graph."""
        for name, array in self._weights.items():
            if name not in weights or weights[name].shape != array.shape:
                raise ValueError(f"The weights do not fit the graph at {name!r}.")
        with self._weights_lock:
            for name, array in self._weights.items():
                array[...] = weights[name]

    def predict(self, inputs: Inputs) -> Output:
        readings, history = inputs
        if len(readings) != len(self._readings):  # a list that does not fit the bound buffers
            values, *unfamiliar = self._run(stack([inputs]))
            return Output(values[0], any(each.item() > 0.5 for each in unfamiliar))
        self._readings[:] = self._arrange(readings)
        self._history[:] = history
        self._session.run_with_iobinding(self._binding)
        return Output(self._values.copy(), self._unfamiliar.item() > 0.5)

    def predict_batch(self, inputs: Inputs) -> Floats:
        """The values [b, k]."""
        return self._run(inputs)[0]

    def _run(self, inputs: Inputs) -> list[Floats]:
        inputs = inputs._replace(readings=self._arrange(inputs.readings))
        with self._weights_lock:
            weights = {name: array.copy() for name, array in self._weights.items()}
        results: list[Floats] = self._batch_session.run(None, {**inputs._asdict(), **weights})
        return results

    @cached_property
    def _batch_session(self) -> onnxruntime.InferenceSession:
        return _open(self._graph)


def describe_graph(graph: bytes) -> tuple[dict[str, str], dict[str, list[int | str]]]:
    """Its metadata, and the shape of one row of each input and output."""
    session = _open(graph)
    shapes = {value.name: value.shape[1:] for value in session.get_inputs() + session.get_outputs()}
    return dict(session.get_modelmeta().custom_metadata_map), shapes


def _open(graph: bytes, **fixed_axes: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # an arena would keep the largest batch's memory for good
    options.log_severity_level = FATAL_ONLY
    for name, size in fixed_axes.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
