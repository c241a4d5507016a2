"""The arguments of commands that work on one model's stored state."""

import argparse
import re
import sys
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import find_state_dir, load_config, pick_model
from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.config.times import parse_moment
from edge_runtime.store.folder import ModelFolder, StateFolder


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--model", metavar="NAME", help="needed when the config has several")


def add_place_argument(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--place", metavar="NAME", help=f"of a model with places: {meaning}")


def known_places(folder: ModelFolder, model: ModelConfig) -> list[str]:
    """Those in the config, those that it once had, and those of its followers."""
    with folder.labels() as labels:
        stored = [*folder.place_names(), *labels.places()]
    return list(filter(None, dict.fromkeys([*(each.place for each in model.places), *stored])))


def require_own_versions(model: ModelConfig, command: str) -> None:
    if model.is_follower:
        raise InputError(
            f"{model.name} follows another gateway, whose versions it serves. Run `{command}` on "
            "the learner, and it reaches every follower."
        )


def open_model(args: argparse.Namespace) -> tuple[StateFolder, ModelConfig]:
    config = load_config(args.config, secrets=False)
    return StateFolder(config.state_dir), pick_model(config, args.model)


def open_despite_mistakes(path: Path) -> tuple[StateFolder, Config | InputError]:
    """For commands that are needed most when something is wrong, and need only the state."""
    try:
        config = load_config(path, secrets=False)
    except InputError as error:
        state_dir = find_state_dir(path)
        if state_dir is None or not (state := StateFolder(state_dir)).model_names():
            raise
        print(f"warning: {error}", file=sys.stderr)
        return state, error
    return StateFolder(config.state_dir), config


def likely_models(state: StateFolder, path: Path) -> list[str]:
    """The stored models that a config with a mistake still seems to have."""
    text, stored = path.read_text(encoding="utf-8-sig"), state.model_names()
    return [n for n in stored if re.search(rf"models\W+{re.escape(n)}(?![\w-])", text)] or stored


def moment(text: str) -> float:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
