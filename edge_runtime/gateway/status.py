"""A model's status: its content, and when it is published. docs/topics.md lists the fields."""

import math
import time
from typing import Any

import orjson

from edge_runtime.gateway.label_queue import LabelQueue
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.gateway.supervisor import Supervisor
from edge_runtime.sensing.health import describe_sensor, health

PUBLISH_EVERY = 60.0  # even when there is no news, since ages and counts move


class ModelStatus:
    def __init__(
        self, desk: LabelQueue, link: SensorLink, supervisor: Supervisor, problems: Problems
    ) -> None:
        self._desk, self._model = desk, desk.model
        self._link, self._supervisor, self._problems = link, supervisor, problems
        self._published_at = -math.inf
        self._published: object = None
        self._rejected = [0] * len(self._model.sensors)
        link.on_opened.append(self._forget)

    def describe(self) -> dict[str, Any]:
        model, desk, now = self._model, self._desk, time.monotonic()
        return {
            "time": time.time(),
            "state": model.state,
            "predictions": model.predictions,
            "frames_not_stored": model.writer.lost,
            "model_version": model.versions.number,
            **desk.summary,
            "labels_refused": dict(desk.refused),
            "last_refusal": desk.last_refusal,
            "sensors": {each.config.name: describe_sensor(each, now) for each in model.sensors},
            "learner": self._supervisor.status(),
            "messages": dict(self._link.counts),
            "problems": list(self._problems.current.values()),
        }

    async def publish_if_due(self) -> None:
        model, now = self._model, time.monotonic()
        self._log_rejections()
        healths = [health(sensor, now) for sensor in model.sensors]
        news = healths, self._supervisor.status(), dict(self._problems.current)
        due = model.changed or news != self._published or now - self._published_at > PUBLISH_EVERY
        if due and self._link.connected:
            if model.changed:
                model.changed = False
                await self._desk.refresh_summary()
            self._published, self._published_at = news, now
            topic = model.config.topic("status")
            self._link.publish(topic, orjson.dumps(self.describe()), retain=True)

    def _log_rejections(self) -> None:
        for at, sensor in enumerate(self._model.sensors):
            if sensor.rejected > self._rejected[at]:
                self._rejected[at] = sensor.rejected
                self._model.changed = True
                name = f"{self._model.config.name}.{sensor.config.name}"
                fault = f"{name}: payload rejected ({sensor.rejected} so far): {sensor.rejection}"
                self._problems.mention(name, fault)

    def _forget(self) -> None:
        self._published = None
