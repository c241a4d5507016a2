"""Try the edge-runtime of a virtual environment, from an empty folder. See check-install.sh.

This script's own Python needs the `demo` extra. It lends the broker, and trains for an
environment that has no torch.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import connected
from edge_runtime.harness.broker import embedded_broker, free_port

CONFIG = """
broker = {{ port = {port} }}
page = {{ port = {page} }}
[models.room]
classes = ["dark", "lit"]
trigger = ["light"]
sensors.light = {{ topic = "room/light" }}
"""
PATIENCE = 180.0
DEMO_SECONDS = "30"


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.5)


def export_a_model(python: str | Path) -> None:
    Path("laptop.toml").write_text('state_dir = "laptop"' + Path("room.toml").read_text())
    Path("past.csv").write_text("light,label\n" + "10,dark\n400,lit\n" * 30)
    output_of(python, "-m", "edge_runtime", "train", "laptop.toml", "past.csv", "--label", "label")
    output_of(python, "-m", "export", "laptop.toml", "-o", "room.onnx")


def serve(program: Path, port: int, page: int, counter: str) -> None:
    """The imported model must answer rightly, and a label must raise `counter`."""
    answers: list[Any] = []

    def status() -> Any:
        return json.loads(output_of(program, "status", "room.toml", "--json"))

    output_of(program, "import", "room.toml", "room.onnx")
    with (
        connected(BrokerConfig(port=port)) as client,
        subprocess.Popen([program, "run", "room.toml"]) as gateway,
    ):

        def is_answered() -> bool:
            client.publish("room/light", "400")
            return bool(answers) and answers[-1].get("label") == "lit"

        try:
            wait_for("the gateway", lambda: status().get("connected"))
            client.on_message = lambda _c, _d, message: answers.append(json.loads(message.payload))
            client.subscribe("edge/room/prediction")
            wait_for("a right prediction", is_answered)
            client.publish("edge/room/label", json.dumps({"id": answers[-1]["id"], "label": "lit"}))
            wait_for(counter, lambda: status()["models"]["room"][counter])
            urlopen(f"http://127.0.0.1:{page}/").close()  # its files must be in the package
        finally:
            gateway.terminate()


def main() -> None:
    programs = Path(sys.argv[1]).absolute() / "bin"
    python, program = programs / "python", programs / "edge-runtime"
    with tempfile.TemporaryDirectory() as folder, chdir(folder), embedded_broker() as port:
        page = free_port()
        Path("room.toml").write_text(CONFIG.format(port=port, page=page))
        if subprocess.run([python, "-c", "import torch"], capture_output=True).returncode:
            export_a_model(sys.executable)
            serve(program, port, page, "labels_stored")
            print("Without torch: served an imported file, and stored a label.")
            return
        export_a_model(python)
        serve(program, port, page, "labels_learned")
        print("Trained, exported, served, and learned a label.")
        demo = json.loads(output_of(program, "demo", "--seconds", DEMO_SECONDS, "--json"))
        if not (demo["predictions"] and demo["labels_learned"]):
            sys.exit(f"The demo did not learn: {demo}")
        print(f"The demo made {demo['predictions']} predictions, learned {demo['labels_learned']}.")


if __name__ == "__main__":
    main()
