import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge_runtime.cli.state_options import add_place_argument, likely_models, open_despite_mistakes
from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.settings import Config
from edge_runtime.core.suspects import in_words
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.sensing.health import HEALTHY
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.summary import stored_status

Fields = dict[str, Any]
DIFFERS = "differs from the others, and follows its own labels"
HELD_BY = {
    "label": "a label holds the state until they change. Send another label to end that.",
    "hold_time": "the state's hold_time is not over.",
    "outage": "only because some are missing, so the state holds for up to an hour.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    add_place_argument(parser, "show this one in full")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> None:
    state, config = open_despite_mistakes(args.config)
    status = _read(
        state, config, [] if isinstance(config, Config) else likely_models(state, args.config)
    )
    known = [place for model in status["models"].values() for place in model.get("places", ())]
    if args.place is not None and args.place not in known:
        raise InputError(f"there is no place {args.place!r}. {suggest(args.place, known)}")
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
    places = config.places if isinstance(config, Config) else ()
    label_topics = {place.title: place.label_topic for place in places}
    for name, model in status["models"].items():
        if args.place is None:
            print(f"\n{name}", *_lines(model, name, label_topics), sep="\n  ")
        elif place := model.get("places", {}).get(args.place):
            title = f"{name}/{args.place}"
            lines = _place_lines({"task": model["task"], **place}, title, label_topics)
            print(f"\n{title}", *lines, sep="\n  ")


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


def _lines(model: Fields, name: str, label_topics: dict[str, str]) -> list[str]:
    watches, has_places = model.get("task") == "watch", "places" in model
    state = "" if has_places else f", state: {_state(model)}"
    lines = [("watching" if watches else f"model version {model['model_version']}") + state]
    lines += _held_lines(model)
    if not watches:
        lines.append(f"labels: {model['labels_stored']} stored, {model['labels_learned']} learned")
    lines += _sensor_model_lines(model, name, label_topics)
    if refused := model["labels_refused"]:
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in refused.items())
        lines.append(f"labels not used: {counts}. The last: {model['last_refusal']}")
    if "quality" in model:
        lines += _quality_lines(model["quality"])
    share = model.get("share", {})
    if not watches and share.get("role") != "follower" and (learner := model.get("learner")):
        failed = f"; failed {learner['failures']} times, last because {learner['last_failure']}"
        lines.append(f"learner: {learner['state']}{failed if learner['failures'] else ''}")
    lines += [_share_text(share)] if share else []
    lines += _overview_lines(model) if has_places else _sensor_lines(model)
    lines += [f"PROBLEM: {problem}" for problem in model["problems"]]
    lines += [f"on record: {loss}" for loss in model.get("losses", ())]
    return lines + [f"set aside as damaged: {file}" for file in model["damaged_files"]]


def _place_lines(place: Fields, title: str, label_topics: dict[str, str]) -> list[str]:
    lines = [f"state: {_state(place)}", *_held_lines(place)]
    if place["task"] != "watch":
        lines.append(f"labels: {place['labels_stored']} stored")
    lines += [f"it {DIFFERS}"] * place["differs"]
    lines += _sensor_model_lines(place, title, label_topics)
    lines += _quality_lines(place["quality"]) if "quality" in place else []
    return [*lines, *_sensor_lines(place), *(f"PROBLEM: {p}" for p in place.get("problems", ()))]


def _overview_lines(model: Fields) -> list[str]:
    places, lines = model["places"], []
    if elsewhere := [name or "(no place)" for name in model["differing"] if name not in places]:
        lines.append(f"places that differ, and are not served here: {', '.join(elsewhere)}")
    if places:
        lines.append(f"places: {len(places):,}. `status --place NAME` shows one in full.")
    width = max(map(len, places), default=0)
    state_width = max((len(_state(each)) for each in places.values()), default=0)
    for name, place in places.items():
        sensors = place.get("sensors", {}).items()
        notes = [
            *([f"{place['labels_stored']:,} labels"] if place["labels_stored"] else []),
            *[DIFFERS] * place["differs"],
            *(f"{n} is {each['health']}" for n, each in sensors if each["health"] not in HEALTHY),
            *([f"suspects: {', '.join(place['suspects'])}"] if place.get("suspects") else []),
        ]
        lines.append(
            f"  {name:{width}}  {_state(place):{state_width}}  {'; '.join(notes)}".rstrip()
        )
    return lines


def _state(status: Fields) -> str:
    return "none yet" if status["state"] is None else str(status["state"])


def _held_lines(status: Fields) -> list[str]:
    held_by = status.get("state_held_by")
    return [f"the sensors say otherwise, but {HELD_BY[held_by]}"] if held_by else []


def _sensor_model_lines(status: Fields, title: str, label_topics: dict[str, str]) -> list[str]:
    watches, lines = status.get("task") == "watch", []
    if watches and status.get("score"):
        lines.append(f"score {status['score']:.2f}; an alarm starts above 1")
    if status.get("warm_up", 1) < 1:
        what = "raises alarms" if watches else "notices sensors that jump or drift"
        lines.append(f"warm-up: {status['warm_up']:.0%} done. After that it {what}.")
    elif watches and "places" not in status:
        lines.append("warm-up: complete")
    if suspects := status.get("suspects"):
        label_topic = label_topics.get(title, f"edge/{title}/label")
        what = f"normal to {label_topic}" if watches else f"a suspect's name to edge/{title}/accept"
        lines += [
            f"suspects: {', '.join(suspects)}",
            f"  If that is as it should be, publish {what}.",
        ]
    return lines


def _sensor_lines(status: Fields) -> list[str]:
    sensors = status.get("sensors", {})
    width = max(map(len, sensors), default=0)
    return [f"{name:{width}}  {_sensor_text(sensor)}" for name, sensor in sensors.items()]


def _share_text(share: Fields) -> str:
    if share["role"] == "learner":
        heard = (f"{name} ({format_duration(age)} ago)" for name, age in share["followers"].items())
        return f"learns for: {', '.join(heard) or 'no follower yet'}"
    if share["answered"] is None:
        return "follows a learner, which has not answered yet"
    answered = f"which answered {format_duration(share['answered'])} ago"
    text = f"follows {share['learner']}, {answered}; {share['labels_unsent'] or 0} labels to send"
    return text + ". Until it has caught up, the model before is served." * bool(
        share["is_holding_version"]
    )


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
