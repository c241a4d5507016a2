"""What `train` says of its result, and `evaluate --trained`."""

import csv
import json
from itertools import groupby

import pytest

from edge_runtime.cli.main import main
from edge_runtime.config.records import Label
from tests.support import washer
from tests.support.datafiles import START, write, write_config
from tests.support.state import Box


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, 'power = { topic = "power" }', classes=json.dumps(washer.CLASSES))


def cycle(folder, seed):
    """A wash's readings, and a range for each stretch of one class."""
    samples = list(washer.cycles(1, seed, every=10))
    readings = [f"{START + s.snapshot.time:.0f},{s.snapshot.readings[0]:.2f}" for s in samples]
    stretches = [list(each) for _, each in groupby(samples, lambda sample: sample.truth)]
    ranges = [
        f"{START + each[0].snapshot.time:.0f},{START + each[-1].snapshot.time:.0f},{each[0].truth}"
        for each in stretches
    ]
    return [
        write(folder, "\n".join(["time,power", *readings]), f"wash{seed}.csv"),
        "--labels",
        write(folder, "\n".join(["from,to,label", *ranges]), f"ranges{seed}.csv"),
    ]


def run(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def test_one_wash_taught_by_ranges_gives_the_three_changes_of_others(tmp_path, config, capsys):
    fit = json.loads(run(capsys, "train", config, *cycle(tmp_path, 0), "--json"))["fit"]
    assert list(fit) == list(washer.CLASSES)
    assert min(fit.values()) > 0.97
    stored = {path: path.read_bytes() for path in tmp_path.glob("state/**/*.npz")}
    for seed in (1, 2, 3):
        options = "--config", config, "--trained", "--json"
        result = json.loads(run(capsys, "evaluate", *cycle(tmp_path, seed), *options))
        assert (result["accuracy"] > 0.97, result["state_changes"]) == (True, 3)
    assert stored == {path: path.read_bytes() for path in tmp_path.glob("state/**/*.npz")}

    out, unlabelled = tmp_path / "out.csv", cycle(tmp_path, 1)[0]
    run(capsys, "evaluate", unlabelled, "--config", config, "--trained", "--predictions", out)
    answers = [row["prediction"] for row in csv.DictReader(out.read_text().splitlines())]
    assert set(answers) == set(washer.CLASSES)
    faulty = json.loads(run(capsys, "evaluate", *cycle(tmp_path, 1), *options, "--loss", "0.9"))
    assert faulty["accuracy"] < 0.97 < faulty["without_faults"]["accuracy"]


def test_train_says_which_class_it_cannot_fit_and_which_is_missing(tmp_path, config, capsys):
    rows = [f"{START + 10 * row:.0f},5,{'idle' if row % 4 else 'running'}" for row in range(80)]
    printed = run(capsys, "train", config, write(tmp_path, "\n".join(["time,power,label", *rows])))
    assert "  idle      100.0%\n  running   0.0%\n  finished  no label yet\nUnder 80%" in printed


def test_a_model_that_cannot_answer_says_what_to_teach(tmp_path, config, capsys):
    file = write(tmp_path, f"time,power,label\n{START:.0f},5,idle\n{START + 10:.0f},6,idle\n")
    evaluate = "evaluate", file, "--trained"
    assert "Add its --config" in run(capsys, *evaluate, status=2)
    assert "nothing has been learned" in run(capsys, *evaluate, "--config", config, status=2)
    advice = "only been taught 'idle': now send a label for 'running' or 'finished'"
    assert advice in run(capsys, "train", config, file)
    assert advice in run(capsys, *evaluate, "--config", config, status=2)
    assert "--preset" in run(capsys, *evaluate, "--config", config, "--preset", "edge", status=2)


def test_correcting_the_only_label_of_a_class_takes_its_answers_back(tmp_path):
    box = Box(tmp_path)
    (first, _), (second, _) = box.serve(2)
    box.give([Label("empty", id=first.id), Label("occupied", id=second.id)])
    assert box.json("train")["reason"] is None
    box.give([Label("empty", id=second.id)])
    assert "only been taught 'empty'" in box.json("train")["reason"]
