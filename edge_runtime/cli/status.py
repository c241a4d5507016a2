import argparse
import json
from pathlib import Path
from typing import Any

from edge_runtime.config.durations import format_duration
from edge_runtime.config.load import load_config
from edge_runtime.config.settings import Config
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.summary import stored_status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> None:
    status = read_status(load_config(args.config, secrets=False))
    if args.json:
        print(json.dumps(status))
        return
    if status["running"]:
        print(f"{status['gateway']} is running, {'' if status['connected'] else 'not '}connected.")
    else:
        print("No gateway answers on this state folder.")
    for name, model in status["models"].items():
        print(f"\n{name}", *_lines(model), sep="\n  ")


def read_status(config: Config) -> dict[str, Any]:
    state = StateFolder(config.state_dir)
    status = ask_gateway(state) or {"running": False, "models": {}}
    for model in config.models:
        folder = state.model(model.name)
        if model.name not in status["models"]:
            status["models"][model.name] = stored_status(folder, model.spec)
        status["models"][model.name]["damaged_files"] = folder.damaged()
    return status


def _lines(model: dict[str, Any]) -> list[str]:
    lines = [
        f"model version {model['model_version']}, state: {model['state'] or 'none yet'}",
        f"labels: {model['labels_stored']} stored, {model['labels_learned']} learned",
    ]
    if refused := model["labels_refused"]:
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in refused.items())
        lines.append(f"labels not used: {counts}. The last: {model['last_refusal']}")
    if "quality" in model:
        lines += _quality_lines(model["quality"])
    if learner := model.get("learner"):
        failed = f"; failed {learner['failures']} times, last because {learner['last_failure']}"
        lines.append(f"learner: {learner['state']}{failed if learner['failures'] else ''}")
    sensors = model.get("sensors", {})
    width = max(map(len, sensors), default=0)
    lines += [f"{name:{width}}  {_sensor_text(sensor)}" for name, sensor in sensors.items()]
    lines += [f"PROBLEM: {problem}" for problem in model["problems"]]
    return lines + [f"set aside as damaged: {file}" for file in model["damaged_files"]]


def _quality_lines(quality: dict[str, Any]) -> list[str]:
    lines = [f"quality: {quality['verdict']}. {quality['explanation']}"]
    if quality["labels"]:
        majority, last = quality["baselines"]["majority"], quality["baselines"]["last_label"]
        lines.append(
            f"  {quality['accuracy']:.1%} right on the last {quality['labels']} labelled frames "
            f"(commonest label {majority:.1%}, last label {last:.1%})"
        )
    return lines + [
        f"  {name}: caught {scores['recall']:.0%} of {scores['labels']}"
        for name, scores in quality["classes"].items()
        if scores["labels"]
    ]


def _sensor_text(sensor: dict[str, Any]) -> str:
    text = f"{sensor['health']:8}"
    if sensor["value"] is not None:
        text += f"  {sensor['value']!s:.60}, {format_duration(sensor['age'])} ago"
    if sensor["rejected"]:
        text += f"  ({sensor['rejected']} rejected, last: {sensor['rejection']})"
    return text
