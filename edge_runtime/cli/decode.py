"""`edge-runtime decode`: show how one payload, given on standard input, is read."""

import argparse
import sys
from pathlib import Path

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Gap, Reading
from edge_runtime.config.settings import FORMATS, SensorConfig
from edge_runtime.sensing.batches import batch_reader, metric_names
from edge_runtime.sensing.decoder import decoder_for
from edge_runtime.sensing.documents import MAX_SPARKPLUG_PAYLOAD
from edge_runtime.sensing.wording import describe

PAST_ANY_LIMIT = MAX_SPARKPLUG_PAYLOAD + 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--field", metavar="PATH", help="where the value is, as in SCD30.CarbonDioxide")
    add("--format", choices=FORMATS, default="auto")
    add("--split", metavar="MARK", help="what stands between the values of one text, like ;")
    add("--birth", metavar="FILE", type=Path, help="the Sparkplug birth that explains its aliases")
    add("--missing-value", metavar="V", type=float, action="append", help="a code for no reading")
    add("--range", metavar=("LOW", "HIGH"), type=float, nargs=2, help="reject values outside it")
    add("--map", metavar="WORD=CATEGORY", type=_pair, action="append", help="read a word")
    add("--match", metavar="PATH=VALUE", type=_pair, action="append", help="skip other messages")
    add("--time-field", metavar="PATH", help="where the device's timestamp is")
    add("--max-length", metavar="N", type=int, help="read a list of up to N values")


def run(args: argparse.Namespace) -> int:
    if args.range and not args.range[0] <= args.range[1]:
        raise InputError("--range: give the lower bound first.")
    if args.max_length is not None and args.max_length < 1:
        raise InputError("--max-length: give 1 or more.")
    if args.max_length and args.map:
        raise InputError("--map cannot be used with --max-length: a list holds numbers.")
    if args.birth and args.format != "sparkplug":
        raise InputError("--birth needs --format sparkplug.")
    sensor = SensorConfig(
        name="payload",
        field=args.field,
        format=args.format,
        split=args.split or None,
        missing_values=tuple(args.missing_value or ()),
        range=tuple(args.range) if args.range else None,
        map={word.casefold(): category for word, category in args.map or ()},
        match=dict(args.match or ()),
        time_field=args.time_field,
        max_length=args.max_length,
    )
    if sys.stdin.isatty():
        print("Type or paste the payload, then press Ctrl-D.", file=sys.stderr)
    payload = sys.stdin.buffer.read(PAST_ANY_LIMIT)
    if args.birth:
        with args.birth.open("rb") as file:
            reading = _read_with_birth(sensor, payload, file.read(PAST_ANY_LIMIT))
    else:
        (reading,) = decoder_for([sensor])(payload)
    print(describe(reading, sensor))
    return 0


def _read_with_birth(sensor: SensorConfig, payload: bytes, birth: bytes) -> Reading:
    from edge_runtime.sensing.sparkplug.metrics import not_in_birth, parse_sparkplug

    reading = batch_reader(sensor)(parse_sparkplug(payload, birth))
    is_unlisted = parse_sparkplug(birth).points.keys().isdisjoint(metric_names(sensor))
    if reading is Gap.NO_UPDATE and sensor.field and is_unlisted:
        return not_in_birth(sensor.field)
    return reading


def _pair(text: str) -> tuple[str, str]:
    left, equals, right = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} needs the form NAME=VALUE")
    return left, right
