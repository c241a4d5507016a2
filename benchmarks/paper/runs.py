"""One run is one experiment with one seed. Finished runs are lines of a file, so work resumes."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.hedged import evaluate_hedged
from benchmarks.paper.tables import Experiment
from edge_runtime.config.errors import InputError
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.evaluation import LearningEvaluation
from edge_runtime.tasks.classify.scores import ClassScores

Figures = dict[str, float]
Results = dict[Experiment, dict[int, Figures]]  # by seed


def run(experiment: Experiment, seed: int, folder: Path, progress: Callable[[], object]) -> Figures:
    """Predict then learn over the whole stream. HapNet goes the way that the gateway does."""
    started = time.process_time()
    _, _, classes = datasets.load(experiment.dataset, folder)
    stream = datasets.stream(experiment.dataset, folder, experiment.protocol, seed, experiment.p)
    sensors = tuple(f"x{index}" for index in range(stream.readings.shape[1]))
    spec = ModelSpec(
        sensors=sensors,
        classes=classes,
        base=sensors[: stream.base],
        model=experiment.model,
        preset="paper",
        seed=seed,
        blocks=experiment.blocks,
        dropout=experiment.dropout,
        learning_rate=experiment.learning_rate,
        copies=experiment.copies,
    )
    samples, scores = stream.samples(classes), ClassScores(classes)
    is_hedged = experiment.model == "hedged"
    if is_hedged:
        results = evaluate_hedged(samples, spec)
    else:
        evaluation = LearningEvaluation(spec, sensors_alone=True)
        evaluation.model.taught |= dict.fromkeys(classes)  # the paper answers after one label
        results = evaluation.run(samples)
    for sample, prediction in results:
        scores.add(sample.truth, prediction.answer, prediction.output)
        progress()
    summary = scores.summary()
    rows, right = summary["rows"], summary["rows"] - summary["errors"]
    return {
        "errors": summary["errors"],
        "loss": summary["log_loss"],
        "accuracy": summary["accuracy"],
        "macro_f1": summary["macro_f1"],
        # Pooled over classes: a wrong answer is a miss and a false alarm, no answer only a miss.
        "micro_f1": 2 * right / (2 * rows - summary["unanswered"]),
        "majority_errors": rows - int(np.bincount(stream.targets).max()),
        "cpu_seconds": time.process_time() - started,
    }


def read_results(path: Path) -> Results:
    results: Results = defaultdict(dict)
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            results[Experiment(**record["experiment"])][record["seed"]] = record["figures"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}, line {number}, is not a run. Delete that line.") from error
    return results


def append_result(path: Path, experiment: Experiment, seed: int, figures: Figures) -> None:
    record = {"experiment": asdict(experiment), "seed": seed, "figures": figures}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")
