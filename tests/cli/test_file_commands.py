"""`evaluate`, `train` and `dump`, as a user calls them."""

import csv
import json
import random

import numpy as np
import pytest

from edge_runtime.cli.main import main
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Inputs
from edge_runtime.core.stored_frame import Labelled, StoredFrame, pack
from edge_runtime.datafiles.samples import open_file
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.frame_writer import FrameWriter
from tests.support import office as room
from tests.support.datafiles import START, frames, model_with, write, write_config
from tests.support.processes import Gateway

SENSORS = """co2 = { topic = "co2", max_age = "1m" }
mode = { topic = "mode", map = { h = "=heat", c = "cool" } }"""


def office(rows, seed=0, classes=("empty", "occupied")):
    """The room is occupied when its CO2 is high."""
    draw = random.Random(seed)
    lines = ["time,CO2,mode,label"]
    for row in range(rows):
        occupied = draw.random() < 0.5
        co2 = "" if row % 25 == 24 else round(draw.gauss(1200 if occupied else 500, 50))
        label = "" if row % 10 == 9 else classes[occupied]
        lines.append(f"{START + 10 * row:.0f},{co2},{draw.choice('hc')},{label}")
    return lines


def saved(folder, lines, name="data.csv"):
    return write(folder, "\n".join(lines) + "\n", name)


