"""Real parts for tests: a Mosquitto, an MQTT client and a gateway process."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict

import psutil
from paho.mqtt.client import Client as PahoClient
from paho.mqtt.enums import CallbackAPIVersion

from edge_runtime.cli.status import read_status
from edge_runtime.config.load import load_config
from edge_runtime.store.folder import StateFolder

WITHOUT_TORCH = (
    sys.executable,
    "-c",
    "import sys; sys.modules.update(torch=None, onnx=None)\n"
    "from edge_runtime.cli.main import main; sys.exit(main())",
)


def wait_for(condition, timeout=60, what=None):
    """The first truthy result of `condition`. The timeout only ends a test that has failed."""
    began, pause = time.monotonic(), 0.001
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"timed out: {what() if what else condition}"
        time.sleep(pause)
        pause = min(2 * pause, 0.05 + waited / 20, 0.25)  # asking costs both sides CPU
    return result


class Client:
    """Publishes, and collects what arrives on `topics` in `messages[topic]`."""

    def __init__(self, port, *topics, prepare=None):
        self.messages = defaultdict(list)
        self.paho = PahoClient(CallbackAPIVersion.VERSION2)
        ready = threading.Event()
        filters = [(topic, 1) for topic in topics or ["edge/#"]]
        self.paho.on_connect = lambda client, *_: client.subscribe(filters)
        self.paho.on_subscribe = lambda *_: ready.set()
        self.paho.on_message = lambda _c, _d, m: self.messages[m.topic].append(m.payload)
        self.paho.reconnect_delay_set(0.1, 0.1)
        if prepare:
            prepare(self.paho)
        self.paho.connect("127.0.0.1", port)
        self.paho.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.paho.loop_start()
        assert ready.wait(30)

    def publish(self, topic, payload, qos=1, retain=False):
        if isinstance(payload, dict | list):
            payload = json.dumps(payload)
        sent = self.paho.publish(topic, payload, qos, retain)
        if qos:
            sent.wait_for_publish(30)

    def json(self, topic, start=0):
        return [json.loads(payload) for payload in self.messages[topic][start:]]

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Gateway:
    """`edge-runtime run CONFIG` as a process. `start` returns once it is subscribed."""

    def __init__(self, config, env=None, command=(sys.executable, "-m", "edge_runtime")):
        self.config = config
        self.process = None
        self._log = config.with_suffix(".log")
        self._env = {**os.environ, **(env or {})}
        self._command = [*command, "run", config]

    def start(self, wait=True):
        before = self.log.count("is ready")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._env)
        if wait:
            self.wait_for(lambda: self.log.count("is ready") > before)
        return self

    def wait_for(self, condition):
        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(checked, what=lambda: self.log)

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def status(self, model=None):
        status = read_status(load_config(self.config, secrets=False))
        return status["models"][model] if model else status

    def folder(self, model):
        return StateFolder(load_config(self.config, secrets=False).state_dir).model(model)

    def labels(self, model):
        """The stored class of each labelled frame, by its id."""
        with self.folder(model).labels() as labels:
            return {row.frame.id: row.target for row in labels.after(0)}

    def learner(self):
        """The learner's process, while there is one."""
        return next(iter(psutil.Process(self.process.pid).children()), None)

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(30)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
