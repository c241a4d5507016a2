"""Many places from one model, on one gateway and on three."""

import json
import shutil
import signal
from contextlib import ExitStack

from edge_runtime.cli.main import main
from edge_runtime.gateway.sharing.messages import sign, verify
from tests.processes.test_reload import reload
from tests.support.building import CLASSES, Building, stored_labels, write_building
from tests.support.home_assistant import Home
from tests.support.office import Office, write_config
from tests.support.processes import WITHOUT_TORCH, Gateway, wait_for

KEY, VERSION = b"k" * 32, "edge/room/shared/version"


def wait_for_status(gateway, condition):
    return gateway.wait_for(lambda: condition(status := gateway.status("room")) and status)


def test_two_rooms_with_a_radar_teach_the_other_eighteen(tmp_path, broker):
    rooms = [f"r{at}" for at in range(20)]
    rest = """place.r0.label_from = { topic = "radar/r0" }
place.r1.label_from = { topic = "radar/r1" }
place.r19.without = ["co2"]"""
    config = write_building(tmp_path, broker.port, rooms, rest, top="home_assistant.enabled = true")
    assert len(config.read_text().splitlines()) < 20
    with Gateway(config) as gateway, Building(broker.port) as building, Home(broker.port) as home:
        for _ in range(20):
            truths = {room: building.random.choice(CLASSES) for room in rooms[:2]}
            for room, truth in truths.items():
                building.publish(f"radar/{room}", truth, qos=0)
            last = building.frames(truths)
        status = wait_for_status(gateway, lambda status: status["labels_learned"] == 40)
        assert [status["places"][room]["labels_stored"] for room in rooms[:3]] == [20, 20, 0]
        assert list(status["places"]["r19"]["sensors"]) == ["light"]
        assert building.accuracy(rooms[2:]) >= 0.95
        assert building.frames({"r19": "empty"})["r19"]["missing"] == []

        building.publish("edge/room/label", "empty")
        building.publish("edge/room/R5/label", "empty")
        building.publish("edge/room/r2/label", {"id": last["r0"]["id"], "label": "empty"})
        status = wait_for_status(gateway, lambda status: len(status["labels_refused"]) == 2)
        assert status["labels_refused"]["no_place"] == 2 and status["labels_stored"] == 40

        def button():
            named = {
                (each["device"]["name"], each["name"]): each for each in home.configs().values()
            }
            return named.get(("room r5", "Label as occupied"))

        home.press(wait_for(button))
        wait_for_status(gateway, lambda status: status["places"]["r5"]["labels_stored"] == 1)
        wait_for(lambda: json.loads(home.last("edge/room/r5/status") or "{}").get("labels_stored"))

        reload(gateway, ('"r18"', '"annex"'))
        wait_for(lambda: home.last("edge/room/r18/state") == "unknown")
        wait_for(lambda: home.last("edge/room/annex/status"))
        assert building.frames({"annex": "occupied"})["annex"]["label"] == "occupied"
        assert gateway.status("room")["places"]["r3"]["predictions"] == 10  # it was not touched
    stopped = gateway.status("room")
    assert stopped["labels_refused"] == status["labels_refused"]
    assert stopped["places"]["r5"]["labels_stored"] == 1


