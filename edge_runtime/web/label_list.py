"""The labels that a place was given, and what a new one for a range would meet."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label, Target
from edge_runtime.core.join import join_range
from edge_runtime.core.stored_frame import Labelled
from edge_runtime.store.label_reader import MOST_ROWS, LabelReader, LabelRun
from edge_runtime.web.contradictions import contradictions
from edge_runtime.web.timeline import SAMPLES
from edge_runtime.web.window import Window

MOST_RUNS = 100
CHECKED_FRAMES = 400  # of those runs together, and as many older ones to hold them against...
CHECKED_INPUTS = 20_000  # ...unless that would be more inputs than this


def recent_labels(window: Window) -> dict[str, Any]:
    """The newest runs, each with the stretches of it that the other labels contradict."""
    budget = min(CHECKED_FRAMES, CHECKED_INPUTS // len(window.layout.sensors))
    with LabelReader(window.folder) as labels:
        runs = labels.newest_runs(MOST_RUNS)
        each = max(1, budget // max(len(runs), 1))
        run_of = {seq: at for at, run in enumerate(runs) for seq in _spread(run.seqs, each)}
        older = labels.spread_seqs(budget).difference(*(run.seqs for run in runs))
        rows = labels.with_seqs({*run_of, *older})
        taught = labels.targets()
    rows.sort(key=lambda row: (run_of.get(row.seq, -row.seq), row.frame.time))
    groups = [run_of.get(row.seq, -row.seq) for row in rows]
    weights = [1.0 if at < 0 else runs[at].weight * len(runs[at].seqs) for at in groups]
    inputs = [row.frame.inputs_for(window.layout) for row in rows]
    instead = contradictions(inputs, [row.target for row in rows], groups, weights)
    listed = [
        _describe(run) | {"seqs": [run.seqs[-1], run.seqs[0]], "contradicted": []} for run in runs
    ]
    checked = zip(groups, rows, instead, strict=True)
    for (at, is_agreed), stretch in groupby(checked, lambda each: (each[0], each[2] is None)):
        if at >= 0 and not is_agreed:
            _, some, others = zip(*stretch, strict=True)
            stretches = _contradicted(runs[at], list(some), groups.count(at), others[0])
            listed[at]["contradicted"] += stretches
    return {"labels": listed, "taught": taught}


def describe_range(window: Window) -> dict[str, Any]:
    """Which of the window's frames can be labelled, and the labels that are in it already."""
    with LabelReader(window.folder) as labels:
        runs = labels.runs_between(window.start, window.end, MOST_RUNS)
    return labellable(window) | {
        "labels": list(map(_describe, runs)),
        "has_readings": _has_readings(window),
        "has_more_labels": len(runs) == MOST_RUNS or sum(len(r.seqs) for r in runs) == MOST_ROWS,
    }


def labellable(window: Window) -> dict[str, Any]:
    """The frames that a label for the whole window reaches."""
    span, frames = (window.start, window.end), window.frames
    try:
        spans = join_range(Label("", span=span), frames, window.config, window.uptime)
    except LabelRefused as refusal:
        return {"frames": 0, "reason": refusal.kind}
    count = sum(len(ids) for _, ids in spans)
    times = [frame.time for _, ids in spans for at in (0, -1) if (frame := frames.get(ids[at]))]
    newest = frames.newest()
    has_expired = count < sum(len(ids) for _, ids in frames.spans(*span))
    was_pruned = newest and span[0] < min(
        window.oldest or 0, newest.time - window.config.label_window
    )
    return {
        "frames": count,
        "from": min(times, default=span[0]),
        "to": max(times, default=span[1]),
        "partly_too_old": bool(has_expired or was_pruned),
    }


def _has_readings(window: Window) -> bool:
    inside = (each for each in window.sample(SAMPLES) if each.stored.time >= window.start)
    return any(not np.isnan(each.inputs.readings).all() for each in inside)


def _contradicted(
    run: LabelRun, rows: list[Labelled], checked: int, instead: Target
) -> list[dict[str, Any]]:
    if len(rows) == checked:
        return [_describe(run) | {"instead": instead}]
    if len(rows) == 1 and checked < len(run.seqs):  # most ranges are a little off at an end
        return []
    count = run.seqs.index(rows[0].seq) - run.seqs.index(rows[-1].seq) + 1
    times = {"from": rows[0].frame.time, "to": rows[-1].frame.time}
    return [_describe(run) | times | {"frames": count, "instead": instead}]


def _describe(run: LabelRun) -> dict[str, Any]:
    return {"label": run.target, "from": run.start, "to": run.end, "frames": len(run.seqs)}


def _spread(seqs: Sequence[int], count: int) -> Sequence[int]:
    """The middles of so many equal parts."""
    if len(seqs) <= count:
        return seqs
    return [seqs[int((part + 0.5) * len(seqs) / count)] for part in range(count)]
