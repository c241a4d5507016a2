"""A gateway too small for torch learns by way of another machine. Gateways share a broker."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from edge_runtime import Learner
from edge_runtime.cli.main import main
from tests.support.office import PREDICTION, Office, write_config
from tests.support.processes import WITHOUT_TORCH, Client, Gateway

RIGHT = ["empty", "occupied"]


def run(*arguments):
    return main([str(each) for each in arguments])


@pytest.fixture
def on_pi(monkeypatch):
    """Runs a command with torch out of reach, and with it all of our code that has loaded it."""

    def command(*arguments):
        with monkeypatch.context() as patch:
            heavy = ("torch", "onnx.", "edge_runtime.learning")
            for name in [name for name in sys.modules if f"{name}.".startswith(heavy)]:
                patch.setitem(sys.modules, name, None)
            return run(*arguments)

    return command


def export_from(folder, sensors=("co2", "light"), classes=RIGHT, repeats=1, **settings):
    """A model that has the classes the wrong way round."""
    rows = [dict(zip(sensors, row, strict=True)) for row in [(900, 400), (450, 40)] * repeats]
    file = folder / "other.onnx"
    Learner(**settings).fit(rows, list(classes) * repeats).export(file)
    return file


def test_backup_train_export_import_and_rollback(tmp_path, broker, on_pi, capsys):
    pi, laptop = tmp_path / "pi", tmp_path / "laptop"
    pi.mkdir()
    config, file = write_config(pi, broker.port), laptop / "office.onnx"
    with Gateway(config, command=WITHOUT_TORCH) as gateway, Office(broker.port, gateway) as office:
        assert office.teach(40, learned=False)["learner"]["state"] == "not installed"
        assert office.answers() == [None, None]
        assert on_pi("backup", config, laptop / "state") == 0
        office.teach(5, learned=False)  # life goes on meanwhile

        copy = laptop / config.name  # it names secrets that the laptop does not have
        login = '[broker]\nusername = "pi"\npassword_file = "absent"\nca_file = "absent"'
        copy.write_text(config.read_text().replace("[broker]", login))
        assert run("train", copy) == 0
        assert run("export", copy, "-o", file) == 0
        assert gateway.status("office")["model_version"] == 0

        assert on_pi("import", config, file) == 0
        assert "served now" in capsys.readouterr().out
        assert office.answers() == RIGHT
        office.wait_for_status(labels_stored=45, labels_learned=40, model_version=1)

        good = file.read_bytes()
        for content, words in [
            (b"", "bad.onnx"),
            (b"<html>Not found</html>", "bad.onnx"),
            (good[: len(good) // 2], "bad.onnx"),
            (export_from(tmp_path, sensors=("co2", "lux")).read_bytes(), "'lux'"),
            (export_from(tmp_path, classes=("empty", "full")).read_bytes(), "'full'"),
            (export_from(tmp_path, model="hapnet-pu").read_bytes(), "hapnet-pu"),
        ]:
            (pi / "bad.onnx").write_bytes(content)
            assert on_pi("import", config, pi / "bad.onnx") == 2
            assert words in capsys.readouterr().err
        assert on_pi("import", config, pi / "absent.onnx") == 2
        assert on_pi("import", config, laptop) == 2
        assert office.answers() == RIGHT
        assert office.frame("empty")["model_version"] == 1

        assert on_pi("import", config, export_from(tmp_path, repeats=15)) == 0
        assert office.answers() == RIGHT[::-1]
        assert on_pi("rollback", config) == 0
        assert office.answers() == RIGHT
        assert office.frame("empty")["model_version"] == 3

        libraries = psutil.Process(gateway.process.pid).memory_maps()
        assert not [each.path for each in libraries if "libtorch" in each.path]
        gateway.stop()
        gateway.start()
        assert office.answers() == RIGHT


def test_gateways_share_a_broker_even_when_one_starts_from_anothers_backup(tmp_path, broker):
    def start(model):
        config = write_config(tmp_path / model, broker.port)
        config.write_text(config.read_text().replace("models.office", f"models.{model}"))
        return running.enter_context(Gateway(config, command=WITHOUT_TORCH))

    def availability():
        topics = [topic for topic in list(client.messages) if Path(topic).name == "availability"]
        return sorted(client.messages[topic] for topic in topics)

    with Client(broker.port) as client, ExitStack() as running:
        (tmp_path / "office").mkdir()
        gateways = {"office": start("office")}
        assert run("backup", gateways["office"].config, tmp_path / "hall" / "state") == 0
        gateways["hall"] = start("hall")

        client.publish("office/light", "40")  # one sensor feeds both
        for (model, gateway), label in zip(gateways.items(), RIGHT, strict=True):
            topic = f"edge/{model}/prediction"
            [payload] = gateway.wait_for(lambda topic=topic: client.messages[topic])
            frame = json.loads(payload)["id"]
            client.publish(f"edge/{model}/label", {"id": frame, "label": label})
            gateway.wait_for(lambda g=gateway, model=model: g.status(model)["labels_stored"])
            assert gateway.labels(model) == {frame: label}

        gateways["hall"].stop()
        gateways["office"].wait_for(
            lambda: availability() == [[b"online"], [b"online", b"offline"]]
        )
        client.publish("office/light", "41")
        gateways["office"].wait_for(lambda: len(client.messages[PREDICTION]) == 2)
        assert not any("lost the broker" in gateway.log for gateway in gateways.values())
