"""The connection fails, stalls or is not what it seems. Nothing false is taught or said."""

import json
import signal
import sys
import time
from contextlib import closing

import pytest

from benchmarks.speed.traffic import Sender
from edge_runtime.cli.main import main
from edge_runtime.gateway.round_trips import STALLED_AFTER
from edge_runtime.harness.broker import embedded_broker, free_port
from tests.support.home_assistant import Home
from tests.support.office import LABEL, NO_LEARNER, PREDICTION, Office, write_config
from tests.support.processes import Gateway, wait_for
from tests.support.proxy import Proxy
from tests.support.site import Site
from tests.support.state import Box

RADAR = """every = "100ms"
label_from = { topic = "radar", map = { true = "occupied", false = "empty" }, hold = true, \
on_change = true }"""
DOOR = 'door = { topic = "door", on_change = true, availability = "homeassistant/status" }'
STATE, EVENT = "edge/office/state", "edge/office/event"
IMPATIENT = """
import sys
from edge_runtime.cli.main import main
from edge_runtime.core import steady_state
steady_state.PATIENCE = 1.0
sys.exit(main())
"""


def healths(status):
    return {name: sensor["health"] for name, sensor in status["sensors"].items()}


def complains(gateway, words):
    return gateway.wait_for(lambda: words in str(gateway.status("office")["problems"]))


def stall_for_long():
    time.sleep(STALLED_AFTER + 1)  # its length is the point


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_a_radar_that_cannot_be_heard_teaches_nothing(tmp_path, mosquitto, fault):
    with (
        Proxy(mosquitto.port) as network,
        Gateway(write_config(tmp_path, network.port, RADAR, NO_LEARNER, DOOR)) as gateway,
        Office(mosquitto.port, gateway) as office,
    ):
        office.publish("door", "1")
        office.publish("radar", "false", retain=True)
        office.wait_for_status(lambda status: status["labels_stored"] > 2)
        getattr(network, fault)()
        failed_at = time.time()
        office.publish("radar", "true", retain=True)
        office.wait_for_status(lambda status: healths(status)["door"] == "unconfirmed")
        mended_at = time.time()
        network.mend()
        gateway.wait_for(
            lambda: gateway.status() and "occupied" in gateway.labels("office").values()
        )
        # The door's state is not retained. A stall has lost no message, and a cut may have.
        door = healths(gateway.status("office"))["door"]
        assert door == {"cut": "unconfirmed", "freeze": "ok"}[fault]
    with gateway.folder("office").labels() as labels:
        for row in labels.after(0):
            assert (
                row.frame.time < failed_at if row.target == "empty" else row.frame.time > mended_at
            )


@pytest.mark.parametrize("what", ["gateway", "network"])
def test_after_a_stall_old_readings_and_bare_labels_are_not_taken_for_new(
    tmp_path, mosquitto, what
):
    short = 'probe = { topic = "probe", max_age = "3s" }'
    with (
        Proxy(mosquitto.port) as network,
        Gateway(
            write_config(tmp_path, network.port, 'every = "50ms"', NO_LEARNER, short)
        ) as gateway,
        Office(mosquitto.port, gateway) as office,
    ):
        earlier = office.frame("empty")
        network.freeze() if what == "network" else gateway.process.send_signal(signal.SIGSTOP)
        office.publish("probe", "1")
        office.publish(LABEL, "occupied")
        office.label(earlier, "empty")
        stall_for_long()
        network.mend(), gateway.process.send_signal(signal.SIGCONT)
        status = office.wait_for_status(
            labels_stored=1, labels_refused={"unknown_age": 1}, problems=[]
        )
        assert (healths(status)["probe"], healths(status)["light"]) == ("stale", "ok")
        office.next_prediction()
        assert all("probe" in each["missing"] for each in office.json(PREDICTION))
        office.publish(LABEL, "empty")
        office.wait_for_status(labels_stored=2)


def test_bare_labels_from_a_backlog_that_trickles_in_are_refused(tmp_path, mosquitto):
    with (
        Proxy(mosquitto.port) as network,
        Gateway(write_config(tmp_path, network.port, 'every = "20ms"', NO_LEARNER)) as gateway,
        Office(mosquitto.port, gateway) as office,
    ):
        gateway.stop()
        for _ in range(25):
            office.publish(LABEL, "occupied")
        network.pace = 0.1
        gateway.start(wait=False)
        office.next_prediction(), office.send_readings("empty")
        status = office.wait_for_status(
            lambda status: (
                status["labels_stored"] or status["labels_refused"] == {"unknown_age": 25}
            )
        )
        assert status["labels_stored"] == 0


