"""A small room for end-to-end tests: it is occupied when the light and the CO2 are high."""

import json
import random

from tests.support.processes import Client

CONFIG = """
{top}
[broker]
port = {port}

[models.office]
classes = {classes}
{model}

[models.office.sensors]
co2 = {{ topic = "office/air", field = "SCD30.CO2", max_age = "1h" }}
light = {{ topic = "office/light", max_age = "1h" }}
{sensors}
"""
NO_LEARNER = "[learner]\nenabled = false"
PREDICTION, LABEL = "edge/office/prediction", "edge/office/label"


def write_config(
    folder, port, model='trigger = ["light"]', top="", sensors="", classes=("empty", "occupied")
):
    path = folder / "gateway.toml"
    settings = {"top": top, "model": model, "sensors": sensors, "classes": json.dumps(classes)}
    path.write_text(CONFIG.format(port=port, **settings))
    return path


class Office(Client):
    def __init__(self, port, gateway, topics=(), **options):
        super().__init__(port, *topics, **options)
        self.gateway = gateway
        self.random = random.Random(0)

    def send_readings(self, truth):
        occupied = truth == "occupied"
        co2 = self.random.gauss(900 if occupied else 450, 40)
        self.publish("office/air", {"SCD30": {"CO2": co2}})
        self.publish("office/light", f"{self.random.gauss(400 if occupied else 40, 20):.1f}")

    def next_prediction(self, cause=lambda: None):
        seen = len(self.messages[PREDICTION])
        cause()
        self.gateway.wait_for(lambda: len(self.messages[PREDICTION]) > seen)
        return json.loads(self.messages[PREDICTION][-1])

    def frame(self, truth):
        return self.next_prediction(lambda: self.send_readings(truth))

    def label(self, prediction, name):
        self.publish(LABEL, {"id": prediction["id"], "label": name})

    def teach(self, count=40, learned=True):
        before = self.gateway.status("office")["labels_stored"]
        for _ in range(count):
            truth = self.random.choice(["empty", "occupied"])
            self.label(self.frame(truth), truth)
        return self.wait_for_status(
            **{"labels_learned" if learned else "labels_stored": before + count}
        )

    def wait_for_status(self, condition=lambda status: True, **wanted):
        def reached():
            status = self.gateway.status("office")
            return wanted.items() <= status.items() and condition(status) and status

        return self.gateway.wait_for(reached)

    def answers(self):
        """What the model says of an empty room and of an occupied one."""
        return [
            [self.frame(truth) for _ in range(3)][-1]["label"] for truth in ("empty", "occupied")
        ]