def run_json(capsys, *args):
    assert main([*map(str, args), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def predictions(folder, capsys, lines, *options):
    out = folder / "out.csv"
    args = ("evaluate", saved(folder, lines), "--label", "label", "--predictions", out, *options)
    return run_json(capsys, *args), read_csv(out)


def test_evaluate_learns_and_its_score_is_that_of_the_written_predictions(tmp_path, capsys):
    result, rows = predictions(tmp_path, capsys, office(100), "--base", "co2")
    assert (result["rows"], result["scored"], len(rows)) == (100, 90, 100)
    assert rows[0]["prediction"] == ""
    assert result["errors"] == sum(row["label"] not in ("", row["prediction"]) for row in rows)
    assert result["accuracy"] > 0.85 > result["baselines"]["majority"]["accuracy"]
    assert list(result["columns"]["used"]) == ["CO2", "mode"]


def test_evaluate_uses_no_later_row_and_no_label_before_its_delay(tmp_path, capsys):
    lines = office(80)
    changed = lines[:41] + [line.replace("empty", "occupied") for line in lines[41:61]]
    changed += [f"{START + 10 * row:.0f},1e9,h,empty" for row in range(60, 90)]
    first, second = (
        [(row["prediction"], row["confidence"]) for row in rows]
        for _, rows in (
            predictions(tmp_path, capsys, text, "--label-delay", 19) for text in (lines, changed)
        )
    )
    assert first[:60] == second[:60]
    classes = [line.rsplit(",", 1)[1] for line in lines[1:]]
    second_class = max(map(classes.index, ("empty", "occupied")))
    assert [bool(label) for label, _ in first].index(True) == second_class + 20
    assert first[60:80] != second[60:80]


def test_evaluate_takes_a_config_and_faults(tmp_path, capsys):
    config = write_config(tmp_path, SENSORS)
    result, rows = predictions(tmp_path, capsys, office(30), "--config", config, "--loss", 0.5)
    assert len(rows) == 30
    assert 0.3 < result["available"] < 0.7
    assert result["columns"]["categories"] == {"mode": ["=heat", "cool"]}


def test_evaluate_tells_people_its_columns_and_score(tmp_path, capsys):
    assert main(["evaluate", str(saved(tmp_path, office(20))), "--ignore", "mode"]) == 0
    printed = capsys.readouterr()
    assert "sensors: CO2\n" in printed.err
    assert "skipped: mode (left out on request)" in printed.err
    assert "20, 18 with a label" in printed.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--label lable", "Did you mean 'label'?"),
        ("--base c02", "--base: there is no column 'c02'"),
        ("--label-delay -1", "--label-delay"),
        ("--label-map empty=", "two classes"),
        ("--predictions data.csv", "also being read"),
        ("--predictions no/out.csv", "a folder that exists"),
        ("--timezone Mars/Base", "--timezone"),
        ("--every soon", "--every"),
        ("--series mod", "--series: there is no column 'mod'"),
        ("absent.csv", "absent.csv: No such file"),
    ],
)
def test_evaluate_refuses_bad_arguments(tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    before = saved(tmp_path, office(20)).read_bytes()
    assert main(["evaluate", "data.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        (f"{START + 999:.0f},500,h,asleep", "'asleep' is not one of the classes"),
        ("yesterday,500,h,empty", "line 52: 'yesterday' is not a date"),
        (f"{START + 999:.0f},500,5,h,empty", "line 52: 5 cells"),
    ],
)
def test_train_stores_nothing_from_a_file_with_a_bad_last_row(tmp_path, capsys, last_row, message):
    path = saved(tmp_path, [*office(50), last_row])
    assert main(["train", str(write_config(tmp_path, SENSORS)), str(path)]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "state").exists()


def test_train_refuses_ranges_that_miss_the_readings(tmp_path, capsys):
    path = saved(tmp_path, [line.rpartition(",")[0] for line in office(20)])
    labels = write(tmp_path, "from,to,label\n2020-01-01,2020-01-02,empty\n", "labels.csv")
    config = write_config(tmp_path, SENSORS)
    assert main(["train", str(config), str(path), "--labels", str(labels)]) == 2
    assert "no frame has a label" in capsys.readouterr().err
    assert not (tmp_path / "state").exists()


def test_train_learns_a_file_once_and_dump_gives_it_back(tmp_path, capsys):
    config, path = write_config(tmp_path, SENSORS), saved(tmp_path, office(30))
    checked = run_json(capsys, "train", config, path, "--dry-run")
    assert sum(checked["labelled_frames"].values()) == 27
    assert not (tmp_path / "state").exists()

    trained = run_json(capsys, "train", config, path)
    assert (trained["labels_added"], trained["labels_learned"]) == (27, 27)
    assert trained["model_version"] > 0
    assert run_json(capsys, "train", config)["labels_learned"] == 27

    out = tmp_path / "frames.csv"
    assert main(["dump", str(config), "-o", str(out)]) == 0
    model = model_with(tmp_path, SENSORS)
    labelled = [row for row in frames(open_file(path, model=model, as_live=True)) if row[2]]
    assert frames(open_file(out, model=model, as_live=True)) == labelled
    assert run_json(capsys, "train", config, out)["labels_added"] == 0


def test_dump_merges_served_frames_with_labels_and_keeps_text_as_text(tmp_path):
    sensors = SENSORS + '\nlabel = { topic = "printer" }'
    classes = ("-empty", "@home")
    model = model_with(tmp_path, sensors, classes=json.dumps(classes))
    layout = FrameLayout(("mode=cool", "mode==heat", "gone", "co2"), classes)  # an earlier config's

    def stored(number, readings, served):
        arrays = readings, np.zeros((4, len(CHANNELS)))
        packed = pack(Inputs(*(np.array(array, np.float32) for array in arrays)))
        frame_id, confidence = 500_000_000 + number - 11, 0.75 * bool(served)
        return StoredFrame(
            frame_id, START + number, layout, packed, served, confidence, uptime=number
        )

    folder = StateFolder(tmp_path / "state").model("office")
    writer = FrameWriter(folder.frames(), 1_000_000)
    served = [stored(11, [0, 1, 5, -0.1], "@home"), stored(12, [np.nan] * 4, "-empty")]
    for frame in served:
        writer.append(frame)
    writer.close()
    with folder.labels(write=True) as labels, labels.transaction():
        labels.add(
            [Labelled(served[0], "-empty"), Labelled(stored(3, [1, 0, 5, 7], None), "@home")]
        )

    out = tmp_path / "frames.csv"
    assert main(["dump", str(tmp_path / "config.toml"), "-o", str(out)]) == 0
    assert out.read_text().splitlines() == [
        "frame_id,time,co2,mode,sensor.label,label,prediction,confidence",
        "499999992,2024-03-13T10:00:03.000Z,7,cool,,'@home,,",
        "500000000,2024-03-13T10:00:11.000Z,-0.1,'=heat,,'-empty,'@home,0.7500",
        "500000001,2024-03-13T10:00:12.000Z,,,,,'-empty,0.7500",
    ]
    assert frames(open_file(out, model=model))[1] == (11, [-0.1, 1, 0, None], "-empty")
    assert main(["dump", str(tmp_path / "config.toml"), "--labelled", "-o", str(out)]) == 0
    assert len(read_csv(out)) == 2


def test_a_running_gateway_answers_with_what_train_taught(tmp_path, capsys, broker):
    config = room.write_config(tmp_path, broker.port)
    draw, lines = random.Random(0), ["time,co2,light,label"]
    for row in range(24):
        co2, light, label = draw.choice([(450, 40, "empty"), (900, 400, "occupied")])
        lines.append(f"{START + row},{draw.gauss(co2, 40)},{draw.gauss(light, 20)},{label}")
    with Gateway(config) as gateway, room.Office(broker.port, gateway) as live:
        assert live.frame("empty")["label"] is None
        run_json(capsys, "train", config, saved(tmp_path, lines))
        assert live.answers() == ["empty", "occupied"]