def test_bare_labels_that_keep_coming_through_a_restart_are_soon_taken_again(tmp_path, mosquitto):
    config = write_config(tmp_path, mosquitto.port, 'every = "20ms"', NO_LEARNER)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        gateway.stop()
        for _ in range(60):
            office.publish(LABEL, "empty")
        gateway.start(wait=False)

        def label_and_look():
            office.send_readings("empty"), office.publish(LABEL, "empty")
            return gateway.labels("office")

        gateway.wait_for(label_and_look)


def test_with_every_sensor_dead_everything_says_so(tmp_path, mosquitto, shared):
    Box(tmp_path).start_taught(shared, 20)
    page = free_port()
    top = f"home_assistant.enabled = true\npage.port = {page}"
    config = write_config(tmp_path, mosquitto.port, top=top, sensors=DOOR)
    with (
        Gateway(config, command=[sys.executable, "-c", IMPATIENT]) as gateway,
        Office(mosquitto.port, gateway) as office,
        Home(mosquitto.port) as home,
    ):
        site, entities = Site(page, gateway, office), home.entities(10)
        prediction, problem = entities["office", "Prediction"], entities["office", "Sensor problem"]
        office.publish("door", "1")
        gateway.wait_for(lambda: office.frame("occupied") and home.last(STATE) == "occupied")
        assert site.json("/health") == {"status": "ok"}
        events = len(office.messages[EVENT])

        office.publish("homeassistant/status", "offline")
        office.publish("office/air", {"SCD30": {"CO2": None}})
        office.wait_for_status(lambda status: healths(status)["door"] == "offline")
        office.publish("office/light", "null")
        wait_for(lambda: home.last(STATE) == "unknown" and not home.is_available(prediction))
        assert home.is_available(problem)
        complains(gateway, "state is unknown")
        wait_for(lambda: site.json("/health") == {"status": "degraded"})
        assert site.label({"label": "empty"})[0] == 422

        gateway.wait_for(lambda: office.frame("occupied") and home.last(STATE) == "occupied")
        wait_for(lambda: home.is_available(prediction))
        office.wait_for_status(problems=[])
        assert len(office.messages[EVENT]) == events


def test_the_label_buttons_come_back_with_the_sensors_before_any_learning(tmp_path, mosquitto):
    top = f"home_assistant.enabled = true\n{NO_LEARNER}"
    config = write_config(tmp_path, mosquitto.port, top=top)
    with (
        Gateway(config, command=[sys.executable, "-c", IMPATIENT]) as gateway,
        Office(mosquitto.port, gateway) as office,
        Home(mosquitto.port) as home,
    ):
        button = next(
            each for each in home.entities(9).values() if each.get("command_topic") == LABEL
        )
        wait_for(lambda: home.last(STATE) == "unknown" and not home.is_available(button))
        wait_for(lambda: office.frame("empty") and home.is_available(button), timeout=15)
        home.press(button)
        office.wait_for_status(labels_stored=1)


def test_a_burst_of_twenty_thousand_labels_is_stored_whole(tmp_path, mosquitto):
    served = Box(tmp_path).serve(20_000)
    labels = (b'{"id": %d, "label": "empty"}' % frame.id for frame, _ in served)
    with (
        Gateway(write_config(tmp_path, mosquitto.port, top=NO_LEARNER)) as gateway,
        Office(mosquitto.port, gateway, topics=[PREDICTION]) as office,
        closing(Sender(mosquitto.port)) as sender,
    ):
        sender.send([at_qos_1(LABEL.encode(), label, at) for at, label in enumerate(labels, 1)])
        office.wait_for_status(labels_stored=20_000, labels_refused={})


def at_qos_1(topic, payload, packet_id):
    body = len(topic).to_bytes(2) + topic + packet_id.to_bytes(2) + payload
    return bytes([0x32, len(body)]) + body


