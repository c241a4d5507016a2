"""The getting-started guide, followed in a simulated home, and then a week without labels."""

from itertools import islice

import numpy as np

from benchmarks.accuracy import forest, home
from benchmarks.accuracy.dozen import SURE
from benchmarks.accuracy.runs import OURS
from edge_runtime.config.records import Floats, Inputs, stack
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.join import range_weight
from edge_runtime.learning.online import OnlineModel
from edge_runtime.sensing.frames import row_snapshot

HOMES = 8
WAYS = ("as the guide says", "six labels a class", "corrections alone")
VISITS, LEAST_DAYS = 6, 3  # that the guide asks for...
DARK = 20.5 * home.HOUR  # ...with one that ends after this time of day
MOST_DAYS = 10
EXAM_DAYS = 7
LOOKS_EVERY = home.HOUR // 4  # someone who only corrects


def run(way: str, learner: str, seed: int) -> dict[str, float]:
    room = home.simulate(seed, MOST_DAYS + EXAM_DAYS, forgets_lamp=way == WAYS[0])
    edges = np.flatnonzero(np.diff(room.occupied)) + 1
    ends = edges[1::2]
    enough = max(ends[VISITS - 1], ends[ends % home.DAY > DARK][0])
    days = min(max(LEAST_DAYS, enough // home.DAY + 1), MOST_DAYS)
    taught, stop = days * home.DAY, (days + EXAM_DAYS) * home.DAY
    weights = _label_weights(way, room.occupied[:taught], edges, seed)
    truth = room.occupied[taught:stop]
    if learner != OURS:
        features, rows = forest.with_trend_and_spread(room.readings), np.flatnonzero(weights)
        exam = features[taught:stop]
        return _score(forest.odds(features[rows], room.occupied[rows], exam, 2, seed), truth)

    model = OnlineModel(ModelSpec(sensors=room.sensors, classes=home.CLASSES, seed=seed))
    stream = (model.predict(row_snapshot(row, 0, home.EVERY)) for row in room.readings)
    for weight, target, prediction in zip(weights, room.occupied, stream, strict=False):
        if weight and (way != WAYS[2] or prediction.answer != home.CLASSES[target]):
            model.teach(prediction, home.CLASSES[target], weight)
            if way != WAYS[0]:
                model.flush()  # as a gateway does when labels pause
    model.flush()
    week = list(islice(stream, len(truth)))
    assert model.engine.model
    readings, history = stack([each.frame.inputs for each in week[:: home.HOUR // 60]])
    plain = model.engine.model.predict_batch(Inputs(readings, history * np.nan))
    return _score(np.array([each.output for each in week]), truth) | {
        "readings_only": _score(plain, truth[:: home.HOUR // 60])["accuracy"]
    }


def _label_weights(way: str, occupied: home.Signal, edges: home.Signal, seed: int) -> home.Signal:
    weights, random = np.zeros(len(occupied)), np.random.default_rng(seed)
    if way == WAYS[0]:
        for stretch in np.split(weights, edges[edges < len(weights)]):
            stretch[-home.DAY :] = range_weight(min(len(stretch), home.DAY))
    elif way == WAYS[1]:
        for target in (0, 1):
            weights[random.choice(np.flatnonzero(occupied == target), 6, replace=False)] = 1
    else:
        weights[::LOOKS_EVERY] = 1
    return weights


def _score(odds: Floats, truth: home.Signal) -> dict[str, float]:
    right, confidence = odds.argmax(1) == truth, odds.max(1)
    return {
        "accuracy": float(right.mean()),
        "confidence": float(confidence.mean()),
        "sure_and_wrong": float((~right & (confidence >= SURE)).mean()),
    }
