"""`edge-runtime evaluate`: predict each row of a file, then learn its label, and score that."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from edge_runtime.cli import file_options
from edge_runtime.cli.fault_options import add_fault_options, run_with_faults, wants_faults
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config, pick_model
from edge_runtime.config.records import Prediction, Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import MODELS, PRESETS, ModelSpec
from edge_runtime.config.table import given
from edge_runtime.datafiles.cells import as_text
from edge_runtime.datafiles.output import csv_writer, time_cell
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.samples import DataFiles
from edge_runtime.datafiles.selection import required
from edge_runtime.harness.evaluation import Evaluation
from edge_runtime.sensing.wording import printable
from edge_runtime.tasks import task_for
from edge_runtime.tasks.task import Task

OnPrediction = Callable[[Sample, Prediction], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="CSV files or recordings, in order")
    add("--config", type=Path, help="take the sensors, classes and recipe from this config")
    add("--name", help="which of the config's models, if it has several")
    add("--model", choices=MODELS, help="default: hapnet")
    add("--preset", choices=PRESETS, help="default: edge")
    add("--base", metavar="A,B", action="append", help="sensors that training never hides")
    add("--label-delay", metavar="ROWS", type=int, default=0, help="how late each label arrives")
    add("--seed", type=int, help="default: 0")
    add("--predictions", metavar="OUT.csv", type=Path, help="write each row's prediction")
    add("--json", action="store_true", help="print one JSON object")
    file_options.add_file_options(parser)
    add_fault_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.label_delay < 0:
        raise InputError("--label-delay must be 0 or more rows.")
    if not 0 <= (args.seed or 0) <= 2**31:
        raise InputError(f"--seed must be from 0 to {2**31}.")
    if args.name and not args.config:
        raise InputError("--name picks a model of a config. Add --config.")
    model = pick_model(load_config(args.config, secrets=False), args.name) if args.config else None
    args.seed = (model.spec.seed if model else 0) if args.seed is None else args.seed
    history = file_options.open_from(args, args.files, model, as_live=model is not None)
    file_options.print_columns(history.report())
    file_options.require_labels(history, args)
    spec = _spec(args, history, model)

    def details() -> dict[str, Any]:
        report = history.report()
        file_options.print_rejections(report)
        recipe = {"model": spec.model, "preset": spec.preset, "classes": spec.classes}
        return {**recipe, "columns": report}

    with _prediction_writer(args, history, task_for(spec)) as write:
        if wants_faults(args):
            return run_with_faults(
                args,
                spec,
                history.samples,
                args.label_delay,
                sensors=history.sensors,
                on_prediction=write,
                extra=details,
            )
        evaluation = Evaluation(spec)
        samples = progress("scoring", "rows", history.samples(), history.length)
        for sample, prediction in evaluation.run(samples, args.label_delay):
            write(sample, prediction)
        result = {**evaluation.scores.summary(), **details()}
        if not result["scored"]:
            raise InputError(file_options.no_labelled_frames(history))
    print(json.dumps(result) if args.json else _text(result))
    return 0


def _spec(args: argparse.Namespace, history: DataFiles, model: ModelConfig | None) -> ModelSpec:
    if len(history.classes) < 2:
        raise InputError(
            f"{history.name}: the labels are {', '.join(history.classes) or 'all empty'}, and "
            "it takes two classes to tell apart. Name another column with --label."
        )
    inputs = {sensor.name: sensor.inputs for sensor in history.sensors}
    names = tuple(name for sensor in history.sensors for name in sensor.inputs)
    spec = model.spec if model else ModelSpec(sensors=names, classes=history.classes)
    chosen = {required(name, inputs, "--base") for name in file_options.listed(args.base)}
    base = tuple(name for sensor in inputs if sensor in chosen for name in inputs[sensor])
    spec = replace(spec, **given(model=args.model, preset=args.preset, base=base or None))
    if not spec.adapter.takes_lists and any(sensor.max_length for sensor in history.sensors):
        raise InputError("--model: a sensor that is a list needs hapnet-pu.")
    return replace(spec, seed=args.seed)


@contextmanager
def _prediction_writer(
    args: argparse.Namespace, history: DataFiles, task: Task
) -> Iterator[OnPrediction]:
    if args.predictions is None:
        yield lambda sample, prediction: None
        return
    sources = [*args.files, *filter(None, (args.labels, args.config))]
    header = ["row", *["time"] * history.is_timed, "prediction", "label", "confidence"]
    rows = count(1)

    def write(sample: Sample, prediction: Prediction) -> None:
        answer, output = prediction.answer, prediction.output
        start = [str(next(rows)), *([time_cell(sample.snapshot.time)] if history.is_timed else [])]
        truth = as_text(str(sample.truth or ""))
        if answer is None or output is None:
            write_row([*start, "", truth, ""])
        else:
            write_row(
                [*start, as_text(str(answer)), truth, f"{task.confidence(output, answer):.4f}"]
            )

    with csv_writer(args.predictions, header, sources) as write_row:
        yield write


def _text(summary: dict[str, Any]) -> str:
    baselines = summary["baselines"]
    lines = [
        ("rows", f"{summary['rows']:,}, {summary['scored']:,} with a label"),
        ("errors", f"{summary['errors']:,}, {summary['unanswered']:,} for want of an answer"),
        ("accuracy", f"{summary['accuracy']:.1%}"),
        ("  always the commonest class", f"{baselines['majority']['accuracy']:.1%}"),
        ("  always the last label", f"{baselines['last_label']['accuracy']:.1%}"),
        ("balanced accuracy", f"{summary['balanced_accuracy']:.1%}"),
        *(
            (f"  {printable(name)}", f"{recall:.1%}")
            for name, recall in summary["recall"].items()
            if recall is not None
        ),
        ("log loss", f"{summary['log_loss']:.3f}"),
    ]
    return "\n".join(f"{title:<29} {value}" for title, value in lines)
