"""`edge-runtime`: picks the command, and loads only that command's code."""

import argparse
import importlib
import io
import logging
import os
import signal
import sqlite3
import sys
from collections.abc import Sequence

from edge_runtime import __version__
from edge_runtime.config.errors import InputError

COMMANDS = {
    "demo": "watch a gateway learn from simulated sensors that fail",
    "discover": "listen to a broker, list its readings and write a config",
    "check": "validate a config and show what each sensor delivers",
    "run": "run the gateway",
    "status": "show labels, quality and sensor health",
    "explain": "show which sensors drove a prediction",
    "train": "learn from data files and stored labels",
    "import": "serve a model that was exported elsewhere",
    "rollback": "return to an earlier model, or withdraw bad labels",
    "backup": "copy the state folder, also while the gateway runs",
    "dump": "write stored frames and labels as CSV",
    "evaluate": "score predict-then-learn on a file, with or without faults",
    "simulate": "publish simulated or recorded sensors, with faults",
    "record": "record raw MQTT traffic to a file",
    "decode": "show how one payload is read",
    "export": "write a model as one ONNX file (also: python -m export)",
}
# Libraries load the optional extras' modules late; say which extra brings each.
EXTRAS = {"torch": "learn", "onnx": "learn", "amqtt": "demo", "rich": "demo"}


def main(argv: Sequence[str] | None = None) -> int:
    # The arrays are tiny: a thread pool would only cost memory and idle CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # topics need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("edge_runtime").setLevel(logging.INFO)
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        extra = EXTRAS[error.name]
        return _fail(f"this needs {error.name}: install edge-runtime with its `{extra}` extra.")
    except sqlite3.Error as error:
        return _fail(
            f"cannot use the stored labels: {error}. `run` and `train` rescue damaged ones."
        )
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as after `| head`
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130


def _run(argv: list[str]) -> int:
    if argv[:1] == ["run"]:  # it means reload, and must not end a gateway that is still loading
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    parser = argparse.ArgumentParser(
        prog="edge-runtime", description="Classify MQTT sensor data, and learn, while sensors fail."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            file = "import_model" if name == "import" else name
            module = importlib.import_module(f"edge_runtime.cli.{file}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    return int(args.run(args) or 0)


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2
