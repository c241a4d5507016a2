import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge_runtime.cli.state_options import likely_models, open_despite_mistakes
from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import Config
from edge_runtime.core.suspects import in_words
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.summary import stored_status

HELD_BY = {
    "label": "a label holds the state until they change. Send another label to end that.",
    "hold_time": "the state's hold_time is not over.",
    "outage": "only because some are missing, so the state holds for up to an hour.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> None:
    state, config = open_despite_mistakes(args.config)
    status = _read(
        state, config, [] if isinstance(config, Config) else likely_models(state, args.config)
    )
    if args.json:
        print(json.dumps(status))
        return
    if status["running"]:
        print(f"{status['gateway']} is running, {'' if status['connected'] else 'not '}connected.")
    else:
        print("No gateway answers on this state folder.")
    if status.get("config_differs"):
        remedy = "Mend it, and then reload" if status["config_error"] else "To apply it, reload"
        how = "`sudo systemctl reload edge-runtime`, or send the gateway SIGHUP"
        print(f"{args.config} differs from the config that is running. {remedy}: {how}.")
    for name, model in status["models"].items():
        topics = {leaf: f"edge/{name}/{leaf}" for leaf in ("label", "accept")}
        for each in config.models if isinstance(config, Config) else ():
            if each.name == name:
                topics["label"] = each.label_topic
        print(f"\n{name}", *_lines(model, topics), sep="\n  ")


def read_status(config: Config) -> dict[str, Any]:
    return _read(StateFolder(config.state_dir), config)


def _read(
    state: StateFolder, config: Config | InputError, stored: Sequence[str] = ()
) -> dict[str, Any]:
    status = ask_gateway(state) or {"running": False, "models": {}}
    status["config_error"] = None if isinstance(config, Config) else str(config)
    if running := status.pop("config_digest", None):
        status["config_differs"] = not isinstance(config, Config) or running != config.digest
    models = status["models"]
    if isinstance(config, Config):
        for model in (each for each in config.models if each.name not in models):
            models[model.name] = stored_status(state.model_for(model), model)
    elif not models:
        models |= {name: stored_status(state.model(name), None) for name in stored}
    for name, model_status in models.items():
        shared = [f"../../{file}" for file in state.damaged()]
        model_status["damaged_files"] = state.model(name).damaged() + shared
    return status


def _lines(model: dict[str, Any], topics: dict[str, str]) -> list[str]:
    state = "none yet" if model["state"] is None else model["state"]
    lines = [
        f"model version {model['model_version']}, state: {state}",
        f"labels: {model['labels_stored']} stored, {model['labels_learned']} learned",
    ]
    watches = model.get("task") == "watch"
    if watches:
        lines = [f"watching, state: {state}"]
        lines += (
            [f"score {model['score']:.2f}; an alarm starts above 1"] if model.get("score") else []
        )
    if model.get("warm_up", 1) < 1:
        what = "raises alarms" if watches else "notices sensors that jump or drift"
        lines.append(f"warm-up: {model['warm_up']:.0%} done. After that it {what}.")
    elif watches:
        lines.append("warm-up: complete")
    if suspects := model.get("suspects"):
        lines.append(f"suspects: {', '.join(suspects)}")
        leaf, word = ("label", "normal") if watches else ("accept", "a suspect's name")
        lines.append(f"  If that is as it should be, publish {word} to {topics[leaf]}.")
    if held_by := model.get("state_held_by"):
        lines.insert(1, f"the sensors say otherwise, but {HELD_BY[held_by]}")
    if refused := model["labels_refused"]:
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in refused.items())
        lines.append(f"labels not used: {counts}. The last: {model['last_refusal']}")
    if "quality" in model:
        lines += _quality_lines(model["quality"])
    if not watches and (learner := model.get("learner")):
        failed = f"; failed {learner['failures']} times, last because {learner['last_failure']}"
        lines.append(f"learner: {learner['state']}{failed if learner['failures'] else ''}")
    sensors = model.get("sensors", {})
    width = max(map(len, sensors), default=0)
    lines += [f"{name:{width}}  {_sensor_text(sensor)}" for name, sensor in sensors.items()]
    lines += [f"PROBLEM: {problem}" for problem in model["problems"]]
    lines += [f"on record: {loss}" for loss in model.get("losses", ())]
    return lines + [f"set aside as damaged: {file}" for file in model["damaged_files"]]


def _quality_lines(quality: dict[str, Any]) -> list[str]:
    lines = [f"quality: {quality['verdict']}. {quality['explanation']}"]
    if quality["labels"] and "error" in quality:
        mean, last = quality["baselines"]["mean"], quality["baselines"]["last_label"]
        lines.append(
            f"  off by {quality['error']:g} on recent labels, {quality['labels']} in all "
            f"(sensors alone {quality['sensors_alone']:g}, mean {mean:g}, last label {last:g})"
        )
    elif quality["labels"]:
        majority, last = quality["baselines"]["majority"], quality["baselines"]["last_label"]
        lines.append(
            f"  {quality['accuracy']:.1%} right on recent labels, {quality['labels']} in all "
            f"(sensors alone {quality['sensors_alone']:.1%}, commonest label {majority:.1%}, "
            f"last label {last:.1%})"
        )
    return lines + [
        f"  {name}: caught {scores['recall']:.0%} of {scores['labels']}"
        for name, scores in quality.get("classes", {}).items()
        if scores["labels"]
    ]


def _sensor_text(sensor: dict[str, Any]) -> str:
    text = f"{sensor['health']:8}"
    if sensor["value"] is not None:
        text += f"  {sensor['value']!s:.60}, {format_duration(sensor['age'])} ago"
    if sensor.get("suspect"):
        text += f"  ({in_words('it', sensor['suspect'], sensor['estimate'])})"
    elif estimate := sensor.get("estimate"):
        text += "  (estimate {value:.4g}, from {low:.4g} to {high:.4g})".format(**estimate)
    if sensor["rejected"]:
        text += f"  ({sensor['rejected']} rejected, last: {sensor['rejection']})"
    return text
