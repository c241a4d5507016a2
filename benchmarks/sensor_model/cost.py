"""What a frame costs the sensor model, by the number of inputs."""

import time
import tracemalloc
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.sensor_model import plants

DATA = {"6 inputs": 6, "24 inputs": 24, "250 inputs": 250, "1,000 inputs": 1000}
PEERS = ()
SETTLED, TIMED = 1500, 1500


def run(data: str, learner: str, seed: int, folder: Path) -> dict[str, float]:
    random = np.random.default_rng(seed)
    causes = np.sin(np.arange(SETTLED + TIMED)[:, None] / random.uniform(3, 20, 4))
    values = causes @ random.normal(size=(4, DATA[data]))
    values = (values + random.normal(20, 0.1, values.shape)).astype(np.float32)
    result = {}
    for title, readings in [("all up", values), ("90% up", plants.with_outages(values, seed))]:
        frames = plants.watch(readings)
        deque(islice(frames, SETTLED), 0)
        began = time.process_time()
        deque(frames, 0)
        result[f"µs a frame, {title}"] = (time.process_time() - began) / TIMED * 1e6
    tracemalloc.start()
    deque(plants.watch(readings[:700]), 0)
    result["peak MB"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return result
