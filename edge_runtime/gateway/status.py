"""A status's content, and when it is published. docs/topics.md lists the fields.

A model that lists no places has one status. Otherwise it has its own, and one for each place.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from edge_runtime.core.suspects import by_sensor, named_estimates, suspects_of
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.own_topics import OwnTopics
from edge_runtime.gateway.problems import Problems
from edge_runtime.sensing.health import describe_sensor, health
from edge_runtime.store.summary import place_labels

PUBLISH_EVERY = 60.0  # even when there is no news, since ages and counts move
WARM_UP_STEPS = 20
MOST_PLACE_PROBLEMS = 10  # in a model's status; each place's own has them all
Fields = dict[str, Any]


class _Publisher:
    def __init__(self, topics: OwnTopics, topic: str) -> None:
        self._topics, self._topic = topics, topic
        self._published_at = -math.inf
        self._news: object = None

    def publish_if_due(self, news: object, describe: Callable[[], Fields]) -> None:
        now = time.monotonic()
        is_due = news != self._news or now - self._published_at > PUBLISH_EVERY
        if is_due and self._topics.publish(self._topic, orjson.dumps(describe()), retain=True):
            self._news, self._published_at = news, now

    def forget_published(self) -> None:
        self._news = None


class PlaceStatus(_Publisher):
    def __init__(self, place: LivePlace, problems: Problems) -> None:
        super().__init__(place.topics, place.config.topic("status"))
        self._place, self._problems = place, problems
        self._rejected = [0] * len(place.engine.sensors)

    def describe(self, **about: object) -> Fields:
        place, engine = self._place, self._place.engine
        fields = {
            "state": engine.state.value,
            "state_held_by": engine.state.held_by,
            "predictions": place.predictions,
            "frames_not_stored": place.writer.lost,
            "sensor_model_version": place.sensor_model.number,
            "warm_up": round(engine.assessment.warm_up, 3),
            "score": round(engine.assessment.score, 3),
            "suspects": list(suspects_of(place.config, engine.assessment)),
            "sensors": self._describe_sensors(time.monotonic()),
        }
        return about | fields | self._of_a_listed_place()

    def news(self) -> object:
        engine, now = self._place.engine, time.monotonic()
        self._log_rejections()
        return (
            [health(sensor, now) for sensor in engine.sensors],
            (set(engine.assessment.lying), int(engine.assessment.warm_up * WARM_UP_STEPS)),
            (engine.state.value, engine.state.held_by, sum(self._rejected)),
            self._of_a_listed_place(),
        )

    def _of_a_listed_place(self) -> Fields:
        place, model = self._place, self._place.model
        if not place.config.place:
            return {}
        differing = model.versions.model.adaptations if model.versions.model else ()
        labels = place_labels(place.config.place, model.labels.by_place, differing)
        return labels | {"problems": self._problems.own_messages(place.title)}

    def _describe_sensors(self, now: float) -> Fields:
        engine, config = self._place.engine, self._place.config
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
        for at, sensor in enumerate(self._place.engine.sensors):
            if sensor.rejected > self._rejected[at]:
                self._rejected[at] = sensor.rejected
                name = f"{self._place.title}.{sensor.config.name}"
                fault = f"{name}: payload rejected ({sensor.rejected} so far): {sensor.rejection}"
                self._problems.mention(name, fault)


class ModelStatus:
    """`shared` gives the fields that the gateway knows, and the model does not."""

    def __init__(self, model: LiveModel, problems: Problems, shared: Callable[[], Fields]) -> None:
        self.places: dict[str, PlaceStatus] = {}
        self.topics: OwnTopics | None = None
        self._model, self._problems, self._shared = model, problems, shared
        self._own: _Publisher | None = None
        self._counted: tuple[int, int, int] | None = None  # label changes, version and cursor

    def publish_apart(self, topics: OwnTopics, topic: str) -> None:
        """For a model that lists places."""
        self.topics, self._own = topics, _Publisher(topics, topic)

    def describe(self) -> Fields:
        if self._own is None:
            return self.describe_at("")
        places = {name: each.describe() for name, each in self.places.items()}
        return self._describe_own() | {"places": places}

    def describe_at(self, place: str) -> Fields:
        return self._describe_own() | self.places[place].describe()

    async def count_labels(self, *, exact: bool = False) -> None:
        model = self._model
        counted = model.labels.changes, model.versions.number, model.cursor
        if exact or counted != self._counted or model.labels.is_quality_due:
            await model.labels.refresh_summary(exact=exact)
            self._counted = counted

    async def publish_if_due(self) -> None:
        await self.count_labels()
        shared = self._shared()
        news = self._counted, shared["learner"], self._model.labels.by_place, self._all_problems()
        if self._own is None:
            only = self.places[""]
            return only.publish_if_due((news, only.news()), self.describe)
        self._own.publish_if_due(news, self._describe_own)
        about = self._about() | {key: shared[key] for key in ("gateway", "instance")}
        for each in self.places.values():
            each.publish_if_due(each.news(), partial(each.describe, **about))

    def forget_published(self) -> None:
        for each in filter(None, [self._own, *self.places.values()]):
            each.forget_published()

    def _about(self) -> Fields:
        return {
            "time": time.time(),
            # The version that the counts belong to, which the served one may just have passed.
            "model_version": self._counted[1] if self._counted else self._model.versions.number,
            "task": self._model.config.spec.task,
        }

    def _describe_own(self) -> Fields:
        model, places = self._model, self._model.places.values()
        return {
            **self._about(),
            "state": None,
            "predictions": sum(each.predictions for each in places),
            "frames_not_stored": sum(each.writer.lost for each in places),
            **model.labels.summary,
            **model.labels.save(),
            **({"differing": model.versions.differing} if self._own else {}),
            **self._shared(),
            "problems": self._all_problems(),
        }

    def _all_problems(self) -> list[str]:
        titles = (each.title for name, each in self._model.places.items() if name)
        at_places = [text for title in titles for text in self._problems.own_messages(title)]
        more = len(at_places) - MOST_PLACE_PROBLEMS
        rest = [f"{self._model.name}: its places have {more} more problems."] if more > 0 else []
        return self._problems.messages(self._model.name) + at_places[:MOST_PLACE_PROBLEMS] + rest
