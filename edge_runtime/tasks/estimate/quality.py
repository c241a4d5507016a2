"""How good the served values were, beside two baselines that need no sensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.tasks.task import Outcome
from edge_runtime.tasks.verdicts import ENOUGH, has_drifted, verdict

MISS = 0.8  # for drift, an error that is larger than this share of them is a miss


def measure_quality(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """`outcomes` are oldest first. Each figure is a mean absolute error."""
    labels, answers, own, last = np.array(outcomes, float).reshape(-1, 4).T
    mean = np.append(labels[:1], labels.cumsum()[:-1] / np.arange(1, len(labels)))
    guesses = [answers, own, mean, np.where(np.isnan(last), mean, last)]
    errors = np.abs(np.array(guesses) - labels)
    error, alone, *baselines = (
        float(f"{each.mean():.4g}") if len(each) else None for each in errors
    )
    is_known = len(labels) >= ENOUGH and np.ptp(labels) > 0
    usual = np.quantile(errors[1, : len(labels) // 2], MISS) if is_known else np.inf
    drift = has_drifted((errors[1] <= 1.5 * usual).tolist())
    titles = ("Always answering the labels' mean", "Repeating the last label")
    as_good = [
        title for title, each in zip(titles, baselines, strict=True) if (each or 0) <= (alone or 0)
    ]
    return {
        "labels": len(labels),
        "error": error,
        "sensors_alone": alone,
        "baselines": dict(zip(("mean", "last_label"), baselines, strict=True)),
        "drift": drift,
        **verdict(
            drift, None if is_known else "with different values", as_good, "the labels' mean"
        ),
    }
