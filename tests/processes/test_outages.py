"""The broker, the disk and the clock fail, and the gateway goes on."""

import itertools
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from benchmarks.speed.traffic import Sender, packet
from edge_runtime.cli.main import main
from tests.support.office import LABEL, NO_LEARNER, PREDICTION, Office, write_config
from tests.support.processes import Gateway
from tests.support.state import Box

SHIFTED_CLOCK = """
import pathlib, sys, time
from edge_runtime.cli.main import main
shift, real = pathlib.Path(sys.argv.pop(1)), time.time
time.time = lambda: real() + float(shift.read_text())
sys.exit(main())
"""


def test_the_broker_is_absent_at_boot_and_later_restarts(tmp_path, mosquitto):
    mosquitto.stop()
    gateway = Gateway(write_config(tmp_path, mosquitto.port, 'every = "10ms"', NO_LEARNER))
    try:
        gateway.start(wait=False)
        gateway.wait_for(lambda: "cannot reach the broker" in gateway.log)
        for stored in (1, 2):
            before = gateway.status("office")["messages"]["unpublished"]
            gateway.wait_for(
                lambda n=before: gateway.status("office")["messages"]["unpublished"] > n + 9
            )
            began = time.time()
            mosquitto.start()
            with Office(mosquitto.port, gateway) as office:
                availability = f"edge/{gateway.status()['gateway']}/availability"
                gateway.wait_for(lambda topic=availability: b"online" in office.messages[topic])
                office.send_readings("empty")
                office.wait_for_status(lambda s, n=stored: s["sensors"]["light"]["received"] == n)
                office.label(office.next_prediction(), "empty")
                office.wait_for_status(labels_stored=stored, problems=[])
                assert office.json(PREDICTION)[0]["time"] > began  # none was queued meanwhile
            mosquitto.stop()
    finally:
        assert gateway.stop() == 0


