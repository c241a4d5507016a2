"""The arguments of commands that work on one model's stored state."""

import argparse
from pathlib import Path

from edge_runtime.config.load import load_config, pick_model
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.times import parse_moment
from edge_runtime.store.folder import StateFolder


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--model", metavar="NAME", help="needed when the config has several")


def open_model(args: argparse.Namespace) -> tuple[StateFolder, ModelConfig]:
    config = load_config(args.config, secrets=False)
    return StateFolder(config.state_dir), pick_model(config, args.model)


def moment(text: str) -> float:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
