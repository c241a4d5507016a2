"""`kill -9` at random moments loses no label. `make kills` runs the full hundred rounds."""

import os
import random
import signal
import threading
import time
from contextlib import suppress

import psutil

from tests.support.office import LABEL, PREDICTION, Office, write_config
from tests.support.processes import Client, Gateway

ROUNDS = int(os.environ.get("KILL_ROUNDS", "5"))


def label_every_prediction(office, sent, stop):
    """Half get their label at once and half a little later, when the gateway may be down."""
    chance, seen, postponed = random.Random(1), 0, []
    while not stop.wait(0.02):
        office.send_readings(chance.choice(["empty", "occupied"]))
        fresh = office.json(PREDICTION, seen)
        seen += len(fresh)
        due = []
        for prediction in fresh:
            chance.choice([due, postponed]).append(prediction)
        while postponed and chance.random() < 0.35:
            due.append(postponed.pop(chance.randrange(len(postponed))))
        for prediction in due:
            key, name = chance.choice(["id", "time"]), chance.choice(["empty", "occupied"])
            office.publish(LABEL, {key: prediction[key], "label": name})
            sent[prediction["id"]] = name


def test_kills_lose_no_label_and_duplicate_none(tmp_path, mosquitto):
    config = write_config(tmp_path, mosquitto.port, 'every = "20ms"')
    chance, sent, stop, killed = random.Random(0), {}, threading.Event(), []
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        labeller = threading.Thread(target=label_every_prediction, args=(office, sent, stop))
        labeller.start()
        try:
            while len(killed) < ROUNDS:
                # The moment is the point: some kills hit the start, and some a learner that saves.
                time.sleep(chance.choice([0.5, 1.5, 5]) * chance.random())
                learner = gateway.learner()
                if learner and chance.random() < 0.4:
                    with suppress(psutil.NoSuchProcess):
                        learner.kill()
                        killed.append("learner")
                else:
                    assert gateway.stop(signal.SIGKILL) == -signal.SIGKILL, gateway.log
                    killed.append("gateway")
                    gateway.start(wait=False)
            office.next_prediction()
        finally:
            stop.set()
            labeller.join()
        status = office.wait_for_status(lambda status: status["labels_learned"] >= len(sent))
    print(f"{killed.count('gateway')} of {ROUNDS} kills hit the gateway; {len(sent)} labels")
    ids = [prediction["id"] for prediction in office.json(PREDICTION)]
    assert ids == sorted(set(ids))
    assert len(sent) > ROUNDS
    assert gateway.labels("office") == sent
    assert (status["labels_stored"], status["damaged_files"]) == (len(sent), [])
    with gateway.folder("office").labels() as labels:
        labels.check()
        assert labels.last_seq() == len(sent)  # a label stored twice would have had two numbers


def test_labels_sent_while_the_gateway_is_down(tmp_path, mosquitto):
    config = write_config(tmp_path, mosquitto.port, top="[learner]\nenabled = false")
    with Gateway(config) as gateway, Office(mosquitto.port, gateway) as office:
        served = [office.frame("empty") for _ in range(60)]
        gateway.stop(signal.SIGKILL)
        with Client(mosquitto.port) as sender:
            for at, prediction in enumerate(served):
                key = "id" if at % 2 else "time"
                sender.publish(LABEL, {key: prediction[key], "label": "empty"})
            sender.publish(LABEL, "occupied")
            sender.publish(LABEL, {"id": served[0]["id"], "label": "empty"}, retain=True)
        gateway.start()
        office.wait_for_status(labels_stored=60, labels_refused={"unknown_age": 1})

        newest = office.frame("occupied")
        office.publish(LABEL, "occupied")
        office.label(served[0], "occupied")
        office.wait_for_status(lambda _: gateway.labels("office")[served[0]["id"]] == "occupied")
        gateway.stop()
        gateway.start()  # the retained label comes again, and must not undo its correction
        office.label(office.frame("empty"), "empty")
        office.wait_for_status(labels_stored=62)
    labels = gateway.labels("office")
    assert labels[served[0]["id"]] == labels[newest["id"]] == "occupied"
