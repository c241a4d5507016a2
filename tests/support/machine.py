"""A pump whose sensors all follow its load, but for the last."""

import numpy as np

SENSORS = ("flow", "pressure", "current", "heat", "vibration", "humidity")
LEVELS = np.array([50.0, 4.0, 12.0, 60.0, 2.0, 45.0])
SLOPES = np.array([8.0, 0.5, 2.0, 3.0, 0.3, 0.0])
NOISES = np.array([0.8, 0.05, 0.2, 0.4, 0.05, 3.0])


def machine(rows, seed=0):
    """Readings [rows, sensors]."""
    random = np.random.default_rng(seed)
    load, steps = np.zeros(rows), random.normal(0, 0.3, rows)
    for at in range(1, rows):
        load[at] = 0.95 * load[at - 1] + steps[at]
    noise = random.normal(0, NOISES, (rows, len(SENSORS)))
    return (LEVELS + load[:, None] * SLOPES + noise).astype(np.float32)
