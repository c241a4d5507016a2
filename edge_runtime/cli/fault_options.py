"""The fault and report options that `evaluate` and `simulate` share."""

import argparse
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.harness.evaluation import Evaluation
from edge_runtime.harness.faults import Loss, Scenario, read_scenario
from edge_runtime.harness.faults.reader import KINDS, MAX_FAULTS, parse_fault
from edge_runtime.harness.faults.steps import Length
from edge_runtime.harness.report.page import (
    fill_template,
    percent,
    points,
    render,
    verdict_in_words,
)
from edge_runtime.harness.report.strikes import ObservedScenario
from edge_runtime.harness.report.study import Observer, Study
from edge_runtime.sensing.wording import printable

MOST_COSTS_PRINTED = 5


def add_fault_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("faults and their report").add_argument
    add("--scenario", metavar="FILE", type=Path, help="a TOML file of faults")
    add(
        "--fault",
        metavar='"KIND KEY=VALUE ..."',
        action="append",
        default=[],
        help=f'such as "outage sensors=co2 length=10m"; repeatable. Kinds: {", ".join(KINDS)}',
    )
    add("--loss", metavar="SHARE", type=_share, help="lose this share of readings, such as 0.3")
    add("--report", metavar="FILE", type=Path, help="write the report, as .html or .json")
    add("--min-accuracy", metavar="SHARE", type=_share, help="exit with status 1 below this")


def wants_faults(args: argparse.Namespace) -> bool:
    options = (args.scenario, args.fault or None, args.loss, args.report, args.min_accuracy)
    return any(option is not None for option in options)


def scenario_from(args: argparse.Namespace) -> Scenario:
    """The scenario file's faults, then those of the flags."""
    if len(args.fault) > MAX_FAULTS:
        raise InputError(f"--fault: more than {MAX_FAULTS}. One fault can name many sensors.")
    base = read_scenario(args.scenario, args.seed) if args.scenario else Scenario(seed=args.seed)
    loss = [Loss(rate=args.loss)] if args.loss else []
    faults = [*base.faults, *map(parse_fault, args.fault), *loss]
    return ObservedScenario(faults, base.seed, args.label_delay)


def verdict(
    args: argparse.Namespace, accuracy: float | None, never_struck: Sequence[str] = ()
) -> dict[str, Any]:
    passed = args.min_accuracy is None or (
        accuracy is not None and accuracy >= args.min_accuracy and not never_struck
    )
    return {"min_accuracy": args.min_accuracy, "passed": passed}


def run_with_faults(
    args: argparse.Namespace,
    spec: ModelSpec,
    samples: Callable[[], Iterable[Sample]],
    label_delay: Length,
    *,
    sensors: Sequence[SensorConfig] = (),
    on_prediction: Observer | None = None,
    trained: Callable[[], Evaluation] | None = None,
    title: str = "",
    extra: Callable[[], Mapping[str, Any]] = dict,
) -> int:
    """Study the faults, print and write the report, and give the exit status.

    `extra` is called after the run, for more keys of the JSON.
    """
    scenario = scenario_from(args)
    if args.report:
        _check_target(args.report, args.files)
    sensors = sensors or [SensorConfig(name=name) for name in spec.sensors]
    report = Study(spec, sensors, samples, label_delay, trained).report(scenario, on_prediction)
    outcome = verdict(args, report["accuracy"], report["scenario"]["never_struck"])
    report = {**extra(), **report, **outcome}
    if args.report:
        title = title or ", ".join(file.name for file in args.files)
        is_json = args.report.suffix.lower() == ".json"
        text = json.dumps(report) if is_json else render(report, title)
        args.report.write_text(text, encoding="utf-8", errors="replace")
    print(json.dumps(report) if args.json else _in_words(report, args.report))
    return 0 if report["passed"] else 1


def check_plain_report(args: argparse.Namespace) -> None:
    """Before the run, for the tasks that have no accuracy."""
    if args.min_accuracy is not None:
        raise InputError("--min-accuracy is about classifying. Drop it.")
    if args.report:
        _check_target(args.report, args.files)


def write_plain_report(
    args: argparse.Namespace, report: dict[str, Any], heading: str, lines: list[tuple[str, str]]
) -> None:
    """For the tasks that have no charts."""
    if not args.report:
        return
    title = ", ".join(file.name for file in args.files) or "simulated sensors"
    values = {"report": report, "title": title, "heading": heading, "lines": lines}
    is_json = args.report.suffix.lower() == ".json"
    text = json.dumps(report) if is_json else fill_template("plain.html", **values)
    args.report.write_text(text, encoding="utf-8", errors="replace")


def verdict_lines(report: dict[str, Any]) -> list[tuple[str, str]]:
    if report["min_accuracy"] is None:
        return []
    outcome = "passed" if report["passed"] else "FAILED"
    return [(outcome, verdict_in_words(report))]


def baseline_lines(report: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (f"{name.replace('_', ' ')} baseline", percent(scores["accuracy"]))
        for name, scores in report["baselines"].items()
    ]


def catch_lines(report: dict[str, Any]) -> list[tuple[str, str]]:
    """What became of the scenario."""
    scenario = report["scenario"]
    lines = [
        ("NEVER STRUCK", f"{fault}, so it was not tested") for fault in scenario["never_struck"]
    ]
    if scenario["label_delay"]:
        lines.append(("label delay", f"{scenario['label_delay']:,} rows"))
    for fault in report["wrong_readings"][:MOST_COSTS_PRINTED]:
        text = f"{fault['sensor']}, {fault['kind']}: {fault['caught']} of {fault['spells']} spells"
        if fault["caught"]:
            text += f", after {fault['median_delay']:g} rows"
        if "accuracy" in report:
            text += f"; {fault['more_errors']:+,} errors in its {fault['rows']:,} rows"
        lines.append(("caught", text))
    return lines


def aligned(lines: Iterable[tuple[str, str]]) -> str:
    return "\n".join(printable(f"{name:<21} {text}") for name, text in lines)


def _in_words(report: dict[str, Any], file: Path | None) -> str:
    lines = [("fault", fault) for fault in report["scenario"]["faults"]]
    errors = f"{report['errors']:,} errors in {report['scored']:,} rows"
    lines += [
        ("readings available", percent(report["available"])),
        ("accuracy", f"{percent(report['accuracy'])} ({errors})"),
        ("without faults", percent(report["without_faults"]["accuracy"])),
        *baseline_lines(report),
    ]
    lines += [
        ("cost of a sudden loss", f"{sensor['sensor']}: {points(sensor['cost'])} points")
        for sensor in report["what_if"]["sensors"][:MOST_COSTS_PRINTED]
    ]
    return aligned(
        lines + catch_lines(report) + [("report", str(file))] * bool(file) + verdict_lines(report)
    )


def _check_target(path: Path, sources: Sequence[Path]) -> None:
    """Before the long run. The ending also keeps a slip from overwriting the user's data."""
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise InputError(f"--report {path}: give a name that ends in .html or .json.")
    if path.exists() and any(map(path.samefile, sources)):
        raise InputError(f"--report {path}: that is a file being read. Give another name.")
    if not path.parent.is_dir():
        raise InputError(f"--report {path}: there is no folder {path.parent}.")


def _share(text: str) -> float:
    try:
        if 0 <= (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1, as in 0.3 for 30%")
