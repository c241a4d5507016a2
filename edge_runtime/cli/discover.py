"""`edge-runtime discover`: listen to a broker, list its readings and write a config."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from edge_runtime.cli.broker_options import PASSWORD_VARIABLE, add_broker_options, broker_from
from edge_runtime.cli.listen_options import (
    add_rebirth,
    add_seconds,
    add_topics,
    check_output,
    filters_from,
)
from edge_runtime.config.errors import InputError
from edge_runtime.config.names import ALLOWED_IN_NAMES, composed, is_name
from edge_runtime.config.settings import BrokerConfig
from edge_runtime.config.sparkplug import sparkplug_address
from edge_runtime.config.spec import TASKS
from edge_runtime.config.topics import covers
from edge_runtime.discovery.config_text import (
    broker_settings,
    config_text,
    sensor_settings,
    timing,
    toml,
)
from edge_runtime.discovery.device_profiles import keep_alive_advice, victron_portal
from edge_runtime.discovery.label_device import take_labels_from
from edge_runtime.discovery.listening import NAME_TOPICS, Subscription, listen
from edge_runtime.discovery.places import OVER_PLACES, find_places
from edge_runtime.discovery.proposal import OVER_LIMIT, Proposal, propose
from edge_runtime.discovery.sparkplug_nodes import ALIASES_ONLY
from edge_runtime.discovery.survey import Survey
from edge_runtime.sensing.wording import printable

MOST_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("gateway.toml"),
        metavar="FILE",
        help="default: %(default)s",
    )
    add("--force", action="store_true", help="replace the file if it exists")
    add("--name", default="site", help="the model's name (default: %(default)s)")
    add("--task", choices=TASKS, default=TASKS[0], help="default: %(default)s")
    add("--classes", type=_names, default=[], metavar="A,B", help="name the classes now")
    add(
        "--label-from",
        metavar="TOPIC[:FIELD]",
        help="a switch, state or number that gives the labels",
    )
    grouping = parser.add_mutually_exclusive_group().add_argument
    grouping("--places", type=_names, default=[], metavar="A,B", help="as the topics name them")
    grouping("--no-places", action="store_true", help="all the devices are about one place")
    add("--all", action="store_true", help="keep link quality, counters, commands and the like")
    add("--json", action="store_true", help="print one JSON object")
    add_seconds(parser, 60)
    add_topics(parser)
    add_rebirth(parser)
    add_broker_options(parser)


def run(args: argparse.Namespace) -> int:
    if not is_name(model := composed(args.name)):
        raise InputError(f"--name: use {ALLOWED_IN_NAMES}.")
    has_classes = bool(args.classes or args.label_from)
    if args.task == "watch" and has_classes:
        raise InputError("--task watch has no classes or labels. Drop --classes and --label-from.")
    if args.task == "estimate" and args.classes:
        raise InputError("--task estimate has no classes. Drop --classes.")
    broker, filters = broker_from(args), filters_from(args.topic)
    check_output(args.output, args.force)
    survey = _survey(broker, filters, args)
    proposal = propose(survey, everything=args.all, rebirth=args.rebirth)
    for warning in _unheard_devices(survey, args.rebirth):
        print(f"warning: {printable(warning)}", file=sys.stderr)
    if args.label_from:
        classes = None if args.task == "estimate" else args.classes
        proposal = take_labels_from(proposal, args.label_from, classes)
    places = None if args.no_places else find_places(proposal, args.places)
    if unheard := [name for name in args.places if not places or name not in places.names]:
        raise InputError(
            f"--places: heard no readings at {', '.join(unheard)} that the other places have too. "
            "Write each with every level that tells it apart in its topics, as in floor1/hall, "
            "or listen longer with --seconds."
        )
    proposal = places.proposal if places else proposal
    left_out = proposal.skipped + Counter(c.left_out for c in proposal.candidates if c.left_out)
    limits = [f"the limit of {limit}" for limit in sorted(survey.limits_met)]
    limits += [OVER_PLACES] if places and places.left_out else []
    for limit in limits + [OVER_LIMIT] * (OVER_LIMIT in left_out):
        print(f"warning: left out what is past {limit}. Narrow it with --topic.", file=sys.stderr)
    summary = ", ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common())
    if not proposal.chosen:
        heard = f"Left out: {summary}; --all keeps more." if summary else "Nothing was published."
        if not survey.topics and "#" in filters:
            heard = f"Nothing arrived, as when the broker denies # in silence. {NAME_TOPICS}"
        raise InputError(
            f"found no readings, so wrote no config. {heard} Check --topic and what this login "
            "may read, or listen longer with --seconds: Tasmota reports every 300."
        )
    password = (
        {"password_file": args.password_file}
        if args.password_file
        else {"password_env": PASSWORD_VARIABLE}
    )
    text = config_text(
        proposal, model, broker_settings(broker, password), args.classes, args.task, places
    )
    with args.output.open("w" if args.force else "x", encoding="utf-8") as file:
        file.write(text)
    if args.json:
        report = {"config": str(args.output), "topics": len(survey.topics), "limits_met": limits}
        report["places"] = places.names if places else None
        print(json.dumps({**report, "sensors": _as_json(proposal), "left_out": left_out}))
        return 0
    _print_readings(proposal)
    if summary:
        print(f"\nLeft out: {summary}.")
    if places:
        more = f" and {len(places.names) - MOST_SHOWN:,} more" if places.names[MOST_SHOWN:] else ""
        print(f"\nThe same devices are at {', '.join(places.names[:MOST_SHOWN])}{more}.")
        print("One model answers for each. If they are all about one place, add --no-places.")
    step = "Next:" if has_classes or args.task != "classify" else "Name its classes, then:"
    print(f"\nWrote {len(proposal.chosen):,} sensors to {args.output}. {step}")
    print(f"  edge-runtime run {args.output}")
    return 0


def _names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not all(names) or len({name.casefold() for name in names}) < max(len(names), 2):
        raise argparse.ArgumentTypeError("give two or more different names, with commas between")
    return names


def _unheard_devices(survey: Survey, has_asked: bool) -> Iterator[str]:
    """Those that have more to say than was heard, with what it takes."""
    if unborn := [
        name for name, each in survey.topics.items() if each.problem == ALIASES_ONLY.reason
    ]:
        advice = (
            "No rebirth came: may this login write the node's NCMD topic?"
            if has_asked
            else "Add --rebirth to ask for it, or restart the node while this listens."
        )
        more = f" and {len(unborn) - 1:,} more" if unborn[1:] else ""
        yield f"{unborn[0]}{more}: {ALIASES_ONLY.reason}, which has the metrics' names. {advice}"
    for portal in sorted(set(filter(None, map(victron_portal, survey.topics))))[:MOST_SHOWN]:
        yield f"Victron needs a keep-alive: {keep_alive_advice(portal)}."


def _survey(broker: BrokerConfig, filters: list[str], args: argparse.Namespace) -> Survey:
    survey, seconds = Survey(filters), args.seconds
    subscription = Subscription(filters, survey.add, on_gap=survey.nodes.lose_messages)
    if args.rebirth:
        subscription = subscription._replace(requests=survey.nodes.rebirth_requests)
    print(f"Listening for {seconds:g}s; Ctrl-C ends it early.", file=sys.stderr)
    with tqdm(total=seconds, bar_format="{bar:30} {desc}", disable=None, leave=False) as progress:

        def on_tick(elapsed: float) -> None:
            progress.n = min(elapsed, seconds)
            progress.set_description_str(f"{elapsed:.0f}s, {len(survey.topics):,} topics")

        listen(broker, [subscription], seconds, on_tick)
    survey.finish()
    for name in filter(sparkplug_address, list(survey.topics)):  # the filters were widened
        if not any(covers(wanted, name) for wanted in args.topic or ["#"]):
            del survey.topics[name]
    return survey


def _as_json(proposal: Proposal) -> dict[str, object]:
    return {
        found.sensor.name: {
            **sensor_settings(found.sensor),
            "sample": found.signal.sample,
            "cadence": found.signal.cadence,
        }
        for found in proposal.chosen
    }


def _print_readings(proposal: Proposal) -> None:
    for topic, readings in groupby(proposal.chosen, key=lambda found: found.sensor.topic):
        print(printable(topic))
        for found in readings:
            field, sample = printable(found.sensor.field or "(payload)"), found.signal.sample
            sender = f"  {toml(found.sensor.match)}" if found.sensor.match else ""
            print(f"  {field:<42} {printable(sample):>12}  {timing(found.signal)}{sender}")