def test_a_full_disk_stops_no_prediction_and_loses_no_label(tmp_path, mosquitto):
    config = write_config(tmp_path, mosquitto.port)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        office.teach(10)
        process = psutil.Process(gateway.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        assert office.answers() == ["empty", "occupied"]
        for _ in range(30):
            office.label(office.frame("empty"), "empty")
        gateway.wait_for(lambda: any(s["problems"] for s in office.json("edge/office/status")))
        status = gateway.status("office")
        assert "cannot store frames" in status["problems"][0]
        assert status["labels_stored"] == 10
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        office.wait_for_status(labels_learned=40, problems=[], labels_refused={})


def test_a_disk_that_is_read_only_from_the_start(tmp_path, mosquitto, shared):
    state = tmp_path / "state"
    read_only = ["unshare", "-rm", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', state]
    Box(tmp_path).start_taught(shared, 20)
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    config = write_config(tmp_path, mosquitto.port)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        earlier = office.frame("empty")
    command = [*read_only, sys.executable, "-m", "edge_runtime"]
    with Gateway(config, command=command) as gateway, Office(mosquitto.port, gateway) as office:
        assert office.answers() == ["empty", "occupied"]
        office.label(earlier, "occupied")
        gateway.wait_for(
            lambda: any(
                "Read-only" in str(s["problems"]) for s in office.json("edge/office/status")
            )
        )
        assert office.json("edge/office/status")[-1]["labels_learned"] == 20
        assert gateway.stop() == 0
    write_config(tmp_path, mosquitto.port, top=NO_LEARNER)
    with Gateway(config) as gateway:  # the label was never acknowledged, so the broker kept it
        gateway.wait_for(lambda: gateway.labels("office").get(earlier["id"]) == "occupied")


def test_damaged_files_are_set_aside_and_the_rest_is_used(tmp_path, mosquitto, shared, capsys):
    box = Box(tmp_path).start_taught(shared, 20)
    good = box.status()["model_version"]
    box.teach(4)
    config = write_config(tmp_path, mosquitto.port)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        assert main(["run", str(config)]) == 2
        assert "another gateway is running" in capsys.readouterr().err
        gateway.stop()

        folder = gateway.folder("office")
        newer = [folder.versions.path(n) for n in folder.versions.numbers() if n > good]
        damage = {path: path.read_bytes()[:-200] for path in newer}
        damage[folder.labels_path] = b"not a database" * 500
        damage[folder.path / "labels.db-wal"] = b"nor a log" * 500
        damage[folder.path / "runtime_state.json"] = b'{"next_id": 1'
        for path, content in damage.items():
            path.write_bytes(content)
        assert "cannot read" in gateway.status("office")["problems"][0]

        gateway.start()
        assert office.frame("empty")["model_version"] == good
        assert office.answers() == ["empty", "occupied"]
        status = office.teach(4)
        assert status["model_version"] > good + len(newer)
        assert status["problems"] == []
        kept = {(folder.path / name).read_bytes() for name in status["damaged_files"]}
        assert kept >= set(damage.values())


def test_state_from_a_newer_release_is_refused_untouched(tmp_path, capsys):
    config, marker = write_config(tmp_path, 1), tmp_path / "state" / "format.json"
    marker.parent.mkdir()
    marker.write_text('{"format": 3}')
    for command in ("run", "status", "rollback", "train"):
        assert main([command, str(config)]) == 2
        assert "newer release" in capsys.readouterr().err
    assert list(marker.parent.iterdir()) == [marker]
    assert marker.read_text() == '{"format": 3}'


def test_the_wall_clock_jumps_hours_either_way(tmp_path, mosquitto):
    shift = tmp_path / "shift"

    def set_clock(seconds):
        shift.with_suffix(".new").write_text(str(seconds))
        shift.with_suffix(".new").replace(shift)

    set_clock(0)
    config = write_config(tmp_path, mosquitto.port, top=NO_LEARNER)
    command = [sys.executable, "-c", SHIFTED_CLOCK, shift]
    with Gateway(config, command=command) as gateway, Office(mosquitto.port, gateway) as office:

        def light_only():
            return office.next_prediction(lambda: office.publish("office/light", "5"))

        first, twice = office.frame("empty"), office.frame("empty")
        set_clock(30 * 3600)
        ahead = light_only()
        office.label(first, "empty")
        office.wait_for_status(labels_stored=1)
        set_clock(-5 * 3600)
        behind = light_only()
        assert ahead["missing"] == behind["missing"] == []
        set_clock(twice["time"] - time.time() - 0.5)  # so `twice`'s time comes round again
        again = [light_only()]
        gateway.wait_for(lambda: again.append(light_only()) or again[-1]["time"] > twice["time"])
        again = min(again, key=lambda each: abs(each["time"] - twice["time"]))
        office.label(behind, "empty")
        office.publish(LABEL, {"time": ahead["time"], "label": "empty"})
        office.publish(LABEL, {"time": twice["time"], "label": "occupied"})
        office.wait_for_status(labels_stored=4)
    labels = gateway.labels("office")
    assert labels.keys() == {each["id"] for each in (first, ahead, behind, again)}


def publish_raw(port, messages):
    with closing(Sender(port)) as sender:
        sender.send([packet(*message) for message in messages])


def test_junk_topics_leave_memory_and_log_bounded_and_output_is_not_input(tmp_path, mosquitto):
    sensors = 'anything = { topic = "#", field = "model_version" }'
    config = write_config(tmp_path, mosquitto.port, 'every = "50ms"', NO_LEARNER, sensors)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        office.publish(
            LABEL, {"label": "empty", "id": office.next_prediction()["id"], "model_version": 1}
        )
        status = office.wait_for_status(
            lambda status: status["messages"]["ignored"] > 3, labels_stored=1
        )
        assert status["sensors"]["anything"]["received"] == 0
        process = psutil.Process(gateway.process.pid)
        memory = process.memory_info().rss
        numbers = itertools.count()
        while gateway.status("office")["sensors"]["anything"]["rejected"] < 30_000:
            junk = (b"junk/%d" % number for number in itertools.islice(numbers, 10_000))
            publish_raw(mosquitto.port, ((topic, b"{junk") for topic in junk))

        def is_served_again():
            office.send_readings("empty")  # the broker may still be dropping what it cannot queue
            return office.next_prediction()["missing"] == ["anything"]

        gateway.wait_for(is_served_again)
        assert process.memory_info().rss - memory < 5_000_000
        assert len(gateway.log.splitlines()) < 10


def test_a_flood_is_reported_with_the_brokers_count_of_drops(tmp_path, mosquitto):
    mosquitto.restart_with("sys_interval 1\n")
    heavy = "".join(f'n{at} = {{ topic = "flood" }}\n' for at in range(100))
    config = write_config(tmp_path, mosquitto.port, 'every = "100ms"', NO_LEARNER, heavy)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        process = psutil.Process(gateway.process.pid)
        memory = process.memory_info().rss

        def flood():
            for _ in range(5000):  # long ones, so that few are left in the sockets' buffers
                office.publish("flood", b" " * 1000 + b"21.5", qos=0)
            return "faster than they are read" in gateway.log

        gateway.wait_for(flood)
        assert json.loads(office.messages[PREDICTION][-1])["missing"] == ["co2", "light"]
        gateway.wait_for(lambda: "overload: working again" in gateway.log)
        status = office.wait_for_status(lambda s: s["messages"].get("dropped_by_broker", 0) > 0)
        assert status["messages"]["overloads"] > 0
        assert process.memory_info().rss - memory < 5_000_000


def test_one_models_bad_files_cost_it_little_and_the_others_nothing(tmp_path, mosquitto):
    hall = '[models.hall]\nclasses = ["a", "b"]\ntrigger = ["x"]\nsensors.x.topic = "office/light"'
    config = write_config(tmp_path, mosquitto.port, top=NO_LEARNER, sensors=hall)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        office.teach(10, learned=False)
        for prediction in office.json("edge/hall/prediction")[:8]:
            office.publish("edge/hall/label", {"id": prediction["id"], "label": "a"})
        gateway.wait_for(lambda: gateway.status("hall")["labels_stored"] == 8)
        gateway.stop()
        with closing(sqlite3.connect(gateway.folder("office").labels_path)) as db, db:
            db.execute("UPDATE labels SET inputs = x'00' WHERE seq = 4")
        # As the first release wrote it, without a checksum, and with one bit flipped.
        (gateway.folder("office").path / "runtime_state.json").unlink()
        (gateway.folder("office").path / "notes.json").write_text('{"gaps": {"co2": {"s": 8.0}}}')
        write_config(tmp_path, mosquitto.port, sensors=hall)
        gateway.start()
        gateway.wait_for(lambda: gateway.status("hall")["labels_learned"] == 8)
        status = office.wait_for_status(labels_stored=9, labels_learned=9)
        assert "9 of its 10 labels" in status["problems"][0]
        assert any("notes.json" in name for name in status["damaged_files"])
        assert status["learner"]["failures"] == 0


def test_repeats_of_a_long_range_do_not_hold_up_another_models_label(tmp_path, mosquitto):
    hall = '[models.hall]\nclasses = ["a", "b"]\ntrigger = ["x"]\nsensors.x.topic = "office/light"'
    served = Box(tmp_path).serve(8640)
    config = write_config(tmp_path, mosquitto.port, top=NO_LEARNER, sensors=hall)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        office.frame("empty")
        day = {"from": served[0][0].time, "to": served[-1][0].time}
        for repeat in range(200):
            office.publish(LABEL, {**day, "label": ["empty", "occupied"][repeat % 2]})
        office.publish("edge/hall/label", "a")
        gateway.wait_for(lambda: gateway.labels("hall"))
        with gateway.folder("office").labels() as labels:
            assert labels.last_seq() < 100 * len(served)  # most of its own still wait
        gateway.stop(signal.SIGKILL)
