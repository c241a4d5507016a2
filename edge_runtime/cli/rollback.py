import argparse

from edge_runtime.cli.state_options import (
    add_model_arguments,
    likely_models,
    moment,
    open_despite_mistakes,
)
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import pick_name
from edge_runtime.config.settings import Config
from edge_runtime.config.times import format_moment
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import VERSIONS_SHARE, ModelFolder
from edge_runtime.store.rollback import roll_back, withdraw
from edge_runtime.store.summary import list_versions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--sensors",
        action="store_true",
        help="go back in what is known of the sensors, as a watch model does",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show the kept versions, and stop")
    choice.add_argument("--to", type=int, metavar="VERSION", help="default: the one before")
    choice.add_argument(
        "--withdraw",
        nargs=2,
        type=moment,
        metavar=("FROM", "TO"),
        help="unlearn the labels on the frames between two times",
    )


def run(args: argparse.Namespace) -> None:
    state, config = open_despite_mistakes(args.config)
    models = {each.name: each for each in config.models} if isinstance(config, Config) else {}
    name = pick_name(list(models) or likely_models(state, args.config), args.model)
    folder = state.model(name)
    watches = name in models and models[name].spec.task == "watch"
    versions = folder.sensor_models.versions if args.sensors or watches else folder.versions
    if args.withdraw and versions is not folder.versions:
        raise InputError(
            "--withdraw is for a classifier's labels. To undo a `normal`, leave it out."
        )
    if args.list:
        for each in list_versions(versions):
            target = f" to {each['restores']}" if each["restores"] else ""
            print(f"{each['version']:8}  {format_moment(each['time'])}  {each['origin']}{target}")
        return
    if state.path.exists():
        state.prepare()
    if args.withdraw:
        ask_gateway(state)  # labels that it still holds in memory must be withdrawn too
        print(f"{name}: {_withdraw(folder, *args.withdraw)}")
    else:
        source, number = roll_back(versions, args.to)
        print(f"{name}: version {source} is back, as version {number}.")
    if name in models:
        versions.prune(int(models[name].max_disk * VERSIONS_SHARE))
    ask_gateway(state)


def _withdraw(folder: ModelFolder, start: float, end: float) -> str:
    if end < start:
        raise InputError("--withdraw: FROM is later than TO.")
    count, restored = withdraw(folder, start, end) if folder.labels_path.exists() else (0, None)
    if not count and restored is None:
        raise InputError(f"no label lies between {format_moment(start)} and {format_moment(end)}.")
    withdrawn = f"{count} {'label' if count == 1 else 'labels'} withdrawn"
    if restored is None:
        return f"{withdrawn}. Nothing of that had been learned."
    basis = f"version {restored}" if restored else "nothing"
    return f"{withdrawn}. The gateway, or `train`, relearns the rest from {basis}."
