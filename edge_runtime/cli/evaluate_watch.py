"""`edge-runtime evaluate` for a watch model."""

import argparse
import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from edge_runtime.cli import fault_options
from edge_runtime.config.errors import InputError
from edge_runtime.config.load_model import parse_warm_up
from edge_runtime.config.records import Assessment, Sample
from edge_runtime.config.settings import (
    SENSITIVITIES,
    WATCH_WARM_UP,
    ModelConfig,
    SensorConfig,
)
from edge_runtime.config.spec import WATCH_STATES, ModelSpec
from edge_runtime.core.suspects import suspects_of
from edge_runtime.datafiles.cells import as_text
from edge_runtime.datafiles.output import csv_writer, time_cell
from edge_runtime.datafiles.progress import progress
from edge_runtime.harness.report.page import percent
from edge_runtime.harness.watching import WatchEvaluation
from edge_runtime.sensing.sensor_model.model import SensorModel
from edge_runtime.store.folder import ModelFolder
from edge_runtime.tasks.watch.task import state_of

MOST_NAMED = 5


def watch_config(
    args: argparse.Namespace, sensors: tuple[SensorConfig, ...], model: ModelConfig | None
) -> ModelConfig:
    for option in ("model", "preset", "base", "label_delay"):
        if getattr(args, option):
            raise InputError(f"--{option.replace('_', '-')} is about classifying. Drop it.")
    if model is None:
        inputs = tuple(name for sensor in sensors for name in sensor.inputs)
        spec = ModelSpec(sensors=inputs, classes=WATCH_STATES, task="watch")
        model = ModelConfig(name="rows", spec=spec, sensors=sensors, warm_up=WATCH_WARM_UP)
    if args.warm_up is not None:
        try:
            length = parse_warm_up(args.warm_up + " rows" * args.warm_up.isdecimal())
        except ValueError as error:
            raise InputError(f"--warm-up: {error}") from None
        model = replace(model, warm_up=length)
    if args.sensitivity is not None:
        if not SENSITIVITIES[0] <= args.sensitivity <= SENSITIVITIES[1]:
            raise InputError("--sensitivity must be from {:g} to {:g}.".format(*SENSITIVITIES))
        model = replace(model, sensitivity=args.sensitivity)
    return model


def start(
    args: argparse.Namespace, folder: ModelFolder | None, model: ModelConfig, is_timed: bool
) -> SensorModel:
    if not args.trained:
        fresh = SensorModel(model)
        if not is_timed and model.warm_up.seconds:
            if model.warm_up != WATCH_WARM_UP:
                raise InputError("the rows have no times. Give the warm-up as --warm-up ROWS.")
            fresh.warm_up.waive_duration()
        return fresh
    if folder is None:
        raise InputError("--trained scores the model of a gateway. Add its --config.")
    stored, _ = folder.sensor_models.load(model, with_present=False)
    if not stored.warm_up.is_over:
        raise InputError(f"{model.name}: its warm-up is only {stored.warm_up.progress:.0%} done.")
    return stored


def run(
    args: argparse.Namespace,
    model: ModelConfig,
    sensor_model: SensorModel,
    samples: Iterable[Sample],
    length: int | None,
    is_timed: bool = False,
    extra: Callable[[], dict[str, Any]] = dict,
) -> int:
    fault_options.check_plain_report(args)
    evaluation = WatchEvaluation(model, sensor_model, fault_options.scenario_from(args))
    with _row_writer(args, model, is_timed) as write:
        for sample, assessment in evaluation.run(progress("watching", "rows", samples, length)):
            write(sample, assessment)
    result = evaluation.summary() | extra()
    lines = alarm_lines(result)
    fault_options.write_plain_report(args, result, "What a watch model makes of faults", lines)
    lines += fault_options.catch_lines(result) if result["warm_up"] == 1 else []
    print(json.dumps(result) if args.json else fault_options.aligned(lines))
    return 0


def alarm_lines(result: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("rows", f"{result['rows']:,}, of which {result['warm_up_rows']:,} warmed it up")]
    if result["warm_up_rows"] == result["rows"]:
        return [*lines, ("warm-up", "it took all the rows, so none was judged. Shorten it.")]
    lines.append(("alarms", f"{result['alarms']:,}, for {result['alarm_rows']:,} rows"))
    if suspects := list(result.get("suspects", {}).items())[:MOST_NAMED]:
        lines.append(("named most", ", ".join(f"{name} ({rows:,})" for name, rows in suspects)))
    if result["events"]:
        delay = f", after {result['median_delay']:g} rows" if result["events_caught"] else ""
        lines.append(("faults caught", f"{result['events_caught']} of {result['events']}{delay}"))
        lines.append(("F1", f"{result['f1']:.3f}"))
    if result["false_alarm_rate"] is not None:
        stray = f"{result['stray_alarms']:,} alarms touched no fault"
        lines.append(
            ("false alarms", f"{percent(result['false_alarm_rate'])} of normal rows; {stray}")
        )
    return lines


@contextmanager
def _row_writer(
    args: argparse.Namespace, model: ModelConfig, is_timed: bool
) -> Iterator[Callable[[Sample, Assessment], object]]:
    path: Path | None = getattr(args, "predictions", None)
    if path is None:
        yield lambda sample, assessment: None
        return
    header = ["row", *["time"] * is_timed, "state", "score", "alarm", "suspects", "label"]
    header += [f"{name}.estimate" for name in model.spec.sensors]
    rows = count(1)

    def write(sample: Sample, assessment: Assessment) -> None:
        values = sample.snapshot.readings.tolist()
        for at, estimate in assessment.estimates.items():
            values[at] = estimate.value
        write_row(
            [
                str(next(rows)),
                *([time_cell(sample.snapshot.time)] if is_timed else []),
                state_of(assessment),
                f"{assessment.score:.4f}",
                str(int(assessment.is_alarm)),
                as_text(";".join(suspects_of(model, assessment))),
                as_text(str(sample.truth or "")),
                *("" if math.isnan(value) else f"{value:.7g}" for value in values),
            ]
        )

    sources = [*args.files, *filter(None, (args.labels, args.config))]
    with csv_writer(path, header, sources) as write_row:
        yield write
