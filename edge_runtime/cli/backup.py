import argparse
import sys
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.backup import back_up
from edge_runtime.store.files import names_in
from edge_runtime.store.folder import StateFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder; the copy works as a state_dir")


def run(args: argparse.Namespace) -> int:
    state = StateFolder(load_config(args.config, secrets=False).state_dir)
    if not names_in(state.path):
        raise InputError(f"{state.path} holds no state yet.")
    if names_in(args.folder):
        raise InputError(f"{args.folder} is not empty. Name a new folder.")
    if args.folder.resolve().is_relative_to(state.path.resolve()):
        raise InputError(f"{args.folder} is inside the state folder. Name one elsewhere.")
    ask_gateway(state)  # has it store the labels that it still holds in memory
    faults = back_up(state, args.folder)
    print(f"Copied {state.path} to {args.folder}.")
    for fault in faults:
        print(f"warning: {fault}", file=sys.stderr)
    if faults:
        print("The copy has the same damage, so keep your earlier backups.", file=sys.stderr)
    return 1 if faults else 0
