"""Every model and preset through ONNX: the same answers as torch, at every shape."""

import json
import warnings
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from edge_runtime.config.adapters import close_up
from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.model_file import read_metadata
from edge_runtime.core.network import Network
from edge_runtime.learning.export import export_file, export_graph
from edge_runtime.learning.trainer import build_trainer
from edge_runtime.sensing.history import CHANNELS
from tests.support.world import KINDS, examples

SENSORS, CLASSES = tuple("abcde"), ("low", "middle", "high")
every_kind = pytest.mark.parametrize("kind", KINDS)
list_kinds = pytest.mark.parametrize("kind", [kind for kind in KINDS if "model" in KINDS[kind]])


def frames(rows, missing):
    random = np.random.default_rng(rows)
    shapes = [(rows, len(SENSORS)), (rows, len(SENSORS), len(CHANNELS))]
    arrays = [random.uniform(0, 3, shape).astype(np.float32) for shape in shapes]
    arrays[1][..., list(CHANNELS).index("freshness")] /= 3  # it never passes 1
    for array in arrays:
        array[random.random(array.shape) < missing] = np.nan
    return Inputs(*arrays)


def trained(kind):
    trainer = build_trainer(ModelSpec(sensors=SENSORS, classes=CLASSES, **KINDS[kind]))
    trainer.update(examples(frames(12, 0.2), np.arange(12) % 3), lambda: None)
    return trainer


@cache
def exported(kind):
    trainer = trained(kind)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return trainer, export_file(trainer, {"note": "kept"})


def in_torch(trainer, inputs):
    if trainer.spec.model == "hapnet-pu":
        inputs = inputs._replace(readings=close_up(inputs.readings))
    with torch.no_grad():
        outputs = trainer.served(*map(torch.from_numpy, inputs))
    return (outputs[0] if isinstance(outputs, tuple) else outputs).numpy()


def assert_matches_torch(network, trainer):
    for rows, missing in [(1, 0), (2, 1), (7, 0.3), (64, 0.7)]:
        inputs = frames(rows, missing)
        expected = in_torch(trainer, inputs)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(network.predict_batch(inputs), expected, atol=1e-4)
        singly = [network.predict(Inputs(*frame)).values for frame in zip(*inputs, strict=True)]
        np.testing.assert_allclose(singly, expected, atol=1e-4)


@every_kind
def test_a_graph_follows_a_change_to_every_array(kind):
    trainer = build_trainer(ModelSpec(sensors=SENSORS, classes=CLASSES, **KINDS[kind]))
    # Exported untrained, while many arrays are all zero and an optimiser could merge them.
    network = Network(export_graph(trainer.served, trainer.spec), trainer.spec, trainer.weights())
    assert_matches_torch(network, trainer)
    before = network.predict_batch(frames(7, 0.3))

    random = torch.Generator().manual_seed(0)
    for array in trainer.served.state_dict().values():
        array += (
            0.05 * torch.rand(array.shape, generator=random) if array.is_floating_point() else 1
        )
    network.load(trainer.weights())
    assert_matches_torch(network, trainer)
    assert np.abs(network.predict_batch(frames(7, 0.3)) - before).max() > 1e-4


@every_kind
def test_a_file_matches_torch(kind, capfd):
    trainer, content = exported(kind)
    onnx.checker.check_model(content)
    assert_matches_torch(Network(content, trainer.spec, {}), trainer)
    assert capfd.readouterr() == ("", "")


@every_kind
def test_plain_onnxruntime_needs_only_the_readings(kind, capfd):
    trainer, content = exported(kind)
    session = onnxruntime.InferenceSession(content)
    readings = close_up(frames(4, 0.3).readings)
    (answer,) = session.run(["probabilities"], {"readings": readings})
    expected = in_torch(trainer, frames(4, 1)._replace(readings=readings))
    np.testing.assert_allclose(answer, expected, atol=1e-4)
    assert capfd.readouterr().err == ""

    _, metadata = read_metadata(content)
    assert json.loads(metadata["sensors"]) == list(SENSORS)
    assert json.loads(metadata["classes"]) == list(CLASSES)
    assert list(json.loads(metadata["inputs"])) == [value.name for value in session.get_inputs()]
    assert metadata["note"] == "kept"


@list_kinds
def test_one_file_serves_every_length(kind):
    trainer, content = exported(kind)
    session = onnxruntime.InferenceSession(content)
    for length in (0, 1, 2, 5, 6, 40):
        readings = np.random.default_rng(length).uniform(0, 3, (2, length)).astype(np.float32)
        expected = in_torch(trainer, frames(2, 1)._replace(readings=readings))
        padded = np.pad(readings, ((0, 0), (0, 3)), constant_values=np.nan)
        for given in (readings, padded):
            (answer,) = session.run(["probabilities"], {"readings": given})
            np.testing.assert_allclose(answer, expected, atol=1e-4, equal_nan=False)


@list_kinds
def test_two_masks_that_leave_the_same_list_give_the_same_output(kind):
    trainer, content = exported(kind)
    network = Network(content, trainer.spec, {})
    one, other = (Inputs(*frame) for frame in zip(*frames(2, 0), strict=True))

    def answer(frame, readings):
        frame = frame._replace(readings=np.float32(readings))
        return network.predict(frame).values.tolist()

    first = answer(one, [1, np.nan, 2, 0.5, np.nan])
    assert answer(other, [np.nan, np.nan, 1, 2, 0.5]) == first
    assert answer(one, [2, np.nan, 1, 0.5, np.nan]) != first


@every_kind
def test_inference_is_not_random(kind):
    trainer, _ = exported(kind)
    inputs = frames(8, 0.3)
    assert np.array_equal(in_torch(trainer, inputs), in_torch(trainer, inputs))


def test_weights_that_do_not_fit_change_nothing():
    trainer = trained("paper")
    network = Network(export_graph(trainer.served, trainer.spec), trainer.spec, trainer.weights())
    wrong = {name: array + 1 for name, array in trainer.weights().items()}
    wrong.popitem()
    with pytest.raises(ValueError, match="do not fit"):
        network.load(wrong)
    assert_matches_torch(network, trainer)


def test_a_module_that_exports_wrongly_is_caught():
    trainer = trained("paper")
    logits = trainer.served.logits
    # A trace records the branch that its example took.
    trainer.served.logits = lambda rows: logits(rows) * (9 if bool(rows.isnan().all()) else 1)
    with pytest.raises(RuntimeError, match="differs from torch"):
        export_file(trainer, {})


def test_other_files_are_refused():
    trainer, content = exported("edge")
    relabelled = onnx.load_from_string(content)
    spec = {**trainer.spec.to_dict(), "sensors": ["only"]}
    onnx.helper.set_model_props(relabelled, {"spec": json.dumps(spec)})
    for other, complaint in [
        (b"", "not an ONNX model"),
        (content[: len(content) // 2], "not an ONNX model"),
        (export_graph(trainer.served, trainer.spec), "not exported by edge-runtime"),
        (relabelled.SerializeToString(), "do not match its metadata"),
    ]:
        with pytest.raises(InputError, match=complaint):
            read_metadata(other)
