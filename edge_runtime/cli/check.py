"""`edge-runtime check`: validate a config, connect, and show what each sensor delivers."""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

from edge_runtime.cli.listen_options import add_seconds
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import Config
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.discovery.listening import Subscription, listen
from edge_runtime.discovery.nearest import Neighbourhood
from edge_runtime.discovery.probe import Probe
from edge_runtime.discovery.survey import Survey
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.wording import printable
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.orphans import require_fit

QUIET_SECONDS = 2.0  # between two live lines about one sensor
Probes = dict[tuple[str, str], Probe]  # by the title of a place, and sensor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG")
    add_seconds(parser, 15)
    parser.add_argument("--offline", action="store_true", help="only validate the file")
    parser.add_argument("--strict", action="store_true", help="exit 1 unless every sensor is ok")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    print(f"{args.config} is valid.", file=sys.stderr if args.json else sys.stdout, flush=True)
    _warn_of_orphans(config)
    if args.offline:
        if args.json:
            print(json.dumps({"valid": True}))
        return 0
    probes, survey = _watch(config, args.seconds, live=not args.json)
    now = time.monotonic()
    all_ok = all(probe.state(now) == "ok" for probe in probes.values())
    nearby = Neighbourhood(survey)
    models: dict[str, dict[str, Any]] = {}
    for (model, name), probe in probes.items():
        state = probe.state(now)
        models.setdefault(model, {})[name] = {
            "state": state,
            "latest": probe.latest,
            "messages": probe.outcomes,
            "notes": probe.notes(now)
            + nearby.warnings(probe.config)
            + (nearby.hints(probe.config) if state in ("silent", "rejected") else []),
        }
    if args.json:
        print(json.dumps({"valid": True, "models": models}))
    else:
        _print_summary(models)
    return 1 if args.strict and not all_ok else 0


def _warn_of_orphans(config: Config) -> None:
    for model in config.models:
        try:
            require_fit(StateFolder(config.state_dir).model_for(model), model)
        except InputError as error:
            print(f"warning: {error}", file=sys.stderr)
        except OSError:  # the state may be another user's
            return


def _watch(config: Config, seconds: float, live: bool) -> tuple[Probes, Survey]:
    probes: Probes = {}
    for place in config.places:
        probes |= {(place.title, sensor.name): Probe(sensor) for sensor in place.present_sensors}
        if device := place.label_from:
            probes[place.title, device.sensor.name] = Probe(device.sensor, held=device.hold)
    router, survey = Router([place.label_topic for place in config.places]), Survey()
    for probe in probes.values():
        router.add(probe)
    for probe in probes.values():
        probe.asks_for_births = router.asks_for_births(probe.config.topic)
    shown: dict[tuple[str, str], tuple[str, float]] = {}

    def deliver(message: RecordedMessage) -> None:
        now = time.monotonic()
        router.deliver(message.topic, message.payload, now, message.time, message.retained)

    def lose_messages() -> None:
        router.lose_messages()
        for probe in probes.values():
            probe.doubt()

    def show_changes(elapsed: float) -> None:
        for key, probe in probes.items():
            before, when = shown.get(key, (None, -QUIET_SECONDS))
            if (
                live
                and (text := probe.latest)
                and text != before
                and elapsed >= when + QUIET_SECONDS
            ):
                shown[key] = text, elapsed
                print(printable(f"{elapsed:6.1f}s  {'.'.join(key)}  {text}"), flush=True)

    print(f"Listening for {seconds:g}s; Ctrl-C ends it early.", file=sys.stderr)
    sensors = Subscription(router.filters, deliver, True, lose_messages, router.rebirth_requests)
    everything = Subscription(["#"], survey.add, needed=False, on_gap=survey.nodes.lose_messages)
    listen(config.broker, [everything, sensors], seconds, show_changes)
    return probes, survey


def _print_summary(models: dict[str, dict[str, Any]]) -> None:
    for model, sensors in models.items():
        delivering = sum(found["state"] == "ok" for found in sensors.values())
        print(f"\n{model}: {delivering} of {len(sensors)} deliver")
        width = min(max(map(len, sensors)), 40)
        for name, found in sensors.items():
            state = found["state"]
            latest = (found["latest"] or "").removeprefix(f"{state}: ")
            print(printable(f"  {name:<{width}}  {state:<8}  {latest}").rstrip())
            for note in found["notes"]:
                print(f"      {printable(note)}")
