"""A model's status: its content, and when it is published. docs/topics.md lists the fields."""

import math
import time
from collections.abc import Callable
from typing import Any

import orjson

from edge_runtime.core.suspects import by_sensor, named_estimates, suspects_of
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.sensing.health import describe_sensor, health

PUBLISH_EVERY = 60.0  # even when there is no news, since ages and counts move
WARM_UP_STEPS = 20


class ModelStatus:
    def __init__(
        self, model: LiveModel, problems: Problems, shared: Callable[[], dict[str, Any]]
    ) -> None:
        """`shared` gives the fields that are the same for all of the gateway's models."""
        self._model, self._problems, self._shared = model, problems, shared
        self._published_at = -math.inf
        self._published: object = None
        self._counted: tuple[int, int] | None = None  # the label changes, and the version
        self._rejected = [0] * len(model.engine.sensors)

    def describe(self) -> dict[str, Any]:
        model, now = self._model, time.monotonic()
        assessment = model.engine.assessment
        return {
            "time": time.time(),
            "state": model.engine.state.value,
            "state_held_by": model.engine.state.held_by,
            "predictions": model.predictions,
            "frames_not_stored": model.writer.lost,
            # The version that the counts belong to, which the served one may just have passed.
            "model_version": self._counted[1] if self._counted else model.versions.number,
            "task": model.config.spec.task,
            "sensor_model_version": model.sensor_model.number,
            "warm_up": round(assessment.warm_up, 3),
            "score": round(assessment.score, 3),
            "suspects": list(suspects_of(model.config, assessment)),
            **model.labels.summary,
            **model.labels.save(),
            "sensors": self._describe_sensors(now),
            **self._shared(),
            "problems": self._problems.messages(model.name),
        }

    async def count_labels(self, *, exact: bool = False) -> None:
        counted = self._model.labels.changes, self._model.versions.number
        if exact or counted != self._counted:
            await self._model.labels.refresh_summary(exact=exact)
            self._counted = counted

    async def publish_if_due(self) -> None:
        model, now = self._model, time.monotonic()
        self._log_rejections()
        await self.count_labels()
        assessment = model.engine.assessment
        news = (
            [health(sensor, now) for sensor in model.engine.sensors],
            (set(assessment.lying), int(assessment.warm_up * WARM_UP_STEPS)),
            (
                self._counted,
                model.engine.state.value,
                model.engine.state.held_by,
                sum(self._rejected),
            ),
            (self._shared()["learner"], self._problems.messages(model.name)),
        )
        if news != self._published or now - self._published_at > PUBLISH_EVERY:
            self._published, self._published_at = news, now
            status = orjson.dumps(self.describe())
            model.topics.publish(model.config.topic("status"), status, retain=True)

    def forget_published(self) -> None:
        self._published = None

    def _describe_sensors(self, now: float) -> dict[str, Any]:
        engine, config = self._model.engine, self._model.config
        assessment, sensor_model = engine.assessment, engine.sensor_model
        lies, suspects = by_sensor(config, assessment.lying), suspects_of(config, assessment)
        missing = sensor_model.estimates() if sensor_model else {}
        estimates = named_estimates(config, {**missing, **assessment.estimates})
        return {
            (name := sensor.config.name): {
                **describe_sensor(sensor, now, lies.get(name)),
                "suspect": suspects.get(name),
                "estimate": estimates.get(name),
            }
            for sensor in engine.sensors
        }

    def _log_rejections(self) -> None:
        for at, sensor in enumerate(self._model.engine.sensors):
            if sensor.rejected > self._rejected[at]:
                self._rejected[at] = sensor.rejected
                name = f"{self._model.name}.{sensor.config.name}"
                fault = f"{name}: payload rejected ({sensor.rejected} so far): {sensor.rejection}"
                self._problems.mention(name, fault)
