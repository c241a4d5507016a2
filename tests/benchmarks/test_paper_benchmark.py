"""The command that runs the paper's tables, on a small invented data set."""

import csv

import numpy as np
import pytest

pytest.importorskip("matplotlib")

import torch

from benchmarks.hedged import DROPOUT, HedgedNetwork
from benchmarks.paper.__main__ import main


def test_it_resumes_and_reports(tmp_path, capsys):
    random = np.random.default_rng(0)
    for name in ("TRAIN", "TEST"):
        table = np.column_stack([[1, 1, 2], random.normal(size=(3, 24))])
        np.savetxt(tmp_path / f"ItalyPowerDemand_{name}.txt", table)
    output = tmp_path / "output"
    command = [str(tmp_path), "-o", str(output), "--tables", "1", "--baseline-seeds", "1"]

    assert main([*command, "--seeds", "1"]) == 0
    first = (output / "runs.jsonl").read_text()
    assert len(first.splitlines()) == 14
    (output / "runs.jsonl").write_text("".join(first.splitlines(keepends=True)[:-1]))
    assert main([*command, "--seeds", "1"]) == 0
    resumed = (output / "runs.jsonl").read_text().splitlines()
    assert resumed[:-1] == first.splitlines()[:-1]
    assert resumed[-1].split("cpu_seconds")[0] == first.splitlines()[-1].split("cpu_seconds")[0]

    assert "| p=0.8 | 2 | 146.1 | 0.3203 | 1 |" in capsys.readouterr().out
    rows = list(csv.DictReader((output / "tables.csv").read_text().splitlines()))
    assert {row["model"] for row in rows} == {"hapnet", "hedged"}
    for row in rows:
        assert float(row["accuracy_mean"]) == pytest.approx(1 - float(row["errors_mean"]) / 6)
    assert (output / "table1.png").read_bytes().startswith(b"\x89PNG")

    assert main([str(tmp_path), "-o", str(output), "--tables", "5"]) == 2
    assert "german.data-numeric" in capsys.readouterr().err


def test_the_baseline_drops_missing_features_and_hedges():
    network = HedgedNetwork(sensors=6, base=2, classes=2)
    dropped = network.kept_nodes(torch.tensor([True, False, False, True])) == 0
    assert dropped[[0, 3]].all()
    assert dropped.float().mean() == pytest.approx(DROPOUT)

    outputs = network(torch.tensor([1, 2, torch.nan, 4, 5, 6]))
    network.learn(outputs, target=1)
    assert network.alphas.sum() == pytest.approx(1)
    assert network.alphas.argmax() == outputs[:, 1].argmax()
