"""Random traffic with labels of every kind, and what a recording of it teaches."""

import json

from edge_runtime.cli.main import main
from edge_runtime.config.load import load_config
from edge_runtime.store.folder import StateFolder

CLASSES = ("empty", "occupied")
CONFIG = """
broker.port = {port}
learner.enabled = false
[models.office]
classes = ["empty", "occupied"]
label_window = "{window}"
{pace}
label_from = {{ topic = "radar", map = {{ 1 = "occupied", 0 = "empty" }}, {device} }}
[models.office.sensors]
light = {{ topic = "light", max_age = "{max_age}" }}
co2 = {{ topic = "air", field = "co2", max_age = "1h", availability = "bridge" }}
mode = {{ topic = "air", field = "mode", map = ["heat", "cool"], on_change = true }}
"""
DEVICES = ['max_age = "1h"', 'hold = true, on_change = true, availability = "bridge"']


def write_config(folder, **settings):
    folder.mkdir(exist_ok=True)
    (path := folder / "gateway.toml").write_text(CONFIG.format(**settings))
    return path


def sensor_message(chance):
    """Any but the trigger's."""
    co2 = chance.choice([None, chance.randrange(400, 1200)])
    return chance.choice(
        [
            ("air", json.dumps({"co2": co2})),
            ("air", json.dumps({"co2": co2, "mode": chance.choice(["heat", "cool", "junk"])})),
            ("radar", chance.choice("01")),
            ("bridge", chance.choice(["online", "online", "offline"])),
        ]
    )


def light_message(chance):
    return "light", chance.choice(["junk", *(str(chance.randrange(500)) for _ in range(9))])


def label_message(chance, served, shift):
    """`served` are the predictions so far. `shift()` moves a time away from its frame's."""
    one, other = (chance.choice(served) for _ in range(2))
    start, end = sorted(each["time"] + shift() for each in (one, other))
    frames = chance.choice(
        [{}, {"id": one["id"]}, {"id": 7}, {"time": start}, {"from": start, "to": end}]
    )
    label = chance.choice([*CLASSES, *CLASSES, "neither"])
    return json.dumps({**frames, "label": label}) if frames else label


def stored_labels(config):
    with StateFolder(load_config(config).state_dir).model("office").labels() as labels:
        return sorted(labels.after(0), key=lambda row: (row.frame.time, row.frame.id, row.seq))


def train_on(config, recording):
    assert main(["train", str(config), str(recording)]) == 0
    return stored_labels(config)
