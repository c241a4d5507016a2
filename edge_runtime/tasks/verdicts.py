"""One word on a model's live quality, whatever its task."""

import math
from collections.abc import Sequence

ENOUGH = 20
RECENT_SPANS = (30, 100, 300)
DRIFT_SIGMAS = 4.0  # errors come in runs, so the usual 2 or 3 would cry wolf
DRIFT_RISE = 0.15


def verdict(drift: bool, lack: str | None, as_good: Sequence[str], simplest: str) -> dict[str, str]:
    """`lack` ends a sentence on what labels are needed. The rules `as_good` do as well as it."""
    if drift:
        word, why = "drift", "Errors have risen lately. Something has changed: send new labels."
    elif lack:
        word, why = "unknown", f"Judging takes {ENOUGH} labelled predictions, {lack}."
    elif as_good:
        while_often = ", for as long as labels come this often" * ("last" in as_good[0])
        word, why = "no better than baseline", f"{as_good[0]} would do as well{while_often}."
    else:
        word, why = "good", f"Better than {simplest} and than the last label."
    return {"verdict": word, "explanation": why}


def has_drifted(hits: list[bool]) -> bool:
    for span in RECENT_SPANS:
        before = len(hits) - span
        if before >= span:
            rise = sum(hits[:before]) / before - sum(hits[before:]) / span
            pooled = sum(hits) / len(hits)
            noise = math.sqrt(pooled * (1 - pooled) * (1 / span + 1 / before))
            if rise > max(DRIFT_RISE, DRIFT_SIGMAS * noise):
                return True
    return False
