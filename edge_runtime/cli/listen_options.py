"""What `discover`, `check` and `record` share: how long to listen, to what, and the output file."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.topics import check_filter, covers
from edge_runtime.discovery.sparkplug_nodes import with_births


def add_seconds(parser: argparse.ArgumentParser, default: float) -> None:
    shown = f"{default:g}" if math.isfinite(default) else "until stopped"
    text = f"how long to listen; Ctrl-C ends it early (default: {shown})"
    parser.add_argument("--seconds", type=_seconds, default=default, metavar="N", help=text)


def add_topics(parser: argparse.ArgumentParser) -> None:
    text = "listen only here; may hold + and #, and be repeated (default: everywhere)"
    parser.add_argument("--topic", action="append", metavar="FILTER", help=text)


def add_rebirth(parser: argparse.ArgumentParser) -> None:
    text = "ask Sparkplug nodes for their births, which makes them resend everything to everyone"
    parser.add_argument("--rebirth", action="store_true", help=text)


def filters_from(topics: Sequence[str] | None) -> list[str]:
    """None covers another, or the broker might deliver a message twice."""
    try:
        filters = list(dict.fromkeys(with_births(check_filter(each)) for each in topics or ["#"]))
    except ValueError as error:
        raise InputError(f"--topic: {error}") from None
    return [
        one for one in filters if not any(one != wide and covers(wide, one) for wide in filters)
    ]


def check_output(path: Path, force: bool) -> None:
    """Fails now, rather than after a long listen."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give -o the name of a file.")
    if path.exists() and not force:
        raise InputError(
            f"{path} exists. Choose another name with -o, or add --force to replace it."
        )
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}. Create it first.")


def _seconds(text: str) -> float:
    try:
        if float(text) > 0:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")
