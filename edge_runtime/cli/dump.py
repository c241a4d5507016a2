"""`edge-runtime dump`: a model's stored frames and labels as CSV."""

import argparse
import sqlite3
import sys
from pathlib import Path

from edge_runtime.cli.state_options import add_place_argument, known_places
from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.load import load_config, pick_model
from edge_runtime.datafiles.dump import dump_header, dump_rows
from edge_runtime.datafiles.output import csv_writer
from edge_runtime.datafiles.progress import progress
from edge_runtime.store.folder import StateFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", type=Path)
    parser.add_argument("--model", metavar="NAME", help="which model, if the config has several")
    add_place_argument(parser, "only this one")
    parser.add_argument("-o", "--output", metavar="OUT.csv", type=Path, required=True)
    parser.add_argument("--labelled", action="store_true", help="only the frames with a label")


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config, secrets=False)
    model = pick_model(config, args.model)
    folder = StateFolder(config.state_dir).model_for(model)
    if args.place is not None and args.place not in (known := known_places(folder, model)):
        raise InputError(f"{model.name} has no place {args.place!r}. {suggest(args.place, known)}")
    rows, count = dump_rows(folder, model, args.labelled, args.place), 0
    with csv_writer(args.output, dump_header(model), [args.config, folder.labels_path]) as write:
        try:
            for row in progress("writing", "frames", rows):
                write(row)
                count += 1
        except sqlite3.Error as error:
            raise InputError(
                f"cannot read {folder.labels_path}, or sort its rows in TMPDIR: {error}."
            ) from None
    print(f"wrote {count:,} frames to {args.output}", file=sys.stderr)
    return 0
