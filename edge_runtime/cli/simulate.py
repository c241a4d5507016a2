"""`simulate`: publish simulated or recorded sensors, with faults, and score a running gateway."""

import argparse
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from edge_runtime.cli import evaluate_numbers, evaluate_watch, fault_options
from edge_runtime.cli.broker_options import add_broker_options, broker_from
from edge_runtime.cli.file_options import add_file_options, open_from, print_columns
from edge_runtime.cli.state_options import add_place_argument
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config, pick_model, pick_place
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import BrokerConfig, ModelConfig, SensorConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.datafiles.recording import is_recording
from edge_runtime.gateway.client import connected
from edge_runtime.harness.evaluation import LearningEvaluation
from edge_runtime.harness.faults import Message, Step
from edge_runtime.harness.faults.virtual import steps_of
from edge_runtime.harness.live.encoder import PayloadEncoder
from edge_runtime.harness.live.player import Player
from edge_runtime.harness.live.raw import encode_raw, raw_steps, raw_topics
from edge_runtime.harness.live.tally import AlarmTally, NumberTally, Tally
from edge_runtime.harness.report.page import percent
from edge_runtime.harness.report.strikes import describe_scenario
from edge_runtime.harness.simulated import ROOM_CLASSES, ROOM_SENSORS, simulated_samples
from edge_runtime.sensing.sensor_model.model import SensorModel

REPORT_ROWS = 5000  # of simulated sensors, which have no end of their own


class Rows(NamedTuple):
    title: str
    sensors: Sequence[SensorConfig]
    classes: tuple[str, ...]
    samples: Callable[[], Iterable[Sample]]
    length: int | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="default: simulated sensors")
    add("--config", type=Path, help="use its broker, topics and payloads, and score its gateway")
    add("--model", metavar="NAME", help="which of the config's models")
    add_place_argument(parser, "the one whose sensors to simulate")
    add("--speed", type=_speed, default=1.0, help="times the stream's own pace, or max")
    add("--rows", type=_count, metavar="N", help="stop after this many rows")
    add("--seconds", type=positive, default=math.inf, metavar="N", help="or after this long")
    add("--label-delay", type=_count, default=0, metavar="ROWS", help="send labels this late")
    add("--say-missing", action="store_true", help="send null for a lost reading, not silence")
    add("--raw", action="store_true", help="replay a recording byte for byte, even with --config")
    add("--seed", type=int, default=0, help="of the faults and the simulated sensors")
    add("--json", action="store_true", help="print the result as JSON")
    fault_options.add_fault_options(parser)
    add_broker_options(parser)
    add_file_options(parser)
    parser.epilog = "With --report, the run is in virtual time and nothing is published."


def run(args: argparse.Namespace) -> int:
    if args.files and args.files[0].suffix == ".toml" and not args.config:
        args.config = args.files.pop(0)  # as in `run CONFIG`
    config = load_config(args.config, secrets=not args.report) if args.config else None
    recordings = [path for path in args.files if path.is_file() and is_recording(path)]
    is_raw = args.raw or bool(recordings and not config and not args.report)
    if is_raw and (args.report or not recordings or recordings != args.files):
        raise InputError("a raw replay takes only recordings, and makes no --report. Use --config.")
    model = pick_model(config, args.model) if config and not is_raw else None
    if model:
        place = pick_place(model, args.place)
        model = replace(place, name=place.title, place="")  # with the same topics
    elif args.place:
        raise InputError("--place needs --config, and does not go with a raw replay.")
    if args.report:
        return _report(args, _rows(args, model), model)
    if args.min_accuracy is not None and (not model or model.spec.task != "classify"):
        raise InputError("--min-accuracy needs a classifier to score: add --config or --report.")
    result = _publish(args, broker_from(args, config.broker if config else None), model, is_raw)
    print(json.dumps(result) if args.json else _in_words(result))
    return 0 if result["passed"] else 1


def _rows(args: argparse.Namespace, model: ModelConfig | None) -> Rows:
    if args.files:
        # Rows that are published become messages, which the gateway holds and paces itself.
        files = open_from(args, args.files, model, as_live=bool(model and args.report))
        print_columns(files.report())
        title = ", ".join(path.name for path in args.files)
        count = min((n for n in (args.rows, files.length) if n is not None), default=None)
        named = [replace(sensor, topic=_topic(sensor.name)) for sensor in files.sensors]
        sensors = model.sensors if model else named
        return Rows(title, sensors, files.classes, lambda: islice(files.samples(), count), count)
    if model and model.spec.task == "estimate":
        raise InputError(
            "simulated sensors have no reference values. Name a FILE, and its --label."
        )
    sensors, classes = (
        (model.sensors, model.spec.classes) if model else (ROOM_SENSORS, ROOM_CLASSES)
    )
    count = REPORT_ROWS if args.report and args.rows is None else args.rows
    seconds = (model and model.every) or 1.0

    def samples() -> Iterator[Sample]:
        made = islice(simulated_samples(sensors, classes, args.seed, seconds), count)
        return (each._replace(truth=None) for each in made) if _watches(model) else made

    return Rows("simulated sensors", sensors, classes, samples, count)


