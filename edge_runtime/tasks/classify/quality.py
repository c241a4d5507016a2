"""How good the served predictions were, beside two baselines that need no sensors."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from edge_runtime.tasks.classify.scores import ClassScores
from edge_runtime.tasks.task import Outcome
from edge_runtime.tasks.verdicts import ENOUGH, has_drifted, verdict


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
    alone, drift = _rounded(sum(hits) / len(hits) if hits else None), has_drifted(hits)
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
    titles = {
        "majority": "Always answering the commonest label",
        "last_label": "Repeating the last label",
    }
    as_good = [title for name, title in titles.items() if accuracy <= (baselines[name] or 0)]
    lack = "of two classes" if total < ENOUGH or classes_seen < 2 else None
    judged = verdict(drift, lack, as_good, "the commonest label")
    if accuracy < 0.1 and not (drift or lack):
        judged["explanation"] += " That is expected if only mistakes get a label."
    return judged


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)
