import csv
import json

import pytest

from tests.cli.test_watch_commands import printed
from tests.support.machine import SENSORS, machine

ROWS = machine(200)


@pytest.fixture
def file(tmp_path):
    """As a German spreadsheet saves it, with a reference in every fourth row."""
    lines = [";".join([*SENSORS, "lab"])]
    for at, row in enumerate(ROWS):
        label = {40: "broken", 80: "-200", 120: "0"}.get(at, "" if at % 4 else f"{row[0] / 10:.2f}")
        lines.append(";".join([*(f"{cell:.2f}" for cell in row), label]).replace(".", ","))
    (path := tmp_path / "pump.csv").write_text("\n".join(lines))
    return path


def config_in(folder, settings='task = "estimate"'):
    folder.mkdir(exist_ok=True)
    sensors = "".join(f'{name} = {{ topic = "pump/{name}" }}\n' for name in SENSORS)
    (config := folder / "gateway.toml").write_text(
        f"[models.pump]\n{settings}\n[models.pump.sensors]\n{sensors}"
    )
    return config


def test_evaluate_reads_a_column_of_numbers_and_writes_ranges(file, tmp_path, capsys):
    options = ["--task", "estimate", "--label", "lab", "--missing-value", -200, "--json"]
    result = json.loads(
        printed(capsys, "evaluate", file, *options, "--predictions", tmp_path / "out.csv")
    )
    assert result["scored"] == 47 and "'broken'" in result["columns"]["rejected"][0]["first"]
    assert (
        result["mean_absolute_error"] < result["baselines"]["last_label"]["mean_absolute_error"] / 2
    )
    with (tmp_path / "out.csv").open() as written:
        rows = list(csv.DictReader(written))
    assert (rows[0]["prediction"], rows[120]["label"]) == ("", "0.0")
    assert float(rows[-1]["low"]) < float(rows[-1]["prediction"]) < float(rows[-1]["high"])


def test_a_trained_model_moves_to_another_gateway_and_outlives_a_change_of_task(
    file, tmp_path, capsys
):
    config, other = config_in(tmp_path / "a"), config_in(tmp_path / "b")
    reading = [file, "--label", "lab", "--missing-value", -200, "--json"]
    assert json.loads(printed(capsys, "train", config, *reading))["labels_learned"] == 48
    printed(capsys, "export", config, "-o", exported := tmp_path / "pump.onnx")
    printed(capsys, "import", other, exported)
    (one := tmp_path / "one.csv").write_text("flow,lab\n50,5\n")
    printed(capsys, "train", other, one, "--label", "lab")
    result = json.loads(printed(capsys, "evaluate", *reading, "--config", other, "--trained"))
    assert result["mean_absolute_error"] < 0.2

    config_in(tmp_path / "a", 'classes = ["low", "high"]')
    assert "task" in printed(capsys, "import", config, exported, status=2)
    assert "send a label" in printed(capsys, "explain", config, status=2)
