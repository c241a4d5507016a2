"""A running installation changes: its config is edited, bad labels are withdrawn, it is killed."""

import signal

import numpy as np
import pytest

from edge_runtime import Learner, Predictor
from edge_runtime.cli.main import main
from edge_runtime.sensing.history import CHANNELS
from tests.support.office import Office, write_config
from tests.support.processes import Gateway
from tests.support.state import Box


def test_a_sensor_and_a_class_are_added_without_a_reset(tmp_path, broker, shared):
    version = Box(tmp_path).start_taught(shared, 20).status()["model_version"]
    with (
        Gateway(write_config(tmp_path, broker.port)) as gateway,
        Office(broker.port, gateway) as office,
    ):
        earlier = office.frame("empty")
        gateway.stop()
        classes = ("cleaning", "occupied", "empty")
        write_config(tmp_path, broker.port, sensors='noise = { topic = "noise" }', classes=classes)
        gateway.start()
        office.publish("noise", "30")
        served = office.frame("occupied")
        assert (served["label"], served["model_version"]) == ("occupied", version)
        assert (served["missing"], served["probabilities"]["cleaning"]) == ([], 0)

        def frame(truth):
            office.publish("noise", str(office.random.gauss(80 if truth == "cleaning" else 30, 2)))
            return office.frame("empty" if truth == "empty" else "occupied")

        office.label(earlier, "empty")  # a frame from before the edit
        for truth in classes * 15:
            office.label(frame(truth), truth)
        office.wait_for_status(labels_learned=66)
        assert tuple(frame(truth)["label"] for truth in classes) == classes


def test_withdrawn_labels_are_unlearned_while_the_gateway_runs(tmp_path, broker, capsys):
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.teach(10)
        times = []
        for truth, wrong in [("empty", "occupied"), ("occupied", "empty")] * 25:
            office.label(served := office.frame(truth), wrong)
            times.append(str(served["time"]))
        office.wait_for_status(labels_learned=60)
        assert office.answers() == ["occupied", "empty"]
        assert main(["rollback", str(config), "--withdraw", times[0], times[-1]]) == 0
        assert "50 labels withdrawn" in capsys.readouterr().out
        office.wait_for_status(labels_stored=10, labels_learned=10)
        assert office.answers() == ["empty", "occupied"]
        office.teach(4)
        assert office.answers() == ["empty", "occupied"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_history_outlives_a_restart(tmp_path, broker, how):
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        for _ in range(30):
            office.frame("occupied")
        before = gateway.folder("office").frames().newest().inputs
        gateway.stop(how)
        gateway.start()
        served = office.next_prediction(lambda: office.publish("office/light", "40"))
    after = gateway.folder("office").frames().get(served["id"]).inputs
    co2, light = (dict(zip(CHANNELS, row, strict=True)) for row in after.history)
    assert np.isnan(after.readings[0])
    assert co2["held"] == before.readings[0]
    assert light["peak"] > 200


@pytest.mark.parametrize("source", ["train", "Learner"])
def test_learning_goes_on_from_an_imported_model_without_undoing_it(tmp_path, source):
    random = np.random.default_rng(0)
    occupied = random.random(400) < 0.4
    rows = random.normal([450, 40], [40, 20], (400, 2)) + occupied[:, None] * [450, 360]
    names = np.where(occupied, "occupied", "empty").tolist()

    def train(folder, count):
        lines = [
            f"{a},{b},{name}" for (a, b), name in zip(rows[:count] + count, names, strict=False)
        ]
        (folder / "rows.csv").write_text("\n".join(["co2,light,label", *lines]))
        config = str(folder / "gateway.toml")
        assert main(["train", config, str(folder / "rows.csv"), "--label", "label"]) == 0
        assert main(["export", config, "-o", str(folder / "model.onnx")]) == 0

    laptop, pi = tmp_path / "laptop", tmp_path / "pi"
    for folder in (laptop, pi):
        folder.mkdir()
        write_config(folder, 1)
    if source == "train":
        train(laptop, 30)
    else:
        Learner(sensors=["light", "co2"]).fit(rows[:30, ::-1], names[:30]).export(
            laptop / "model.onnx"
        )
    assert main(["import", str(pi / "gateway.toml"), str(laptop / "model.onnx")]) == 0
    for _restart in range(2):
        train(pi, 1)
        rows += 1
        answers = Predictor(pi / "model.onnx").predict_many(rows[100:])
        assert np.mean(np.array(answers) == names[100:]) > 0.95


def test_one_class_gives_no_answer_and_a_label_holds_the_state(tmp_path, broker, capsys):
    config = write_config(tmp_path, broker.port)
    with Gateway(config) as gateway, Office(broker.port, gateway) as office:
        office.label(office.frame("empty"), "empty")
        office.wait_for_status(labels_learned=1, state=None)
        assert "now send a label for 'occupied'" in office.frame("empty")["reason"]
        office.teach(30)
        served = [office.frame("empty") for _ in range(40)][-1]
        assert (served["label"], served["unfamiliar"]) == ("empty", False)
        office.label(served, "occupied")
        gateway.wait_for(lambda: office.messages["edge/office/event"][-1:] == [b"occupied"])
        office.wait_for_status(labels_learned=32)
        for _ in range(30):
            office.frame("empty")
        gateway.wait_for(lambda: office.frame("empty")["label"] == "empty")
        office.wait_for_status(state="occupied", state_held_by="label")
        assert main(["status", str(config)]) == 0
        assert "a label holds the state" in capsys.readouterr().out
        moment = str(served["time"])
        assert main(["rollback", str(config), "--withdraw", moment, moment]) == 0
        assert office.answers()[0] == "empty"
        gateway.wait_for(lambda: b"empty" in office.messages["edge/office/event"][-2:])
