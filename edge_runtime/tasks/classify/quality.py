"""How good the served predictions were, beside two baselines that need no sensors."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from edge_runtime.tasks.classify.scores import ClassScores
from edge_runtime.tasks.task import Outcome

ENOUGH = 20
RECENT_SPANS = (30, 100, 300)
DRIFT_SIGMAS = 4.0  # errors come in runs, so the usual 2 or 3 would cry wolf
DRIFT_RISE = 0.15


def measure_quality(outcomes: Sequence[Outcome], classes: Sequence[str]) -> dict[str, Any]:
    """`outcomes` are oldest first."""
    actual, scores = Counter(outcome.label for outcome in outcomes), ClassScores(classes)
    majority = max(actual, key=actual.__getitem__, default=None)
    for label, answer, _, last_label in outcomes:
        scores.add(label, answer, guesses={"majority": majority, "last_label": last_label})
    summary = scores.summary()
    baselines = {name: _rounded(each["accuracy"]) for name, each in summary["baselines"].items()}
    accuracy = _rounded(summary["accuracy"])
    hits = [each.label == each.sensors_answer for each in outcomes]
    alone, drift = _rounded(sum(hits) / len(hits) if hits else None), _has_drifted(hits)
    return {
        "labels": len(outcomes),
        "accuracy": accuracy,
        "balanced_accuracy": _rounded(summary["balanced_accuracy"]),
        "sensors_alone": alone,
        "baselines": baselines,
        "classes": {
            name: {
                "labels": actual[name],
                "recall": _rounded(summary["recall"][name]),
                "precision": _rounded(summary["precision"][name]),
            }
            for name in classes
        },
        "drift": drift,
        **_judge(len(outcomes), len(actual), alone or 0.0, baselines, drift),
    }


def _judge(
    total: int, classes_seen: int, accuracy: float, baselines: dict[str, float | None], drift: bool
) -> dict[str, str]:
    if drift:
        verdict, why = "drift", "Errors have risen lately. Something has changed: send new labels."
    elif total < ENOUGH or classes_seen < 2:
        verdict, why = "unknown", f"Judging takes {ENOUGH} labelled predictions, of two classes."
    elif accuracy <= (baselines["majority"] or 0):
        verdict = "no better than baseline"
        why = "Always answering the commonest label would do as well."
        if accuracy < 0.1:
            why += " That is expected if only mistakes get a label."
    elif accuracy <= (baselines["last_label"] or 0):
        verdict = "no better than baseline"
        why = "Repeating the last label would do as well, for as long as labels come this often."
    else:
        verdict, why = "good", "Better than the commonest label and than the last label."
    return {"verdict": verdict, "explanation": why}


def _has_drifted(hits: list[bool]) -> bool:
    for span in RECENT_SPANS:
        before = len(hits) - span
        if before >= span:
            rise = sum(hits[:before]) / before - sum(hits[before:]) / span
            pooled = sum(hits) / len(hits)
            noise = math.sqrt(pooled * (1 - pooled) * (1 / span + 1 / before))
            if rise > max(DRIFT_RISE, DRIFT_SIGMAS * noise):
                return True
    return False


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)
