"""`edge-runtime train`: learn data files, and the labels already stored, into the state."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from edge_runtime.cli import file_options
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config, pick_model
from edge_runtime.config.records import Sample, Target
from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.samples import DataFiles
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.learning.warming import warm_up
from edge_runtime.store.fit import measure_fit
from edge_runtime.store.folder import StateFolder
from edge_runtime.tasks.watch.faults import NORMAL_WORDS, is_fault

POOR_FIT = 0.8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", type=Path)
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path, help="CSV or recordings")
    parser.add_argument("--model", metavar="NAME", help="which model, if the config has several")
    parser.add_argument("--dry-run", action="store_true", help="read the files, and store nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    file_options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config, secrets=False)
    model = pick_model(config, args.model)
    if model.spec.task == "watch":
        return _warm_up(args, config, model)
    samples: Iterable[Sample] = ()
    spacing = 0.0
    result: dict[str, Any] = {"model": model.name}
    if args.files:
        history = file_options.open_from(args, args.files, model, as_live=True)
        file_options.print_columns(history.report())
        file_options.require_labels(history, args)
        result |= _rehearse(history, model)
        samples, spacing = history.samples(), history.step or 0.0
    elif args.labels or args.label or args.dry_run:
        raise InputError(
            "--label, --labels and --dry-run need a FILE of readings. For frames that the "
            "gateway has stored, write them to a file with `edge-runtime dump` first."
        )
    if not args.dry_run:
        from edge_runtime.learning.training import train  # loads torch

        with progress("learning", "labels") as bar:
            result |= train(config, model, samples, bar.update, spacing)
        result |= measure_fit(StateFolder(config.state_dir).model_for(model), model)
        ask_gateway(StateFolder(config.state_dir))  # one that is running takes up the new version
    print(json.dumps(result) if args.json else _text(result))
    return 0


def _warm_up(args: argparse.Namespace, config: Config, model: ModelConfig) -> int:
    if not args.files:
        raise InputError(
            f"{model.name} watches, and learns as it runs. Name a FILE of normal running."
        )
    history = file_options.open_from(args, args.files, model, as_live=True)
    file_options.print_columns(history.report())
    samples = progress("checking", "frames", history.samples(), history.length)
    is_usable = Counter(
        not (is_fault(each.truth) or np.isnan(each.snapshot.readings).all()) for each in samples
    )
    file_options.print_rejections(history.report())
    if not is_usable[True]:
        raise InputError(
            f"{history.name}: no frame has a reading and is normal. A label is a fault unless "
            f"it is one of {', '.join(NORMAL_WORDS)}. --label-map WORD=normal translates another."
        )
    result = {"model": model.name, "frames": is_usable.total(), "columns": history.report()}
    if not args.dry_run:
        state = StateFolder(config.state_dir)
        samples = progress("learning", "frames", history.samples(), is_usable.total())
        result |= warm_up(state, model, samples, history.is_timed)
        ask_gateway(state)
    print(json.dumps(result) if args.json else _text(result))
    return 0


def _rehearse(history: DataFiles, model: ModelConfig) -> dict[str, Any]:
    """Makes every frame once, so that a fault in the last row is found before any is stored."""
    samples = progress("checking", "frames", history.samples(), history.length)
    frames, has_readings = 0, False
    labels: Counter[Target] = Counter()
    for snapshot, _, label, *_ in samples:
        frames += 1
        if label is not None:
            labels[label] += 1
            has_readings = has_readings or not np.isnan(snapshot.readings).all()
    report = history.report()
    file_options.print_rejections(report)
    if not labels:
        raise InputError(file_options.no_labelled_frames(history))
    if not has_readings:
        raise InputError(
            f"{history.name}: no labelled frame has a reading. Check each sensor's "
            "`column` or `topic`, `range` and `max_age`."
        )
    by_class = {name: labels[name] for name in model.spec.classes} or labels.total()
    return {"frames": frames, "labelled_frames": by_class, "columns": report}


def _text(result: dict[str, Any]) -> str:
    lines = []
    for key, value in result.items():
        if key == "fit_error" and value is not None:
            value = f"{value:.4g} on average, on the frames that it was taught. New data is harder."
        if key == "labelled_frames" and isinstance(value, dict):
            value = ", ".join(f"{name} {count:,}" for name, count in value.items())
        if key == "warm_up":
            value = "complete" if value == 1 else f"{value:.0%} done; the gateway does the rest"
        if key not in ("columns", "fit", "reason") and value is not None:
            lines.append(f"{key.replace('_', ' '):<17} {value}")
    return "\n".join(lines + _fit_lines(result.get("fit", {}), result.get("reason")))


def _fit_lines(fit: dict[str, float | None], reason: str | None) -> list[str]:
    if not fit:
        return [f"It gives no answers yet, because {reason}."] if reason else []
    lines = ["Of the frames that it was taught, it answers rightly:"]
    width = max(map(len, fit))
    for name, share in fit.items():
        lines.append(f"  {name:<{width}}  {'no label yet' if share is None else f'{share:.1%}'}")
    if any(share is not None and share < POOR_FIT for share in fit.values()):
        lines.append(
            f"Under {POOR_FIT:.0%}, either some labels are wrong (check their times and zone), or "
            "the sensors cannot tell those classes apart."
        )
    return [*lines, "New data will be harder: `evaluate --trained` scores it on another file."]
