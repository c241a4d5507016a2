import io
import json
import subprocess
import sys
from itertools import islice

import numpy as np
import psutil
import pytest
from rich.console import Console

from edge_runtime.cli.main import main
from edge_runtime.config.load import load_config
from edge_runtime.datafiles import recording
from edge_runtime.harness.broker import free_port
from edge_runtime.harness.demo_view import DemoView
from edge_runtime.harness.faults import Message, Step
from edge_runtime.harness.faults.virtual import steps_of
from edge_runtime.harness.live.encoder import PayloadEncoder
from edge_runtime.harness.live.pairing import Answer
from edge_runtime.harness.simulated import simulated_samples
from edge_runtime.sensing.frames import FrameBuilder
from edge_runtime.sensing.router import Router
from tests.support import ROOT
from tests.support.processes import Client, Gateway, wait_for

EXAMPLES = sorted((ROOT / "deploy/examples").glob("*.toml"))


def simulate(capsys, *words):
    assert main(["simulate", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_device_family_reads_back_what_was_encoded(example):
    for model in load_config(example, secrets=False).models:
        builder, router, encoder = (
            FrameBuilder(model.sensors),
            Router(),
            PayloadEncoder(model.sensors),
        )
        for sensor in builder.sensors:
            router.add(sensor)

        def read_back(messages, builder=builder, router=router, encoder=encoder):
            for topic, payload in encoder.encode(messages):
                assert router.deliver(topic, payload, 0, 0)
            return builder.snapshot(0, 0).readings

        samples = islice(simulated_samples(model.sensors, model.spec.classes), 10)
        for step in steps_of(samples, model.sensors):
            np.testing.assert_array_equal(read_back(step.messages), step.origin.snapshot.readings)
        assert np.isnan(read_back([Message(sensor.name, None) for sensor in model.sensors])).all()


def test_files_are_published_in_order_without_a_config(broker, tmp_path, capsys):
    (tmp_path / "1.csv").write_text("t,a+b,label\n23.7,1,on\n,2,off\n")
    (tmp_path / "2.csv").write_text("t,a+b,label\n25,3,on\n")
    with Client(broker.port, "sim/#") as client:
        files = (tmp_path / "1.csv", tmp_path / "2.csv", "--time", "none")
        result = simulate(capsys, *files, "--port", broker.port, "--speed", "max")
        wait_for(lambda: sum(map(len, list(client.messages.values()))) == 8)
    assert client.messages["sim/t"] == [b"23.7", b"25.0"]
    assert client.json("sim/a_b") == [1, 2, 3]
    assert [label["label"] for label in client.json("sim/label")] == ["on", "off", "on"]
    assert (result["rows"], result["messages"], result["accuracy"]) == (3, 5, None)


def test_a_recording_is_replayed_byte_for_byte_but_for_its_faults(broker, tmp_path, capsys):
    file = tmp_path / "traffic.jsonl"
    with file.open("wb") as out:
        for message in [
            ("home/old", b"1", True),
            ("edge/office/state", b"occupied"),
            ("home/lost", b"2"),
            ("home/probe", b"3"),
            ("home/kept", b"21.50"),
            ("home/kept", b"\xff{"),
        ]:
            recording.write_message(out, recording.RecordedMessage(1e9, *message))
    faults = ("--fault", "offline sensors=home/lost", "--fault", "sentinel rate=1 sensors=*/probe")
    with Client(broker.port, "#") as client:
        simulate(capsys, file, "--port", broker.port, *faults)
        wait_for(lambda: len(client.messages["home/kept"]) == 2)
    assert client.messages == {"home/probe": [b"-127.0"], "home/kept": [b"21.50", b"\xff{"]}


@pytest.mark.parametrize(("pace", "rows"), [('trigger = ["a"]', 500), ('every = "100ms"', 15)])
def test_late_labels_join_the_frames_of_their_own_rows(broker, tmp_path, capsys, pace, rows):
    config = tmp_path / "gateway.toml"
    config.write_text(
        f"[broker]\nport = {broker.port}\n[learner]\nenabled = false\n"
        f'[models.m]\nclasses = ["there", "gone"]\n{pace}\n[models.m.sensors]\n'
        'a = { topic = "room/a" }\nb = { topic = "room/+/b", field = "x.y" }\n'
    )
    # A row's label says whether b is in it, and so does the prediction of the right frame.
    gone = np.random.default_rng(0).random(rows) < 0.5
    table = tmp_path / "rows.csv"
    table.write_text("a,b,label\n" + "".join("1.5,,gone\n" if g else "1.5,2,there\n" for g in gone))
    options = (
        "--speed",
        "max",
        "--say-missing",
        "--label-delay",
        7,
        "--fault",
        "duplicate sensors=a",
    )
    with Gateway(config) as gateway, Client(broker.port) as client:
        result = simulate(capsys, table, "--config", config, *options)
        gateway.wait_for(lambda: gateway.status("m")["labels_stored"] == result["labels"])
        wait_for(lambda: len(client.messages["edge/m/label"]) == result["labels"])
    assert result["labels"] == result["rows_with_frame"] == rows
    missing = {frame["id"]: frame["missing"] for frame in client.json("edge/m/prediction")}
    labels = client.json("edge/m/label")
    assert [label["label"] == "gone" for label in labels] == gone.tolist()
    assert ["b" in missing[label["id"]] for label in labels] == gone.tolist()


def test_one_place_is_simulated_without_the_sensors_that_it_lacks(broker, tmp_path, capsys):
    (config := tmp_path / "gateway.toml").write_text(f"""
        broker.port = {broker.port}
        [models.m]
        task = "watch"
        every = "100ms"
        places = ["hall", "shed"]
        sensors = {{ t.topic = "{{place}}/t", rh.topic = "{{place}}/rh" }}
        place.shed.without = ["rh"]
    """)
    with Client(broker.port, "#") as client:
        assert simulate(capsys, config, "--place=shed", "--rows=2")["messages"] == 2
        wait_for(lambda: len(client.messages["shed/t"]) == 2)


def test_an_absent_broker_is_said_plainly(capsys):
    assert main(["simulate", "--port", str(free_port())]) == 2
    assert "cannot reach the broker" in capsys.readouterr().err


def test_the_terminal_view_shows_held_values_and_sensors_that_are_down():
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, color_system=None)
    figures = {"seconds": 3, "predictions": 60, "labels_learned": 40}
    figures |= {"accuracy": 1.0, "baseline_accuracy": None}
    estimates = {"co2": {"value": 450.0}, "light": {"value": 7.0}}
    answer = Answer(1, 0.0, "empty", ["light"], 2, ["co2"], estimates, None, None, 0.0)
    with DemoView(console, ["heat", "co2", "light"], "page", 200) as view:
        view.show(
            Step(1, 1, [Message("heat", 20.0), Message("co2", 600.0), Message("light", 5.0)]),
            answer,
            figures,
        )
        view.show(Step(4, 4, [Message("heat", None, b"damaged")]), answer, figures)
    words = " ".join(screen.getvalue().split())
    assert "heat 20.0 co2 LYING ~450.0 light DOWN ~7.0 accuracy 100.0%" in words
    assert "co2 is lying: it says 600" in words


def test_the_demo_learns_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    log = tmp_path / "demo.log"
    command = [sys.executable, "-m", "edge_runtime", "demo", "--json"]

    def is_well_ahead():
        assert demo.poll() is None, log.read_text()
        lines = [line.split() for line in log.read_text().splitlines() if line.count("%") == 2]
        return lines and float(lines[-1][2][:-1]) > float(lines[-1][4][:-1]) + 25

    with log.open("w") as progress:
        demo = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=progress)
    try:
        wait_for(is_well_ahead, what=log.read_text)
        family = psutil.Process(demo.pid).children(recursive=True)
    finally:
        demo.terminate()
        output, _ = demo.communicate(timeout=60)
    figures = json.loads(output)
    assert demo.returncode == 0
    assert figures["accuracy"] > figures["baseline_accuracy"]
    assert 0 < figures["labels_learned"] <= figures["predictions"]
    assert figures["model_version"] > 0
    assert len(family) >= 2  # the gateway and the learner
    assert not [child for child in family if child.is_running() and child.status() != "zombie"]
    assert not list(tmp_path.glob("edge-runtime-demo-*"))
