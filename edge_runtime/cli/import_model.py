import argparse
from pathlib import Path

from edge_runtime.cli.state_options import add_model_arguments, open_model, require_own_versions
from edge_runtime.config.errors import InputError
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.exchange import MAX_FILE_BYTES, import_model
from edge_runtime.store.folder import VERSIONS_SHARE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("file", type=Path, metavar="FILE.onnx")


def run(args: argparse.Namespace) -> None:
    state, model = open_model(args)
    require_own_versions(model, "import")
    if args.file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{args.file}: larger than the {MAX_FILE_BYTES:,} bytes allowed.")
    state.prepare()
    folder = state.model_for(model)
    try:
        version = import_model(folder, model, args.file.read_bytes())
    except InputError as error:
        raise InputError(f"{args.file}: {error}") from None
    folder.versions.prune(int(model.max_disk * VERSIONS_SHARE))
    when = "now" if ask_gateway(state) else "when the gateway starts"
    print(f"{model.name}: {args.file} is version {version.number}, served {when}.")
    known = {*version.spec.sensors, *version.spec.classes}
    if unknown := [
        name for name in (*model.spec.sensors, *model.spec.classes) if name not in known
    ]:
        print(f"It has not learned {', '.join(unknown)}, and predicts without.")
