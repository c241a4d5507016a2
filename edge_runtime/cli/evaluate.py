"""`edge-runtime evaluate`: predict each row of a file, then learn its label, and score that.

With --trained, the model that is being served answers instead, and learns nothing.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from edge_runtime.cli import evaluate_numbers, evaluate_watch, file_options
from edge_runtime.cli.fault_options import add_fault_options, run_with_faults, wants_faults
from edge_runtime.cli.place_files import OpenedPlaces
from edge_runtime.cli.state_options import add_place_argument
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config, pick_model, pick_place
from edge_runtime.config.records import Prediction, Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import MODELS, PRESETS, TASKS, ModelSpec
from edge_runtime.config.table import given
from edge_runtime.datafiles.cells import as_text
from edge_runtime.datafiles.names import required
from edge_runtime.datafiles.output import csv_writer, time_cell
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.samples import DataFiles
from edge_runtime.harness.evaluation import Evaluation, LearningEvaluation, TrainedEvaluation
from edge_runtime.sensing.wording import printable
from edge_runtime.store.folder import ModelFolder, StateFolder
from edge_runtime.store.loading import require_served
from edge_runtime.tasks import task_for
from edge_runtime.tasks.task import Task

OnPrediction = Callable[[Sample, Prediction], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="CSV files or recordings, in order")
    add("--config", type=Path, help="take the sensors, classes and recipe from this config")
    add("--name", help="which of the config's models, if it has several")
    add_place_argument(parser, "which one the files are about")
    add("--trained", action="store_true", help="score the model that the config's gateway serves")
    add("--task", choices=TASKS, help="default: classify, or the config's")
    add("--warm-up", metavar="ROWS", help="of a watch model, in rows or as a duration")
    add(
        "--sensitivity",
        type=float,
        help="of a watch model: above 1 for more alarms, below for fewer",
    )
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
    if (args.name or args.place) and not args.config:
        raise InputError("--name and --place pick a model of a config. Add --config.")
    config = load_config(args.config, secrets=False) if args.config else None
    model = pick_model(config, args.name) if config else None
    if model and args.task not in (None, model.spec.task):
        raise InputError(
            f'--task: {model.name} has task = "{model.spec.task}". Drop one of the two.'
        )
    watches = (model.spec.task if model else args.task) == "watch"
    if not watches and (args.warm_up, args.sensitivity) != (None, None):
        raise InputError("--warm-up and --sensitivity are for --task watch.")
    folder, files = None, None
    if config and model:
        whole, model = model, pick_place(model, args.place)
        args.place = model.place or None
        folder = StateFolder(config.state_dir).model_for(whole).at(model.place)
        files = OpenedPlaces(args, folder, whole)
    trained = _trained(args, folder, model) if args.trained and not watches else None
    args.seed = (model.spec.seed if model else 0) if args.seed is None else args.seed
    history = files.open(model) if files and model else file_options.open_from(args, args.files)
    file_options.print_columns(files.report(history) if files else history.report())
    if watches:
        model = evaluate_watch.watch_config(args, history.sensors, model)
        start = evaluate_watch.start(args, folder, model, history.is_timed)
        return evaluate_watch.run(
            args,
            model,
            start,
            history.samples(),
            history.length,
            history.is_timed,
            partial(_columns, history),
        )
    needs_labels = not (trained and args.predictions)
    if needs_labels:
        file_options.require_labels(history, args)
    spec = _spec(args, history, model)

    def details() -> dict[str, Any]:
        recipe = {"model": spec.model, "preset": spec.preset, "classes": spec.classes}
        return recipe | _columns(history)

    with _prediction_writer(args, history, task_for(spec)) as write:
        if wants_faults(args) and not spec.classes:
            start_run = trained or partial(LearningEvaluation, spec)
            return evaluate_numbers.run_with_faults(
                args, start_run, history.samples, history.sensors, write, details
            )
        if wants_faults(args):
            return run_with_faults(
                args,
                spec,
                history.samples,
                args.label_delay,
                sensors=history.sensors,
                on_prediction=write,
                trained=trained,
                extra=details,
            )
        evaluation = trained() if trained else LearningEvaluation(spec)
        samples = progress("scoring", "rows", history.samples(), history.length)
        for sample, prediction in evaluation.run(samples, args.label_delay):
            write(sample, prediction)
        result = {**evaluation.summary(), **details()}
        if needs_labels and not result["scored"]:
            raise InputError(file_options.no_labelled_frames(history))
    print(json.dumps(result) if args.json else _text(result))
    return 0


def _columns(history: DataFiles) -> dict[str, Any]:
    report = history.report()
    file_options.print_rejections(report)
    return {"columns": report}


def _trained(
    args: argparse.Namespace, folder: ModelFolder | None, model: ModelConfig | None
) -> Callable[[], Evaluation]:
    if folder is None or model is None:
        raise InputError("--trained scores the model of a gateway. Add its --config.")
    for option in ("model", "preset", "base", "label_delay"):
        if getattr(args, option):
            name = f"--{option.replace('_', '-')}"
            raise InputError(f"{name} is about learning, and --trained learns nothing. Drop one.")
    served = require_served(folder, model)
    return lambda: TrainedEvaluation(
        model, served, folder.sensor_models.load(model, with_present=False)[0]
    )


def _spec(args: argparse.Namespace, history: DataFiles, model: ModelConfig | None) -> ModelSpec:
    task = model.spec.task if model else args.task or "classify"
    if task == "estimate" and (args.model or args.preset):
        raise InputError("--model and --preset are for classifying. Drop them.")
    if len(history.classes) < 2 and task == "classify":
        raise InputError(
            f"{history.name}: the labels are {', '.join(history.classes) or 'all empty'}, and "
            "it takes two classes to tell apart. Name another column with --label."
        )
    inputs = {sensor.name: sensor.inputs for sensor in history.sensors}
    names = tuple(name for sensor in history.sensors for name in sensor.inputs)
    spec = model.spec if model else ModelSpec(sensors=names, classes=history.classes, task=task)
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
    header = ["row", *["time"] * history.is_timed, "prediction", "label"]
    header += ["confidence"] if history.classes else ["low", "high"]
    rows = count(1)

    def write(sample: Sample, prediction: Prediction) -> None:
        answer, output = prediction.answer, prediction.output
        start = [str(next(rows)), *([time_cell(sample.snapshot.time)] if history.is_timed else [])]
        truth = "" if sample.truth is None else as_text(str(sample.truth))
        if answer is None or output is None:
            write_row([*start, "", truth, *[""] * (len(header) - len(start) - 2)])
        elif not history.classes:
            write_row([*start, str(answer), truth, *(f"{end:.7g}" for end in output[1:])])
        else:
            write_row(
                [*start, as_text(str(answer)), truth, f"{task.confidence(output, answer):.4f}"]
            )

    with csv_writer(args.predictions, header, sources) as write_row:
        yield write


def _text(summary: dict[str, Any]) -> str:
    rows = f"{summary['rows']:,}, {summary['scored']:,} with a label"
    lines = [("rows", f"{rows}, {summary['unfamiliar']:,} unfamiliar")]
    if summary["scored"]:
        lines += (_score_lines if summary["classes"] else evaluate_numbers.error_lines)(summary)
    if "state_changes" in summary:
        lines.append(("changes of state", f"{summary['state_changes']:,}"))
    return "\n".join(f"{title:<29} {value}" for title, value in lines)


def _score_lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    baselines = summary["baselines"]
    beside = [("  always the commonest class", baselines["majority"]["accuracy"])]
    if "state_changes" not in summary:  # a trained model is given no labels
        beside.insert(0, ("  from the sensors alone", summary["sensors_alone"]))
        beside.append(("  always the last label", baselines["last_label"]["accuracy"]))
    shares = [
        ("accuracy", summary["accuracy"]),
        *beside,
        ("balanced accuracy", summary["balanced_accuracy"]),
        *((f"  {printable(name)}", recall) for name, recall in summary["recall"].items()),
    ]
    return [
        ("errors", f"{summary['errors']:,}, {summary['unanswered']:,} for want of an answer"),
        *((title, f"{share:.1%}") for title, share in shares if share is not None),
        ("log loss", f"{summary['log_loss']:.3f}"),
    ]
