"""Which of a gateway's predictions belongs to which published row.

Labels name a frame by its id, so they join the right one at any speed. A row whose frame is in
doubt is paired with none: a wrong label does more harm than a lost one.
"""

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from paho.mqtt.client import Client, MQTTMessage

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.harness.faults import Step
from edge_runtime.harness.live.encoder import Publication
from edge_runtime.sensing.router import Router
from edge_runtime.sensing.sensor import Sensor

PATIENCE = 5.0  # a gateway that is silent for this long is taken to be away
QUIET = 0.5  # after this much silence, no prediction is still on its way
TRANSIT = 0.05  # a row may take this long to reach the gateway: Mosquitto batches small packets
MOST_IN_FLIGHT = 200  # frames; far below the 1,000 messages at which Mosquitto starts to drop

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    id: int
    time: float  # by the gateway's clock
    label: Target | None
    missing: list[str]
    model_version: int
    suspects: list[str]
    estimates: dict[str, dict[str, float]]
    low: float | None
    high: float | None
    arrived: float  # by our monotonic clock


Pair = tuple[Step, Answer | None]


class Pairing:
    """The base pairs nothing, and serves when there is no config to name a gateway."""

    def __init__(self) -> None:
        self._rows: deque[tuple[Step, float]] = deque()

    def sent(self, step: Step, publications: Sequence[Publication]) -> None:
        self._rows.append((step, 0))

    def settle(self, next_due: float | None) -> Iterator[Pair]:
        """The rows that are decided before the next is due. With None, wait for all of them."""
        while self._rows:
            yield self._rows.popleft()[0], None


class _Listening(Pairing):
    def __init__(self, client: Client, model: ModelConfig) -> None:
        super().__init__()
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._topic = model.topic("prediction")
        self._is_away = False
        subscribed = threading.Event()
        client.on_subscribe = lambda *_: subscribed.set()
        client.message_callback_add(self._topic, self._receive)
        client.subscribe(self._topic)
        if not subscribed.wait(PATIENCE):
            raise InputError(f"the broker did not confirm the subscription to {self._topic}.")

    def _receive(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            fields: dict[str, Any] = {"suspects": [], "estimates": {}, "low": None, "high": None}
            fields |= orjson.loads(message.payload)
            fields["label"] = fields["value" if "value" in fields else "label"]
            values = {name: fields[name] for name in Answer._fields[:-1]}
            self._answers.put(Answer(**values, arrived=time.monotonic()))
        except (ValueError, KeyError, TypeError):
            pass  # not a gateway's message; an exception here would end paho's thread

    def _next(self, timeout: float) -> Answer | None:
        try:
            return self._answers.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None

    def _note_away(self) -> None:
        if not self._is_away:
            log.warning(
                "no prediction on %s: labels are sent only while a gateway runs", self._topic
            )
        self._is_away = True


class ByCount(_Listening):
    """For a triggered model. The gateway's own router says how many frames each row makes."""

    def __init__(self, client: Client, model: ModelConfig) -> None:
        super().__init__(client, model)
        self._expected = 0
        self._router = Router()
        for sensor in model.present_sensors:
            if sensor.name in model.trigger:
                self._router.add(Sensor(sensor), self._count)
        self._messages = 0

    def _count(self) -> None:
        self._expected += 1

    def sent(self, step: Step, publications: Sequence[Publication]) -> None:
        before = self._expected
        for topic, payload in publications:
            self._router.deliver(topic, payload, 0.0, 0.0)
        self._messages += len(publications)
        self._rows.append((step, self._expected - before))

    def settle(self, next_due: float | None) -> Iterator[Pair]:
        is_behind = next_due is not None and next_due <= time.monotonic()
        if is_behind and max(self._messages, len(self._rows)) < MOST_IN_FLIGHT:
            return
        answers = self._collect()
        self._expected = self._messages = 0
        while self._rows:
            step, frames = self._rows.popleft()
            own = [answers.popleft() for _ in range(int(frames)) if answers]
            yield step, own[-1] if own else None

    def _collect(self) -> deque[Answer]:
        """One answer for each frame in flight, or none if the count does not come out."""
        answers: deque[Answer] = deque()
        while not self._is_away and len(answers) < self._expected:
            if answer := self._next(PATIENCE):
                answers.append(answer)
            else:
                self._note_away()
        if not self._answers.empty():  # the gateway is back, or something else triggers it too
            give_up = time.monotonic() + PATIENCE
            while self._next(QUIET) and time.monotonic() < give_up:
                pass
            self._is_away = False
            return deque()
        return deque() if self._is_away else answers


class ByTime(_Listening):
    """For a model on a timer. A frame belongs to the last row that was sent before it was made."""

    def __init__(self, client: Client, model: ModelConfig, every: float) -> None:
        super().__init__(client, model)
        self._every = every
        self._lag = math.inf  # the least of arrival minus frame time relates the two clocks

    def sent(self, step: Step, publications: Sequence[Publication]) -> None:
        self._rows.append((step, time.monotonic()))

    def settle(self, next_due: float | None) -> Iterator[Pair]:
        patience = self._every + (0 if self._is_away and next_due is None else PATIENCE)
        until = time.monotonic() + patience if next_due is None else next_due
        while (self._rows or next_due) and (answer := self._next(until - time.monotonic())):
            self._is_away = False
            lag = answer.arrived - answer.time
            self._lag = min(self._lag, lag) if lag - self._lag < PATIENCE else lag  # or it jumped
            yield from self._pair(answer, made=answer.time + self._lag)
        for step in self._sent_before(time.monotonic() - patience):
            self._note_away()
            yield step, None

    def _pair(self, answer: Answer, made: float) -> Iterator[Pair]:
        steps = self._sent_before(made - min(TRANSIT, self._every / 2))
        # Rows that were still on their way may be in the frame too, so their class must agree.
        rivals = [step for step, sent in self._rows if sent <= made]
        truths = {step.origin.truth for step in steps[-1:] + rivals if step.origin}
        for step in steps:
            yield step, answer if step is steps[-1] and len(truths) <= 1 else None

    def _sent_before(self, moment: float) -> list[Step]:
        steps = []
        while self._rows and self._rows[0][1] <= moment:
            steps.append(self._rows.popleft()[0])
        return steps