def test_a_broker_with_only_mqtt_3_and_eight_filters_a_packet(tmp_path, mosquitto, capsys):
    many = "".join(f'n{at} = {{ topic = "n/{at}" }}\n' for at in range(20))
    with (
        Proxy(mosquitto.port, only_version_3=True, allows=lambda some: len(some) <= 8) as broker,
        Gateway(write_config(tmp_path, broker.port, top=NO_LEARNER, sensors=many)) as gateway,
        Office(mosquitto.port, gateway) as office,
    ):
        office.publish("n/19", "1")
        served = [office.frame("empty") for _ in range(50)]
        assert "n19" not in served[-1]["missing"]
        gateway.stop()
        for each in served[:-1]:
            office.label(each, "empty")
        gateway.start()
        office.frame("empty"), office.publish(LABEL, "empty")
        office.wait_for_status(labels_stored=50, problems=[])
        assert sorted(broker.versions) == [4, 4, 4, 4, 5, 5]
        office.publish("n/19", "1", retain=True)
        assert main(["check", str(gateway.config), "--seconds=0.5", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["models"]["office"]["n19"]["state"] == "retained"


def test_labels_are_taken_once_ready_though_the_broker_never_answers_mqtt_5(tmp_path):
    with (
        embedded_broker() as port,
        Gateway(write_config(tmp_path, port, top=NO_LEARNER)) as gateway,
        Office(port, gateway) as office,
    ):
        assert gateway.status()["connected"]
        office.label(office.frame("empty"), "empty")
        office.wait_for_status(labels_stored=1, problems=[])


def test_a_broker_that_hangs_up_on_a_subscription_is_named(tmp_path, mosquitto, capsys):
    def allows(filters):
        return not {"#", "office/air"} & set(filters)

    with Proxy(mosquitto.port, allows=allows) as broker:
        assert main(["discover", f"--port={broker.port}", f"-o{tmp_path / 'found.toml'}"]) == 2
        assert "subscribe to #. Name the topics" in capsys.readouterr().err
        gateway = Gateway(write_config(tmp_path, broker.port))
        try:
            gateway.start(wait=False).wait_for(lambda: "hung up on a subscription" in gateway.log)
        finally:
            gateway.stop()


def test_a_backlog_that_filled_the_brokers_queue_is_reported(tmp_path, mosquitto):
    config = write_config(tmp_path, mosquitto.port, top=NO_LEARNER)
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        served = office.frame("empty")
        gateway.stop()
        for _ in range(1100):
            office.label(served, "empty")
        complains(gateway.start(), "raise max_queued_messages")


def test_a_session_that_the_broker_has_dropped_is_reported(tmp_path, mosquitto):
    with Gateway(write_config(tmp_path, mosquitto.port, top=NO_LEARNER)) as gateway:
        gateway.wait_for(lambda: "session" in (tmp_path / "state/identity.json").read_text())
        gateway.stop(), gateway.start()
        assert gateway.status("office")["problems"] == []
        gateway.stop(), mosquitto.restart_with(""), gateway.start()
        complains(gateway, "dropped our session")
        assert gateway.status("office")["messages"]["sessions_lost"] == 1


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("topic readwrite #\ntopic deny edge/office/prediction", "edge/office/prediction does not"),
        ("topic read office/#\ntopic write edge/#\ntopic write office/#", "labels may not arrive"),
        ("topic readwrite #\ntopic deny edge/office/label", "on edge/office/label did not"),
    ],
    ids=["publishing", "reading", "labels"],
)
def test_an_access_list_that_denies_in_silence_is_reported(
    tmp_path, mosquitto, rules, words, capsys
):
    (tmp_path / "acl").write_text(rules)
    mosquitto.restart_with(f"acl_file {tmp_path}/acl\n")
    config = write_config(tmp_path, mosquitto.port, 'every = "100ms"', NO_LEARNER)
    with Gateway(config) as gateway:
        complains(gateway, words)
        if "readwrite" not in rules:
            found = str(tmp_path / "found.toml")
            assert main(["discover", f"--port={mosquitto.port}", "--seconds=0.3", "-o", found]) == 2
            assert "denies # in silence" in capsys.readouterr().err


def test_two_gateways_that_serve_one_model_name_both_say_so(tmp_path, broker):
    (tmp_path / "other").mkdir()
    with (
        Gateway(write_config(tmp_path, broker.port, top='name = "one"')) as one,
        Gateway(write_config(tmp_path / "other", broker.port, top='name = "two"')) as two,
    ):
        complains(one, "another gateway ('two')")
        complains(two, "another gateway ('one')")
