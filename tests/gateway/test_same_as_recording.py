"""Random traffic gives the same frames, joins, weights and states live and from its recording.

The gateway's own parts run here in virtual time, on a real disk. processes/test_recording.py does
the same through a broker.
"""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from edge_runtime.config.load import load_config
from edge_runtime.core.engine import Engine
from edge_runtime.core.events import Served
from edge_runtime.datafiles.playback import Playback
from edge_runtime.datafiles.recording import GAP_TOPIC, RecordedMessage, write_message
from edge_runtime.datafiles.recording_feed import RecordingFeed
from edge_runtime.datafiles.samples import open_file
from edge_runtime.gateway import live_place
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.store.folder import StateFolder
from tests.support import traffic
from tests.support.datafiles import START
from tests.support.rules import Rule

EVERY = 10


async def run_live(config, chance, clock, file):
    model_config, served = config.models[0], []

    def record(topic, payload, *_, **__):
        payload = payload.encode() if isinstance(payload, str) else payload
        write_message(file, RecordedMessage(clock.time(), topic, payload))
        if topic.endswith("/prediction"):
            served.append(json.loads(payload))

    folder, link = (
        StateFolder(config.state_dir).model("office"),
        SimpleNamespace(publish=record, listen=lambda *_: None),
    )
    whole = LiveModel(model_config, folder, Problems(), ThreadPoolExecutor(1), lambda model: None)
    whole.places[""] = model = live_place.LivePlace(model_config, whole, link, Problems())
    model.engine.serve(Rule(lambda readings: np.nan_to_num(readings[0], nan=260) / 500))
    engine, due = Engine([model.engine]), 1.0
    for _ in range(300):
        later = clock.now + chance.choice([0.25, 1, 1, 4, 9, 70 * (chance.random() < 0.2) + 2])
        while model_config.every and due <= later:
            clock.now, due = due, due + EVERY
            model.tick()
            model.handle(engine.confirm(clock.now))
        clock.now, kind = later + 1 / 64, chance.random()
        model.handle(engine.advance(clock.now))
        if kind < 0.02:
            record(GAP_TOPIC, "")
            model.handle(engine.lose_messages())
        elif kind < 0.2 and served:
            label = traffic.label_message(chance, served, lambda: chance.uniform(-40, 40))
            record(model_config.label_topic, label)
            model.take_label(label.encode(), None)
        else:
            topic, payload = (traffic.light_message if kind < 0.6 else traffic.sensor_message)(
                chance
            )
            record(topic, payload)
            model.handle(engine.receive(topic, payload.encode(), clock.now, clock.time()))
        await whole.labels.drain(60)
    await whole.labels.close(60)
    model.writer.close()
    return list(folder.frames().since(0))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("device", traffic.DEVICES, ids=["button", "radar"])
@pytest.mark.parametrize(
    "pace", [f'every = "{EVERY}s"', 'trigger = ["light"]'], ids=["timer", "trigger"]
)
def test_a_recording_gives_what_the_gateway_stored(tmp_path, monkeypatch, pace, device, seed):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic, clock.time = lambda: clock.now, lambda: START + clock.now
    monkeypatch.setattr(live_place, "time", clock)
    path = traffic.write_config(
        tmp_path, port=1, pace=pace, device=device, max_age="12s", window="12m"
    )
    config, recording = load_config(path), tmp_path / "traffic.jsonl"
    with recording.open("wb") as file:
        live = asyncio.run(run_live(config, random.Random(seed), clock, file))

    model, events = config.models[0], []
    playback = Playback(model, model.every, events.append, snapshots_only=False)
    playback.model.serve(Rule(lambda readings: np.nan_to_num(readings[0], nan=260) / 500))
    list(playback.play([RecordingFeed(recording, model)]))
    replayed = [event.stored for event in events if isinstance(event, Served)]
    assert len({frame.sensors_answer for frame in live}) > 1
    assert [(f.time, f.packed, f.sensors_answer, f.step, f.origin) for f in replayed] == [
        (f.time, f.packed, f.sensors_answer, f.step, f.origin) for f in live
    ]

    stored = [(row.frame.time, row.target, row.weight) for row in traffic.stored_labels(path)]
    samples = open_file(recording, model=model, as_live=True).samples()
    assert len(stored) > 20
    assert [(s.snapshot.time, s.label, s.weight) for s in samples if s.label] == stored
