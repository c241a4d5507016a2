"""Rooms that each send one JSON message, and are occupied when the light and the CO2 are high."""

import json
import random

from tests.support.processes import Client, wait_for

CLASSES = ("empty", "occupied")
CONFIG = """{top}
[broker]
port = {port}
[models.room]
classes = ["empty", "occupied"]
trigger = ["light"]
{model}
[models.room.sensors]
co2 = {{ topic = "building/{{place}}", field = "co2", max_age = "1h" }}
light = {{ topic = "building/{{place}}", field = "light", max_age = "1h" }}
{rest}
"""


def write_building(folder, port, places, model="", top="", rest=""):
    folder.mkdir(exist_ok=True)
    model = f"places = {json.dumps(places)}\n{model}"
    (path := folder / "gateway.toml").write_text(
        CONFIG.format(port=port, model=model, top=top, rest=rest)
    )
    return path


def readings(chance, truth):
    occupied = truth == "occupied"
    return {
        "co2": chance.gauss(450 + 450 * occupied, 60),
        "light": chance.gauss(40 + 360 * occupied, 30),
    }


class Building(Client):
    def __init__(self, port, *topics):
        super().__init__(port, *topics)
        self.random = random.Random(0)

    def frames(self, truths):
        """One frame at each place, from its class. Returns the predictions."""
        topics = {place: f"edge/room/{place}/prediction" for place in truths}
        seen = {place: len(self.messages[topic]) for place, topic in topics.items()}
        for place, truth in truths.items():
            self.publish(f"building/{place}", readings(self.random, truth), qos=0)
        wait_for(lambda: all(len(self.messages[topics[each]]) > seen[each] for each in truths))
        return {place: json.loads(self.messages[topic][-1]) for place, topic in topics.items()}

    def label(self, places, rounds):
        """Returns the labels that were sent, by place and id."""
        sent = {}
        for _ in range(rounds):
            truths = {place: self.random.choice(CLASSES) for place in places}
            for place, prediction in self.frames(truths).items():
                label = {"id": prediction["id"], "label": truths[place]}
                self.publish(f"edge/room/{place}/label", label)
                sent[place, prediction["id"]] = truths[place]
        return sent

    def accuracy(self, places, rounds=10):
        right = 0
        for _ in range(rounds):
            truths = {place: self.random.choice(CLASSES) for place in places}
            right += sum(each["label"] == truths[at] for at, each in self.frames(truths).items())
        return right / rounds / len(places)


def stored_labels(folder):
    with folder.labels() as labels:
        return {(row.frame.place, row.frame.id): row.target for row in labels.after(0)}
