"""`edge-runtime train`: learn data files, and the labels already stored, into the state."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edge_runtime.cli import file_options
from edge_runtime.cli.place_files import OpenedPlaces
from edge_runtime.cli.state_options import add_place_argument, require_own_versions
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config, pick_model
from edge_runtime.config.records import Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.samples import DataFiles
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.learning.file_frames import PlaceSamples, open_for_training, store_only
from edge_runtime.learning.warming import warm_up
from edge_runtime.store.fit import measure_fit
from edge_runtime.store.folder import StateFolder
from edge_runtime.tasks.watch.faults import NORMAL_WORDS, is_fault

POOR_FIT = 0.8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", type=Path)
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path, help="CSV or recordings")
    parser.add_argument("--model", metavar="NAME", help="which model, if the config has several")
    add_place_argument(parser, "which one the files are about, if they have no `place` column")
    parser.add_argument("--dry-run", action="store_true", help="read the files, and store nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    file_options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config, secrets=False)
    state, model = StateFolder(config.state_dir), pick_model(config, args.model)
    if model.spec.task == "watch" and not args.files:
        raise InputError(
            f"{model.name} watches, and learns as it runs. Name a FILE of normal running."
        )
    if not args.files and (args.labels or args.label or args.dry_run or args.place):
        raise InputError(
            "--label, --labels, --place and --dry-run need a FILE of readings. For frames that the "
            "gateway has stored, write them to a file with `edge-runtime dump` first."
        )
    if not args.files:
        require_own_versions(model, "train")
    files = OpenedPlaces(args, state.model_for(model), model) if args.files else None
    result: dict[str, Any] = {"model": model.name}
    if files and model.spec.task == "watch":
        result |= _warm_up(args, state, model, files)
    else:
        result |= _rehearse(args, model, files) if files else {}
        result |= {} if args.dry_run else _learn(state, model, files)
    if not args.dry_run:
        ask_gateway(state)  # one that is running takes up the new version
    print(json.dumps(result) if args.json else _text(result))
    return 0


def _learn(state: StateFolder, model: ModelConfig, files: OpenedPlaces | None) -> dict[str, Any]:
    opened = ((place, files.open(place)) for place in files.configs) if files else ()
    places = (PlaceSamples(place, each.samples(), each.step or 0.0) for place, each in opened)
    if model.is_follower:
        return store_only(state, model, places) | {"next": "the gateway sends them to the learner"}
    from edge_runtime.learning.training import train  # loads torch

    with progress("learning", "labels") as bar:
        result = train(state, model, places, bar.update)
    return result | measure_fit(state.model_for(model), model)


def _warm_up(
    args: argparse.Namespace, state: StateFolder, model: ModelConfig, files: OpenedPlaces
) -> dict[str, Any]:
    frames, result = {}, {}
    for place, history in _checked(files):
        with files.explaining(place):
            samples = progress("checking", "frames", history.samples(), history.length)
            is_usable = Counter(
                not (is_fault(each.truth) or np.isnan(each.snapshot.readings).all())
                for each in samples
            )
            if not is_usable[True]:
                raise InputError(
                    f"{history.name}: no frame has a reading and is normal. A label is a fault "
                    f"unless it is one of {', '.join(NORMAL_WORDS)}. --label-map WORD=normal "
                    "translates another."
                )
        frames[place.place] = is_usable.total()
        result = {"frames": sum(frames.values()), "columns": files.report(history)}
    result |= {"places": frames} if model.listed_places else {}
    if args.dry_run:
        return result
    folder, outcomes = open_for_training(state, model), []
    for place in files.configs:
        history = files.open(place)
        samples = progress("learning", "frames", history.samples(), frames[place.place])
        outcomes.append(warm_up(folder.at(place.place), place, samples, history.is_timed))
    faulty = sum(each["faulty_frames"] for each in outcomes)
    return result | min(outcomes, key=lambda each: each["warm_up"]) | {"faulty_frames": faulty}


def _rehearse(args: argparse.Namespace, model: ModelConfig, files: OpenedPlaces) -> dict[str, Any]:
    """Makes every frame once, so that a fault in the last row is found before any is stored."""
    frames, has_readings = 0, False
    labels: Counter[Target] = Counter()
    by_place: Counter[str] = Counter()
    for place, history in _checked(files):
        with files.explaining(place):
            file_options.require_labels(history, args)
            samples = progress("checking", "frames", history.samples(), history.length)
            for snapshot, _, label, *_ in samples:
                frames += 1
                if label is not None:
                    labels[label] += 1
                    by_place[place.place] += 1
                    has_readings = has_readings or not np.isnan(snapshot.readings).all()
    with files.explaining(place):
        if not labels:
            raise InputError(file_options.no_labelled_frames(history))
        if not has_readings:
            raise InputError(
                f"{history.name}: no labelled frame has a reading. Check each sensor's "
                "`column` or `topic`, `range` and `max_age`."
            )
    by_class = {name: labels[name] for name in model.spec.classes} or labels.total()
    places = {} if model.listed_places is None else {"places": by_place}
    return {
        "frames": frames,
        "labelled_frames": by_class,
        **places,
        "columns": files.report(history),
    }


def _checked(files: OpenedPlaces) -> Iterator[tuple[ModelConfig, DataFiles]]:
    """Each place's files. What was made of them is printed before and after they are read."""
    shown = None
    for place in files.configs:
        report = files.report(history := files.open(place))
        if (report["used"], report["label"]) != shown:
            shown = report["used"], report["label"]
            file_options.print_columns(report)
        yield place, history
        file_options.print_rejections(files.report(history))


def _text(result: dict[str, Any]) -> str:
    lines = []
    for key, value in result.items():
        if key == "fit_error" and value is not None:
            value = f"{value:.4g} on average, on the frames that it was taught. New data is harder."
        if key in ("labelled_frames", "places") and isinstance(value, dict):
            value = ", ".join(f"{name or '(none)'} {count:,}" for name, count in value.items())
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
