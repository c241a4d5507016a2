"""How good the served predictions were, beside two baselines that need no sensors."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

# The label, the class that was served, and the last label known when it was.
Outcome = tuple[str, str, str | None]

WINDOW = 2000
ENOUGH = 20
RECENT_SPANS = (30, 100, 300)
DRIFT_SIGMAS = 4.0  # errors come in runs, so the usual 2 or 3 would cry wolf
DRIFT_RISE = 0.15


def measure_quality(outcomes: Sequence[Outcome], classes: Sequence[str]) -> dict[str, Any]:
    """`outcomes` are oldest first."""
    total = len(outcomes)
    hits = [label == served for label, served, _ in outcomes]
    actual = Counter(label for label, _, _ in outcomes)
    claimed = Counter(served for _, served, _ in outcomes)
    right = Counter(label for label, served, _ in outcomes if label == served)
    baselines = {
        "majority": _share(max(actual.values(), default=0), total),
        "last_label": _share(sum(label == last for label, _, last in outcomes), total),
    }
    accuracy, drift = _share(sum(hits), total), _has_drifted(hits)
    recalls = [right[name] / count for name, count in actual.items()]
    return {
        "labels": total,
        "accuracy": accuracy,
        "balanced_accuracy": _share(sum(recalls), len(recalls)),
        "baselines": baselines,
        "classes": {
            name: {
                "labels": actual[name],
                "recall": _share(right[name], actual[name]),
                "precision": _share(right[name], claimed[name]),
            }
            for name in classes
        },
        "drift": drift,
        **_judge(total, len(actual), accuracy or 0.0, baselines, drift),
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


def _share(part: float, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
