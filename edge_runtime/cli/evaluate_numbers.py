"""What `evaluate` and `simulate` say of a model that estimates a number."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from edge_runtime.cli import fault_options
from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.core.suspects import suspects_of
from edge_runtime.datafiles.progress import progress
from edge_runtime.harness.evaluation import Evaluation
from edge_runtime.harness.faults.virtual import Receiver, steps_of
from edge_runtime.harness.report.catches import Catches, describe_run
from edge_runtime.harness.report.page import percent
from edge_runtime.harness.report.study import Observer


def error_lines(scores: dict[str, Any]) -> list[tuple[str, str]]:
    errors = {name: each["mean_absolute_error"] for name, each in scores["baselines"].items()}
    figures = [
        ("mean absolute error", scores["mean_absolute_error"]),
        ("  without faults", scores.get("without_faults", {}).get("mean_absolute_error")),
        ("  sensors alone", scores.get("sensors_alone") if errors["mean"] is not None else None),
        ("  always the mean", errors["mean"]),
        ("  the last label", errors["last_label"]),
        ("bias", scores["bias"]),
    ]
    lines = [(title, f"{figure:.4g}") for title, figure in figures if figure is not None]
    if scores["coverage"] is not None:
        width = f"it is {scores['range_width']:.4g} wide on average"
        lines.append(("90% range", f"held {percent(scores['coverage'])} of the time; {width}"))
    return lines


def run_with_faults(
    args: argparse.Namespace,
    start: Callable[[], Evaluation],
    samples: Callable[[], Iterable[Sample]],
    sensors: Sequence[SensorConfig],
    observe: Observer = lambda sample, prediction: None,
    extra: Callable[[], dict[str, Any]] = dict,
) -> int:
    """The model runs twice, with the faults and without."""
    fault_options.check_plain_report(args)
    scenario, healthy, faulty = fault_options.scenario_from(args), start(), start()
    steps = scenario.apply(
        steps_of(samples(), sensors, args.label_delay), [s.name for s in sensors]
    )
    receiver, catches = Receiver(sensors), Catches()
    names = replace(faulty.engine.config, sensors=tuple(sensors))
    for step in progress("with faults", "rows", steps):
        assert step.origin
        sample = step.origin._replace(snapshot=receiver.receive(step), label=step.label)
        observe(sample, prediction := faulty.predict(sample))
        catches.add(step, suspects_of(names, prediction.frame.assessment))
        faulty.teach(step, prediction)
    for _ in healthy.run(progress("without faults", "rows", samples()), args.label_delay):
        pass
    result = {
        **faulty.summary(),
        **catches.summary(),
        "without_faults": healthy.summary(),
        **extra(),
    }
    if not result["scored"]:
        raise InputError("no row has a label, so there is nothing to score. Check --label.")
    result |= describe_run(scenario, receiver)
    lines = error_lines(result)
    fault_options.write_plain_report(args, result, "What happens when sensors fail", lines)
    lines += fault_options.catch_lines(result)
    print(json.dumps(result) if args.json else fault_options.aligned(lines))
    return 0
