"""Publishes steps at their own pace, or a multiple of it, and sends each label when it is due."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import orjson
from paho.mqtt.client import Client, MQTTMessageInfo

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.harness.faults import Message, Step
from edge_runtime.harness.faults.steps import Waiting
from edge_runtime.harness.live.encoder import Publication
from edge_runtime.harness.live.pairing import ByCount, ByTime, Pair, Pairing

LABEL_TOPIC = "sim/label"  # when there is no config to name one
MOST_UNCONFIRMED = 500  # paho would queue without limit
BROKER_TIMEOUT = 30.0


class Player:
    def __init__(
        self,
        client: Client,
        encode: Callable[[Sequence[Message]], list[Publication]],
        model: ModelConfig | None = None,
        speed: float = 1.0,
        on_label: Callable[[Target], object] = lambda label: None,
    ) -> None:
        """An infinite `speed` goes as fast as the gateway answers: on a timer, one row a frame."""
        self.messages = self.labels = 0
        self._client, self._encode, self._model, self._speed = client, encode, model, speed
        self._late: Waiting[dict[str, Any]] = Waiting()
        self._on_label = on_label
        self._unconfirmed: deque[MQTTMessageInfo] = deque()
        self._pairing = Pairing()
        if model:
            every = model.every
            self._pairing = ByTime(client, model, every) if every else ByCount(client, model)

    def play(self, steps: Iterable[Step], seconds: float = math.inf) -> Iterator[Pair]:
        """Each step with the gateway's answer to it, in order, for at most `seconds`."""
        start = time.monotonic()
        follows_timer = self._speed == math.inf and isinstance(self._pairing, ByTime)
        for step in steps:
            due = min(start + step.elapsed / self._speed, start + seconds)
            yield from self._settle(None if follows_timer else due)
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            if time.monotonic() >= start + seconds:
                break
            publications = self._encode(step.messages)
            for topic, payload in publications:
                self._publish(topic, payload, qos=0)
            self.messages += len(publications)
            self._pairing.sent(step, publications)
        yield from self._settle(None)
        self._send_labels(self._late.remaining())
        self._confirm(leave=0)

    def _settle(self, next_due: float | None) -> Iterator[Pair]:
        for step, answer in self._pairing.settle(next_due):
            yield step, answer
            if step.label is not None and (answer or not self._model):
                frame = {"id": answer.id} if answer else {"time": time.time()}
                self._late.put({**frame, "label": step.label}, step, step.label_wait)
            self._send_labels(self._late.due(step))

    def _send_labels(self, labels: Iterable[dict[str, Any]]) -> None:
        topic = self._model.label_topic if self._model else LABEL_TOPIC
        for label in labels:
            self._publish(topic, orjson.dumps(label), qos=1)
            self._on_label(label["label"])
            self.labels += 1

    def _publish(self, topic: str, payload: bytes, qos: int) -> None:
        self._unconfirmed.append(self._client.publish(topic, payload, qos))
        self._confirm(leave=0 if self._unconfirmed[-1].rc else MOST_UNCONFIRMED)

    def _confirm(self, leave: int) -> None:
        try:
            while len(self._unconfirmed) > leave:
                sent = self._unconfirmed.popleft()
                sent.wait_for_publish(BROKER_TIMEOUT)
                if not sent.is_published():
                    raise RuntimeError("timed out")
        except RuntimeError:
            raise InputError(f"lost the broker after {self.messages:,} messages.") from None
