"""Raw MQTT traffic in a file: JSON Lines, one message a line, in order of arrival.

A line has `time` (Unix seconds), `topic`, `retained`, and either `payload` or, for bytes that are
not UTF-8, `payload_base64`. The topic GAP_TOPIC marks where the recorder lost the broker.
"""

import base64
import codecs
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import orjson

from edge_runtime.config.errors import InputError

GAP_TOPIC = "$edge-runtime/gap"
MAX_LINE = 2 * 1024 * 1024  # the largest payload and topic, with every byte escaped
LAST_TIME = 1e11  # later "times" are milliseconds

log = logging.getLogger(__name__)


class RecordedMessage(NamedTuple):
    time: float
    topic: str
    payload: bytes
    retained: bool = False


def write_message(file: BinaryIO, message: RecordedMessage) -> None:
    record = {"time": message.time, "topic": message.topic, "retained": message.retained}
    try:
        record["payload"] = message.payload.decode()
    except UnicodeDecodeError:
        record["payload_base64"] = base64.b64encode(message.payload).decode()
    file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def is_recording(path: Path | str) -> bool:
    """Whether the file starts as a recording does, whatever its name."""
    with Path(path).open("rb") as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    return start.startswith(b"{") and b'"topic"' in start


def read_recording(path: Path | str) -> Iterator[RecordedMessage]:
    """The messages, one at a time. A last line that a power cut left unfinished is skipped."""
    with Path(path).open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            finished = line.endswith(b"\n")
            if len(line) == MAX_LINE and not finished:
                raise InputError(f"{path}, line {number}: longer than 2 MiB. Remove that line.")
            if not (text := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            try:
                yield _parse(text)
            except (ValueError, KeyError, TypeError) as error:
                if finished or number == 1:
                    raise InputError(
                        f"{path}, line {number}: not a recorded message. Each line is a JSON "
                        "object with `time` in Unix seconds, `topic` and `payload`, in UTF-8, as "
                        "`edge-runtime record` writes. Correct or remove that line."
                    ) from error
                log.warning("%s: skipped line %d, which was cut short", path, number)


def _parse(line: bytes) -> RecordedMessage:
    record = orjson.loads(line)
    time, topic = record["time"], record["topic"]
    if not 0 <= time < LAST_TIME or not isinstance(topic, str) or not topic:
        raise ValueError("bad time or topic")
    if "payload_base64" in record:
        payload = base64.b64decode(record["payload_base64"], validate=True)
    else:
        payload = str.encode(record["payload"])
    return RecordedMessage(float(time), topic, payload, bool(record.get("retained")))