def test_three_gateways_share_a_model_through_kills_of_each_and_of_the_broker(tmp_path, mosquitto):
    rooms, gateways = {name: [f"{name}{at}" for at in range(20)] for name in "abc"}, {}
    (tmp_path / "key").write_bytes(KEY)
    for name, role in zip("abc", ["learner", "follower", "follower"], strict=True):
        share = f'share = {{ role = "{role}", key_file = "../key" }}'
        config = write_building(
            tmp_path / name, mosquitto.port, rooms[name], share, f'name = "{name}"'
        )
        gateways[name] = Gateway(config) if name == "a" else Gateway(config, command=WITHOUT_TORCH)
    learner, *followers = gateways.values()
    sent = {}

    def label(names, rounds=2):
        """The broker keeps nothing through a kill, so each label must have reached its gateway."""
        sent.update(building.label([room for name in names for room in rooms[name][:3]], rounds))
        for name in names:
            own = {key for key in sent if key[0] in rooms[name]}
            folder = gateways[name].folder("room")
            wait_for(lambda own=own, folder=folder: own <= stored_labels(folder).keys())

    def settled(after=0):
        """The version that all serve, once it has learned every label."""

        def agreed():
            statuses = [each.status("room") for each in gateways.values()]
            version, *others = {each["model_version"] for each in statuses}
            is_learned = all(each["labels_learned"] == each["labels_stored"] for each in statuses)
            is_whole = is_learned and statuses[0]["labels_stored"] == len(sent)
            return is_whole and not others and version > after and version

        return learner.wait_for(agreed)

    with ExitStack() as running:
        for gateway in gateways.values():
            running.push(gateway.start(wait=False))
        for gateway in gateways.values():
            gateway.wait_for(lambda gateway=gateway: "is ready" in gateway.log)
        building = running.enter_context(Building(mosquitto.port))
        label("bc", rounds=4)
        settled()
        for name, gateway in gateways.items():
            label("abc")
            gateway.stop(signal.SIGKILL)
            label("abc".replace(name, ""))
            assert building.accuracy(rooms["b" if name == "c" else "c"][10:], rounds=2) >= 0.95
            gateway.start()
        label("abc")
        mosquitto.process.kill()
        mosquitto.process.wait()
        building.close()
        mosquitto.start()
        building = running.enter_context(Building(mosquitto.port))
        wait_for(lambda: all(building.messages[f"edge/{name}/availability"] for name in "abc"))
        label("abc")
        first = settled()
        assert stored_labels(learner.folder("room")) == sent
        with learner.folder("room").labels() as labels:
            assert labels.last_seq() == len(sent)  # so none was stored, or learned, twice
        assert building.accuracy(rooms["b"][3:] + rooms["c"][3:], rounds=3) >= 0.95

        genuine = building.messages[VERSION][-1]
        fields, body = verify(KEY, VERSION, genuine)
        newer = fields | {"version": [fields["version"][0], first + 1, len(sent)]}
        flipped = bytearray(sign(KEY, VERSION, newer, body))
        flipped[-1000] ^= 1
        learner.process.send_signal(signal.SIGSTOP)  # or it would at once put its own back
        for forged in (sign(b"j" * 32, VERSION, newer, body), bytes(flipped)):
            building.publish(VERSION, forged, retain=True)
            status = wait_for_status(followers[0], lambda own: "signature" in str(own["problems"]))
            assert status["model_version"] == first
            building.publish(VERSION, genuine, retain=True)
            wait_for_status(followers[0], lambda own: "signature" not in str(own["problems"]))
        learner.process.send_signal(signal.SIGCONT)

        assert main(["rollback", str(learner.config)]) == 0
        assert settled(after=first) == first + 1
        building.publish(VERSION, genuine)  # as a broker does that restores an old file
        withdraw = ["--withdraw", "0", "2100-01-01", "--place", "b0"]
        assert main(["rollback", str(followers[0].config), *withdraw]) == 0
        sent = {key: target for key, target in sent.items() if key[0] != "b0"}
        wait_for(lambda: stored_labels(learner.folder("room")) == sent)
        settled(after=first + 1)
        versions = followers[1].folder("room").versions.newest_first()
        numbers = [each.shared_as[1] for each in versions]
        assert numbers == sorted(set(numbers), reverse=True)
        assert set(learner.status("room")["share"]["followers"]) == {"b", "c"}

        assert main(["rollback", str(learner.config), *withdraw[:-1], "c0"]) == 0
        wait_for(lambda: "c0" not in dict(list(stored_labels(followers[1].folder("room")))))
        sent = {key: target for key, target in sent.items() if key[0] != "c0"}
        settled()
        sent = {key: target for key, target in sent.items() if key[0] not in rooms["a"]}
        learner.stop()
        shutil.rmtree(learner.config.parent / "state")  # its own labels go with its disk
        learner.start()
        wait_for(lambda: stored_labels(learner.folder("room")) == sent)
        wait_for_status(followers[0], lambda own: own["share"]["is_holding_version"])
        assert building.accuracy(rooms["b"][3:], rounds=1) >= 0.9


def test_a_pi_zero_adds_one_line_and_another_machine_learns_for_it(tmp_path, broker):
    share = 'share = {{ role = "{}", key_file = "../key" }}\ntrigger = ["light"]'.format
    (tmp_path / "key").write_bytes(KEY)
    for name in ("pi", "laptop"):
        (tmp_path / name).mkdir()
    pi = Gateway(write_config(tmp_path / "pi", broker.port), command=WITHOUT_TORCH)
    config = write_config(tmp_path / "laptop", broker.port, f"places = []\n{share('learner')}")
    with pi, Office(broker.port, pi) as office:
        assert "torch" in office.teach(12, learned=False)["problems"][0]
        reload(pi, ('trigger = ["light"]', share("follower")))
        with Gateway(config):
            assert office.wait_for_status(labels_learned=12)["problems"] == []
        assert office.answers() == list(CLASSES)
