"""A real gateway process on a Mosquitto, and what it costs."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

import psutil
from paho.mqtt.client import Client

from edge_runtime.config.load import load_config
from edge_runtime.config.settings import BrokerConfig
from edge_runtime.gateway.client import new_client
from edge_runtime.gateway.control_socket import ask_gateway
from edge_runtime.store.folder import StateFolder

SENSORS = ("temperature", "humidity", "light", "co2", "humidity_ratio")
KEY = "k" * 32
MB = 1e6


def connect(port: int) -> Client:
    client = new_client(BrokerConfig(port=port))
    client.connect("127.0.0.1", port)
    client.loop_start()
    return client


class Rig:
    def __init__(self, folder: Path, port: int, places: list[str], is_shared: bool = False) -> None:
        lines = [f"broker.port = {port}", "[models.room]", 'classes = ["empty", "occupied"]']
        lines += [f"places = {json.dumps(places)}"]
        lines += ['share = { role = "learner", key_file = "key" }'] * is_shared
        lines += [f'sensors.{s} = {{ topic = "site/{{place}}", field = "{s}" }}' for s in SENSORS]
        (folder / "key").write_text(KEY)
        self._path = folder / "gateway.toml"
        self._path.write_text("\n".join(lines))
        self.config = load_config(self._path)

    def __enter__(self) -> Self:
        began, command = time.monotonic(), [sys.executable, "-m", "edge_runtime", "run", self._path]
        self._running = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        if not any("is ready" in line for line in self._running.stderr):
            raise RuntimeError("the gateway did not start")
        self.start_seconds = time.monotonic() - began
        self.process = psutil.Process(self._running.pid)
        return self

    def __exit__(self, *_: object) -> None:
        began = time.monotonic()
        self._running.terminate()
        self._running.communicate()
        self.stop_seconds = time.monotonic() - began

    def status(self) -> dict[str, Any]:
        return ask_gateway(StateFolder(self.config.state_dir))["models"]["room"]

    def cpu_seconds(self) -> tuple[float, float]:
        """The gateway's, and its learner process's."""
        own, children = self.process.cpu_times(), self.process.children()
        return sum(own[:2]), sum(own[2:4]) + sum(sum(each.cpu_times()[:4]) for each in children)

    def memory(self) -> tuple[float, float]:
        children = self.process.children()
        return self.process.memory_info().rss / MB, sum(c.memory_info().rss for c in children) / MB

    def written(self) -> float:
        processes = [self.process, *self.process.children()]
        return sum(each.io_counters().write_bytes for each in processes) / MB
