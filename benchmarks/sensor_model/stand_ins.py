"""Estimating the readings that outages hide."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.sensor_model import plants
from benchmarks.sensor_model.reconstruction import reconstruct
from edge_runtime.config.records import Floats

ROWS = 12_000
DATA: dict[str, tuple[str, Callable[[str], bool]]] = {
    "air quality": ("air_quality.csv", lambda c: c.startswith("PT08") or c in ("T", "RH", "AH")),
    "appliances": ("appliances.csv", lambda c: c[-1].isdigit()),
    "gas turbine": ("gas_turbine.csv", lambda c: c not in ("CO", "NOX")),
}
REFIT_EVERY, RIDGE_ROWS = 50, 1500


def ridge(readings: Floats) -> Floats:
    """Each sensor from the others' last values, refitted on the recent rows in which it spoke."""
    from sklearn.linear_model import Ridge

    held = plants.held(readings)
    estimates = held.copy()
    for start in range(REFIT_EVERY, len(held), REFIT_EVERY):
        past, next_rows = (
            slice(max(0, start - RIDGE_ROWS), start),
            slice(start, start + REFIT_EVERY),
        )
        scaled = (held - held[past].mean(0)) / (held[past].std(0) + 1e-9)
        for at in np.flatnonzero(np.isnan(readings[next_rows]).any(0)):
            spoke, others = ~np.isnan(readings[past, at]), np.arange(held.shape[1]) != at
            if spoke.any():
                fitted = Ridge(10).fit(scaled[past][spoke][:, others], readings[past][spoke, at])
                estimates[next_rows, at] = fitted.predict(scaled[next_rows][:, others])
    return estimates


PEERS = {"last value": plants.held, "ridge on the others": ridge, "masked HapNet": reconstruct}


def run(data: str, learner: str, seed: int, folder: Path) -> dict[str, float]:
    file, wanted = DATA[data]
    values = plants.read(file, folder, wanted)[:ROWS]
    readings = plants.with_outages(values, seed)
    hidden = np.isnan(readings) & ~np.isnan(values)
    hidden[: len(values) // 10] = False
    result = {}
    if learner in PEERS:
        estimates = PEERS[learner](readings)
    else:
        table = np.full((3, *values.shape), np.nan)
        for row, assessment in enumerate(plants.watch(readings)):
            for at, estimate in assessment.estimates.items():
                table[:, row, at] = estimate
        estimates, low, high = table
        result["range holds"] = float(((low <= values) & (values <= high))[hidden].mean())
    errors = np.abs(estimates - values) / np.nanstd(values, 0)
    return {"error": float(errors[hidden].mean()), **result}
