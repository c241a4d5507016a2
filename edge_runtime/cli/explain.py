import argparse
import json

from edge_runtime.cli.state_options import (
    add_model_arguments,
    add_place_argument,
    moment,
    open_model,
)
from edge_runtime.config.errors import InputError
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.load import pick_place
from edge_runtime.config.times import format_moment
from edge_runtime.core.explain import explain
from edge_runtime.core.join import reach
from edge_runtime.store.loading import require_served


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_place_argument(parser, "which one")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--id", type=int, help="a prediction's id; default: the newest")
    choice.add_argument("--time", type=moment, help="the prediction nearest this time")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> None:
    state, model = open_model(args)
    place = pick_place(model, args.place)
    folder = state.model_for(model).at(place.place)
    served, frames = require_served(folder, place), folder.frames()
    if args.time is not None:
        stored = frames.nearest(args.time, reach(model))
    else:
        stored = frames.newest() if args.id is None else frames.get(args.id)
    if stored is None:
        raise InputError(f"{place.title} has no such frame. Frames are kept for `label_window`.")
    inputs = stored.inputs_for(FrameLayout.of(model.spec))
    label, influence = explain(served, model, inputs)
    if args.json:
        about = {"id": stored.id, "time": stored.time, "served": stored.answer}
        print(
            json.dumps(
                {**about, "label": label, "model_version": served.version, "influence": influence}
            )
        )
        return
    answer = "no answer" if stored.answer is None else stored.answer
    whole, style = ("that probability", "+7.1%") if model.spec.classes else ("that", "+10.4g")
    print(f"At {format_moment(stored.time)}, {answer} was served.")
    print(f"Version {served.version} says {label}. Each sensor adds to {whole}:")
    for name, fall in influence.items():
        print(f"  {fall:{style}}  {name}")
