"""`edge-runtime record`: write raw MQTT traffic to a file, to replay or to learn from."""

import argparse
import math
import sys
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from edge_runtime.cli.broker_options import add_broker_options, broker_from
from edge_runtime.cli.listen_options import (
    add_rebirth,
    add_seconds,
    add_topics,
    check_output,
    filters_from,
)
from edge_runtime.config.sparkplug import sparkplug_address
from edge_runtime.datafiles.recording import GAP_TOPIC, RecordedMessage, write_message
from edge_runtime.discovery.listening import Subscription, listen
from edge_runtime.discovery.sparkplug_nodes import ALIASES_ONLY, HeardNodes
from edge_runtime.gateway.client import connected
from edge_runtime.sensing.documents import MAX_PAYLOAD, MAX_SPARKPLUG_PAYLOAD, TOO_LARGE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.jsonl")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    add_seconds(parser, math.inf)
    add_topics(parser)
    add_rebirth(parser)
    add_broker_options(parser)


def run(args: argparse.Namespace) -> int:
    broker, filters = broker_from(args), filters_from(args.topic)
    check_output(args.output, args.force)
    with connected(broker):
        pass  # a wrong address or login must not cost the old file, or leave an empty one
    counts: Counter[str] = Counter()
    nodes = HeardNodes(filters)
    with (
        args.output.open("wb" if args.force else "xb") as file,
        tqdm(desc="recording", unit=" messages", disable=None, leave=False) as progress,
    ):

        def write(message: RecordedMessage) -> None:
            if address := sparkplug_address(message.topic):
                counts["aliases"] += nodes.read(address, message) is ALIASES_ONLY
            if len(message.payload) > (MAX_SPARKPLUG_PAYLOAD if address else MAX_PAYLOAD):
                counts["skipped"] += 1
            else:
                write_message(file, message)
                counts["written"] += 1

        def mark_gap() -> None:
            nodes.lose_messages()
            write_message(file, RecordedMessage(time.time(), GAP_TOPIC, b"lost the broker"))

        def on_tick(_elapsed: float) -> None:
            file.flush()
            progress.update(counts["written"] - progress.n)

        subscription = Subscription(filters, write, on_gap=mark_gap)
        if args.rebirth:
            subscription = subscription._replace(requests=nodes.rebirth_requests)
        listen(broker, [subscription], args.seconds, on_tick)
    print(f"Recorded {counts['written']:,} messages to {args.output}.")
    if counts["skipped"]:
        print(f"Skipped {counts['skipped']:,}: {TOO_LARGE.reason}.", file=sys.stderr)
    if counts["aliases"] and not args.rebirth:
        unread = f"{counts['aliases']:,} messages hold {ALIASES_ONLY.reason}, and cannot be read"
        print(f"warning: {unread}. --rebirth asks the nodes for it.", file=sys.stderr)
    return 0
