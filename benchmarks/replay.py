"""The occupancy files, replayed through Mosquitto into a real gateway that starts from nothing.

    python -m benchmarks.replay DATA_FOLDER

Each reading is lost 30% of the time and each label is 60 rows late. A lost reading is sent as null:
at this speed no `max_age` could expire it in time, and the gateway would get to keep the last one.
"""

import argparse
import contextlib
import io
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mosquitto import Mosquitto
from edge_runtime.cli.main import main as edge_runtime
from edge_runtime.cli.status import read_status
from edge_runtime.config.load import load_config
from edge_runtime.harness.live.child import running_gateway

FILES = ("datatest.txt", "datatraining.txt", "datatest2.txt")
SENSORS = ("Temperature", "Humidity", "Light", "CO2", "HumidityRatio")
TARGET = 0.93  # over the second half
DRAIN_SECONDS = 60.0


def write_config(folder: Path, port: int) -> Path:
    lines = [
        f"[broker]\nport = {port}",
        f'[models.office]\nclasses = ["empty", "occupied"]\ntrigger = {json.dumps(SENSORS)}',
        "[models.office.sensors]",
        *(f'{name} = {{ topic = "office/sensors", field = "{name}" }}' for name in SENSORS),
    ]
    file = folder / "office.toml"
    file.write_text("\n".join(lines))
    return file


def label_counts(config: Path, sent: int) -> dict[str, int]:
    """The last labels are still at the broker when `simulate` ends, so this waits for them."""
    deadline = time.monotonic() + DRAIN_SECONDS
    while True:
        status = read_status(load_config(config))["models"]["office"]
        if status["labels_learned"] >= sent or time.monotonic() > deadline:
            return {key: status[key] for key in ("labels_stored", "labels_learned")}
        time.sleep(0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the three files, or sensors/ with them")
    parser.add_argument("--speed", default="12000", help="12000 is 200 rows a second")
    parser.add_argument("--seed", default="0")
    args = parser.parse_args()
    data = args.data / "sensors" if (args.data / "sensors").is_dir() else args.data
    if not shutil.which("mosquitto"):
        parser.error("mosquitto is not on PATH")
    with tempfile.TemporaryDirectory() as folder, Mosquitto() as broker:
        port = broker.port
        config = write_config(Path(folder), port)
        command = [
            *("simulate", *(str(data / name) for name in FILES), "--config", str(config)),
            *("--label", "Occupancy", "--label-map", "0=empty,1=occupied", "--label-delay", "60"),
            *("--loss", "0.3", "--say-missing", "--speed", args.speed, "--seed", args.seed),
            "--json",
        ]
        start = time.monotonic()
        with running_gateway(config), contextlib.redirect_stdout(io.StringIO()) as output:
            if failure := edge_runtime(command):
                return failure
            result = json.loads(output.getvalue())
            result |= label_counts(config, sent=result["labels"])
    result["seconds"] = round(time.monotonic() - start)
    result["min_accuracy"] = TARGET
    result["passed"] = (result["second_half_accuracy"] or 0) >= TARGET
    print(json.dumps(result, indent=2))
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
