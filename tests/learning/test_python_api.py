"""`Learner` and `Predictor`, as a user's program calls them."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from edge_runtime import InputError, Learner, Predictor
from edge_runtime.sensing.history import CHANNELS
from tests.support import ROOT

PAGE = ROOT / "docs" / "python-api.md"
SENSORS = ["co2", "light", "noise"]
_random = np.random.default_rng(0)
LABELS = _random.integers(2, size=240)
ROWS = _random.normal([500, 100, 40], [40, 30, 5], (240, 3)) + np.outer(LABELS, [250, 150, 0])
ROWS[:, 1:][_random.random((240, 2)) < 0.2] = np.nan
TAUGHT = 30  # the rows after these are the exam


def as_dict(row):
    return {name: value for name, value in zip(SENSORS, row, strict=True) if not np.isnan(value)}


def accuracy(model, rows):
    return np.mean(np.array(model.predict_many(rows)) == LABELS[TAUGHT:])


def fitted(**options):
    return Learner(**options).fit(ROWS[:TAUGHT], LABELS[:TAUGHT])


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "office.onnx"
    fitted(classes=[0, 1], sensors=SENSORS, every=10).export(path)
    return path


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = PAGE.read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(examples) >= 5
    names = {}
    for example in examples:
        exec(example, names)
    assert [name for name in CHANNELS if f"`{name}`" not in text] == []


def test_arrays_and_dicts_learn_the_same():
    from_arrays = fitted(sensors=SENSORS)
    from_dicts = Learner(sensors=SENSORS).fit(map(as_dict, ROWS[:TAUGHT]), LABELS[:TAUGHT])
    assert accuracy(from_arrays, ROWS[TAUGHT:]) > 0.9
    assert np.array_equal(
        from_arrays.predict_proba_many(ROWS[TAUGHT:]),
        from_dicts.predict_proba_many(map(as_dict, ROWS[TAUGHT:])),
    )


def test_predicting_changes_nothing():
    asked, unasked = Learner([0, 1]), Learner([0, 1])
    assert (asked.predict(ROWS[0]), asked.predict_proba(ROWS[0])) == (None, {})
    for row, label in zip(ROWS[:12], LABELS, strict=False):
        asked.predict_many(ROWS[200:203] * 5)
        asked.update(row, label)
        unasked.update(row, label)
    assert asked.predict_proba(ROWS[12]) == unasked.predict_proba(ROWS[12]) != {}


def test_the_callers_torch_threads_are_left_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        Learner().fit(ROWS[:4], LABELS[:4])
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_new_keys_and_classes_keep_what_was_learned():
    learner = Learner().fit(map(as_dict, ROWS[:TAUGHT]), LABELS[:TAUGHT])
    waiting = learner.observe({"co2": 2000})
    learner.update({"co2": 500, "door": True}, 0)
    learner.update(waiting, "party")
    assert set(learner.sensors) == {*SENSORS, "door"}
    assert set(learner.predict_proba({"co2": 500})) == {0, 1, "party"}
    assert accuracy(learner, map(as_dict, ROWS[TAUGHT:])) > 0.9


@pytest.mark.parametrize("model", ["hapnet", "hapnet-pu"])
def test_a_stream_may_start_empty_with_one_class_and_late_labels(model):
    learner = Learner(model=model)
    learner.update({}, 0)
    observed = [learner.observe(row) for row in ROWS[:TAUGHT]]
    for observation, label in zip(observed, LABELS, strict=False):
        learner.update(observation, label)
    assert accuracy(learner, ROWS[TAUGHT:]) > 0.9


def test_float_labels_with_gaps_are_whole_number_classes():
    learner = Learner([0, 1]).fit(
        ROWS[:TAUGHT], np.where(np.arange(TAUGHT) % 3, LABELS[:TAUGHT], np.nan)
    )
    assert learner.classes == (0, 1)
    assert accuracy(learner, ROWS[TAUGHT:]) > 0.9


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda model: model.update([1, 2], 0), "2 values, but the model has 3"),
        (lambda model: model.update({"new": "warm"}, 7), "'new' is 'warm'"),
        (lambda model: model.update({"new": [[1], 2]}, 0), "not a number"),
        (lambda model: model.update(ROWS[0], [0]), "A label is"),
        (lambda model: model.fit([ROWS[0], [1]], [0, 7]), "Row 1"),
        (lambda model: model.fit(ROWS, [0]), "240 rows, but 1 labels"),
        (lambda model: model.fit(ROWS, ROWS[:, 0]), "estimate"),
        (lambda model: model.update(dict.fromkeys(range(2000), 1), 0), "over the limit"),
        (lambda model: model.predict(ROWS), "predict_many"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, complaint):
    learner = Learner().fit(ROWS[:5], LABELS[:5])
    before = learner.sensors, learner.predict_proba(ROWS[9])
    with pytest.raises(InputError, match=complaint):
        call(learner)
    assert (learner.sensors, learner.predict_proba(ROWS[9])) == before


def test_names_and_settings_are_checked(tmp_path):
    for options, complaint in [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"presets": "paper"}, "Did you mean 'preset'"),
        ({"classes": "ab"}, "different names"),
        ({"sensors": SENSORS, "base": ["c02"]}, "Did you mean 'co2'"),
        ({"every": 0}, "seconds between rows"),
    ]:
        with pytest.raises(InputError, match=complaint):
            Learner(**options)
    learner = Learner(["empty", "occupied"], SENSORS)
    with pytest.raises(InputError, match="Did you mean 'occupied'"):
        learner.update(ROWS[0], "ocupied")
    with pytest.raises(InputError, match="nothing to export"):
        learner.export(tmp_path / "early.onnx")


def test_a_predictor_keeps_the_history_that_the_learner_would(tmp_path):
    learner = fitted(every=10)
    learner.export(tmp_path / "model.onnx")
    predictor = Predictor(tmp_path / "model.onnx")
    fresh = predictor.predict_proba(ROWS[TAUGHT])
    predictor.reset()
    assert predictor.predict_proba(ROWS[TAUGHT]) == fresh
    predictor.reset()
    predictor.predict_many(ROWS[:TAUGHT])
    continued = [list(predictor.predict_proba(row).values()) for row in ROWS[TAUGHT:]]
    np.testing.assert_allclose(continued, learner.predict_proba_many(ROWS[TAUGHT:]), atol=1e-4)
    assert continued[0] != list(fresh.values())


def test_a_predictor_treats_odd_values_as_missing(model_file):
    predictor = Predictor(model_file)
    expected = predictor.predict_proba({"co2": 800})
    for row in ([800, None, np.inf], {"co2": 800, "light": 1e300, "noise": ""}):
        predictor.reset()
        assert predictor.predict_proba(row) == expected
    assert predictor.predict({}) is None
    with pytest.warns(UserWarning, match="Did you mean 'light'"):
        assert predictor.predict({"co2": 800, "ligth": 3}) == "1"


def test_categories_are_given_by_name():
    rows = [{"mode": ("off", "heat")[label]} for label in LABELS]
    learner = Learner(sensors=["mode=off", "mode=heat"]).fit(rows[:TAUGHT], LABELS[:TAUGHT])
    assert accuracy(learner, rows[TAUGHT:]) > 0.9
    with pytest.raises(InputError, match="no category 'cool'"):
        learner.predict({"mode": "cool"})


@pytest.mark.parametrize("preset", ["edge", "paper"])
def test_lists_have_any_length(preset, tmp_path):
    learner = Learner(model="hapnet-pu", preset=preset)
    for length in (1, 3, 0, 4, 2):
        learner.update([1.0] * length, length > 2)
    learner.export(tmp_path / "lists.onnx")
    lists = [[], [1, 2], [1] * 9]
    table = Predictor(tmp_path / "lists.onnx").predict_proba_many(lists)
    np.testing.assert_allclose(table, learner.predict_proba_many(lists), atol=1e-4, equal_nan=False)


def test_a_wrong_file_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for name in ("notes.txt", "absent.onnx"):
        with pytest.raises(InputError, match=name):
            Predictor(tmp_path / name)


def test_predicting_loads_no_torch(model_file):
    program = """
import sys, edge_runtime
assert "numpy" not in sys.modules
print(edge_runtime.Predictor(sys.argv[1]).predict({"co2": 800, "light": 250}))
edge_runtime.faults.Outage
assert not {"torch", "onnx"} & set(sys.modules)
sys.modules["torch"] = None
edge_runtime.Learner
"""
    done = subprocess.run(
        [sys.executable, "-c", program, model_file], capture_output=True, text=True
    )
    assert done.stdout == "1\n"
    assert "Learner needs torch: pip install 'edge-runtime[learn]'" in done.stderr
