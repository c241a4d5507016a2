import argparse
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.files import names_in
from edge_runtime.store.folder import StateFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder; the copy works as a state_dir")


def run(args: argparse.Namespace) -> None:
    state = StateFolder(load_config(args.config, secrets=False).state_dir)
    if not names_in(state.path):
        raise InputError(f"{state.path} holds no state yet.")
    if names_in(args.folder):
        raise InputError(f"{args.folder} is not empty. Name a new folder.")
    ask_gateway(state)  # has it store the labels that it still holds in memory
    state.copy_to(StateFolder(args.folder))
    print(f"Copied {state.path} to {args.folder}.")
