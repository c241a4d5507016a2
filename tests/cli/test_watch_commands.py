import csv
import json

import numpy as np
import pytest

from edge_runtime.cli.main import main
from tests.support.machine import SENSORS, machine


@pytest.fixture
def file(tmp_path):
    rows = np.column_stack([machine(1000), np.zeros(1000)])
    rows[600:620, 0] = np.nan
    rows[800:900] += [0, 0.8, 0, 0, 0, 0, 1]
    header = ",".join([*SENSORS, "anomaly"])
    np.savetxt(path := tmp_path / "pump.csv", rows, "%.5g", ",", header=header, comments="")
    return path


def watch_config(folder):
    sensors = "".join(f'{name} = {{ topic = "pump/{name}" }}\n' for name in SENSORS)
    config = folder / "gateway.toml"
    config.write_text(f'[models.pump]\ntask = "watch"\n[models.pump.sensors]\n{sensors}')
    return config


def printed(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    out, err = capsys.readouterr()
    return err if status else out


def test_evaluate_scores_alarms_and_writes_each_row(file, tmp_path, capsys):
    options = "--task", "watch", "--warm-up", 550, "--predictions", tmp_path / "out.csv", "--json"
    result = json.loads(printed(capsys, "evaluate", file, *options))
    assert (result["warm_up_rows"], result["events_caught"], result["stray_alarms"]) == (550, 1, 0)
    assert result["f1"] > 0.9 and next(iter(result["suspects"])) == "pressure"
    with (tmp_path / "out.csv").open() as written:
        rows = list(csv.DictReader(written))
    assert [(rows[at]["alarm"], rows[at]["suspects"]) for at in (700, 850)] == [
        ("0", ""),
        ("1", "pressure"),
    ]
    assert float(rows[610]["flow.estimate"]) == pytest.approx(machine(1000)[610, 0], abs=4)


def test_an_ignored_column_is_neither_a_label_nor_a_sensor(file, capsys):
    options = "--task", "watch", "--warm-up", 550, "--ignore", "anomaly", "--json"
    result = json.loads(printed(capsys, "evaluate", file, *options))
    assert result["columns"]["label"] is None and list(result["columns"]["used"]) == list(SENSORS)
    assert next(iter(result["suspects"])) == "pressure"


def test_the_report_says_which_faults_were_caught_and_how_soon(file, tmp_path, capsys):
    faults = (
        "scale sensors=heat start=650 end=700",
        "spike sensors=humidity start=720 end=721 rate=1",
    )
    options = ["--task", "watch", "--report", tmp_path / "r.html", "--json"]
    result = json.loads(
        printed(capsys, "evaluate", file, *options, *(f"--fault={f}" for f in faults))
    )
    caught = [
        (each["sensor"], each["caught"], each["median_delay"]) for each in result["wrong_readings"]
    ]
    assert caught == [("heat", 1, 2), ("humidity", 0, None)]
    assert "Which wrong readings were caught" in (tmp_path / "r.html").read_text()


def test_train_leaves_out_faults_and_can_be_undone(file, tmp_path, capsys):
    config = watch_config(tmp_path)
    result = json.loads(printed(capsys, "train", config, file, "--json"))
    assert (result["faulty_frames"], result["warm_up"]) == (100, 1)
    trained = "evaluate", file, "--config", config, "--trained", "--json"
    assert json.loads(printed(capsys, *trained))["events_caught"] == 1
    assert "no network" in printed(capsys, "export", config, "-o", tmp_path / "x.onnx", status=2)
    printed(capsys, "rollback", config)
    assert "only 0% done" in printed(capsys, *trained, status=2)


def test_history_that_is_sparser_than_the_frames_counts_for_its_whole_time(tmp_path, capsys):
    rows = np.column_stack([1.7e9 + 300 * np.arange(600), machine(600)])
    header = ",".join(["time", *SENSORS])
    np.savetxt(file := tmp_path / "sparse.csv", rows, "%.12g", ",", header=header, comments="")
    assert (
        json.loads(printed(capsys, "train", watch_config(tmp_path), file, "--json"))["warm_up"] == 1
    )


@pytest.mark.parametrize(
    ("model", "sensor", "cause"),
    [
        ('task = "watch"\nclasses = ["a", "b"]', "", 'is for task = "classify"'),
        ('task = "watch"\nwarm_up = 500', "", '"500 frames"'),
        ('task = "watch"\nsensitivity = 0', "", "between 0.2 and 5"),
        ('task = "watch"', ', map = ["on", "off"], stand_in = true', "one number"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, capsys, model, sensor, cause):
    text = f'[models.pump]\n{model}\n[models.pump.sensors]\nx = {{ topic = "x"{sensor} }}'
    (config := tmp_path / "gateway.toml").write_text(text)
    assert cause in printed(capsys, "check", config, "--offline", status=2)