def _watches(model: ModelConfig | None) -> bool:
    return model is not None and model.spec.task == "watch"


def _report(args: argparse.Namespace, rows: Rows, model: ModelConfig | None) -> int:
    if model and _watches(model):
        return evaluate_watch.run(args, model, SensorModel(model), rows.samples(), rows.length)
    if model and model.spec.task == "estimate":
        start = partial(LearningEvaluation, model.spec)
        return evaluate_numbers.run_with_faults(args, start, rows.samples, rows.sensors)
    inputs = tuple(name for sensor in rows.sensors for name in sensor.inputs)
    spec = model.spec if model else ModelSpec(sensors=inputs, classes=rows.classes, seed=args.seed)
    return fault_options.run_with_faults(
        args, spec, rows.samples, args.label_delay, sensors=rows.sensors, title=rows.title
    )


def _publish(
    args: argparse.Namespace, broker: BrokerConfig, model: ModelConfig | None, is_raw: bool
) -> dict[str, Any]:
    scenario = fault_options.scenario_from(args)
    if is_raw:
        steps = scenario.apply(islice(raw_steps(args.files), args.rows), raw_topics(args.files))
        encoder, tally, count = None, Tally(()), args.rows
    else:
        rows = _rows(args, model)
        names = [sensor.name for sensor in rows.sensors]
        # A watch model's labels are only for scoring.
        samples = (
            (each._replace(label=None) for each in rows.samples())
            if _watches(model)
            else rows.samples()
        )
        healthy = steps_of(samples, rows.sensors, args.label_delay)
        steps = scenario.apply(healthy, names, rows.classes)
        steps = _with_nulls(steps, names) if args.say_missing else steps
        present = model.present_sensors if model else rows.sensors
        encoder, count = PayloadEncoder(present, model.trigger if model else ()), rows.length
        tally = Tally(rows.classes, every_row_counts=bool(model and model.trigger))
        if model and model.spec.task != "classify":
            tally = AlarmTally() if _watches(model) else NumberTally()
    with ExitStack() as stack:
        client = stack.enter_context(connected(broker))
        if encoder and encoder.nodes:
            stack.enter_context(encoder.nodes.alive_on(client))
        stack.enter_context(suppress(KeyboardInterrupt))  # Ctrl-C still gets its result
        encode = encoder.encode if encoder else encode_raw
        player = Player(client, encode, model, args.speed, tally.teach)
        pairs = player.play(steps, args.seconds)
        for step, answer in tqdm(pairs, total=count, leave=False, unit=" rows", disable=None):
            tally.add(step, answer)
    sent = {"messages": player.messages, "labels": player.labels}
    summary = tally.summary()
    described = describe_scenario(scenario)
    outcome = fault_options.verdict(args, summary["accuracy"], described["never_struck"])
    return {**sent, **summary, "scenario": described, **outcome}


def _with_nulls(steps: Iterable[Step], names: Sequence[str]) -> Iterator[Step]:
    for step in steps:
        spoke = {message.sensor for message in step.messages if message.payload is None}
        step.messages += [Message(name, None) for name in names if name not in spoke]
        yield step


def _in_words(result: dict[str, Any]) -> str:
    counts = (f"{result[key]:,} {key}" for key in ("rows", "messages", "labels"))
    lines = [("published", ", ".join(counts))]
    if "alarms" in result and result["rows_with_frame"]:
        lines += evaluate_watch.alarm_lines(result)
    if "bias" in result:
        lines += evaluate_numbers.error_lines(result)
    if result["accuracy"] is not None:
        lines += [
            ("rows with a frame", f"{result['rows_with_frame']:,}"),
            ("served accuracy", f"{percent(result['accuracy'])} of {result['scored']:,} rows"),
            ("in the second half", percent(result["second_half_accuracy"])),
            *fault_options.baseline_lines(result),
        ]
    return fault_options.aligned(lines + fault_options.verdict_lines(result))


def _topic(column: str) -> str:
    level = re.sub(r"[+#\x00-\x1f\x7f-\x9f]", "_", column)
    return f"sim/{level}{'_' * (level == 'label')}"


def positive(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _speed(text: str) -> float:
    return math.inf if text == "max" else positive(text.removesuffix("x"))


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)
