import argparse

from edge_runtime.cli.state_options import (
    add_model_arguments,
    add_place_argument,
    likely_models,
    moment,
    open_despite_mistakes,
    require_own_versions,
)
from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.load import pick_name, pick_place
from edge_runtime.config.settings import Config, ModelConfig
from edge_runtime.config.times import format_moment
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import VERSIONS_SHARE, ModelFolder, StateFolder
from edge_runtime.store.rollback import roll_back, unlearn, withdraw
from edge_runtime.store.summary import list_versions
from edge_runtime.store.versions import Versions

EVERY_PLACE = "*"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_place_argument(parser, "whose labels to withdraw, or whose sensor model goes back")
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
    model, folder = models.get(name), state.model(name)
    is_about_sensors = args.sensors or (model is not None and model.spec.task == "watch")
    if args.withdraw and is_about_sensors:
        raise InputError(
            "--withdraw is for a classifier's labels. To undo a `normal`, leave it out."
        )
    if args.withdraw:
        print(f"{name}: {_withdraw(state, folder, model, args)}")
    elif is_about_sensors:
        place = pick_place(model, args.place) if model else None
        kept = folder.at(place.place if place else _stored_place(folder, args.place)).sensor_models
        _go_back(state, kept.versions, place.title if place else name, args)
        if place and not args.list:
            kept.prune(place)
    elif args.place:
        raise InputError(
            f"all places of {name} share its versions. Leave --place out, or add --withdraw to "
            "undo that place's labels, or --sensors."
        )
    else:
        if model and not args.list:
            require_own_versions(model, "rollback")
        _go_back(state, folder.versions, name, args)
    if not args.list:
        if model:
            folder.versions.prune(int(model.max_disk * VERSIONS_SHARE))
        ask_gateway(state)


def _go_back(state: StateFolder, versions: Versions, title: str, args: argparse.Namespace) -> None:
    if args.list:
        for each in list_versions(versions):
            target = f" to {each['restores']}" if each["restores"] else ""
            print(f"{each['version']:8}  {format_moment(each['time'])}  {each['origin']}{target}")
        return
    if state.path.exists():
        state.prepare()
    source, number = roll_back(versions, args.to)
    print(f"{title}: version {source} is back, as version {number}.")


def _stored_place(folder: ModelFolder, name: str | None) -> str:
    """When the config has a mistake, and cannot say."""
    if name and name not in (stored := folder.place_names()):
        raise InputError(f"there is no place {name!r}. {suggest(name, stored)}")
    return name or ""


def _withdraw(
    state: StateFolder, folder: ModelFolder, model: ModelConfig | None, args: argparse.Namespace
) -> str:
    start, end = args.withdraw
    if end < start:
        raise InputError("--withdraw: FROM is later than TO.")
    count, restored = 0, None
    newest = folder.versions.newest()
    follows = model.is_follower if model else bool(newest and newest.shared_as)
    ask_gateway(state)  # labels that it still holds in memory must be withdrawn too
    if folder.labels_path.exists():
        state.prepare()
        count = withdraw(folder, start, end, _place_of_labels(folder, args.place, start, end))
        restored = None if follows else unlearn(folder)
    if not count and restored is None:
        raise InputError(f"no label lies between {format_moment(start)} and {format_moment(end)}.")
    withdrawn = f"{count} {'label' if count == 1 else 'labels'} withdrawn"
    if follows:
        return f"{withdrawn}. The gateway tells the learner, which relearns the rest."
    if restored is None:
        return f"{withdrawn}. Nothing of that had been learned."
    basis = f"version {restored}" if restored else "nothing"
    return f"{withdrawn}. The gateway, or `train`, relearns the rest from {basis}."


def _place_of_labels(
    folder: ModelFolder, asked: str | None, start: float, end: float
) -> str | None:
    """A learner has its followers' places too. None is all of them."""
    with folder.sound_labels() as labels:
        known, within = list(labels.places()), labels.places_between(start, end)
    if asked == EVERY_PLACE:
        return None
    if asked is not None and asked not in known:
        listed = list(filter(None, known))
        earlier = ' For those from before it had places, give --place "".' * ("" in known)
        advice = suggest(asked, listed) if listed else ""
        raise InputError(f"{asked!r} has no labels. {advice}{earlier}")
    if asked is None and len(within) > 1:  # one room's mistake must not cost the others' labels
        raise InputError(
            f"{len(within)} places have labels between those times. Add --place, or --place "
            f"'{EVERY_PLACE}' for all. {suggest('', filter(None, within))}"
        )
    return asked
