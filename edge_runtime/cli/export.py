import argparse
import sys
from pathlib import Path

from edge_runtime.cli.state_options import add_model_arguments, open_model
from edge_runtime.store.exchange import can_pass_on
from edge_runtime.store.files import write_whole
from edge_runtime.store.loading import require_network
from edge_runtime.store.orphans import require_fit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx")


def run(args: argparse.Namespace) -> None:
    state, model = open_model(args)
    require_network(model)
    folder = state.model_for(model)
    require_fit(folder, model)
    version = folder.versions.newest()
    if version is not None and can_pass_on(version):
        content = version.graph
    else:
        from edge_runtime.learning.training import export_version  # loads torch

        content = export_version(folder, version, model)
    write_whole(args.output, content)
    if version is None or not version.graph:
        print(f"{model.name} has learned nothing yet: this is an untrained model.", file=sys.stderr)
    print(f"Wrote {args.output}: {model.name}, version {version.number if version else 0}.")
