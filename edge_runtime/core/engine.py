"""The engine: messages, labels and the time go in, and events come out.

It does no I/O, and the same calls give the same events. The gateway feeds it from a broker, and
`train` and `evaluate` from files, so they cannot disagree. This part shares out what all models
have in common, the messages and their connection; model_engine.py does the rest.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from edge_runtime.core.events import Event
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.sensing.router import Router


class Engine:
    def __init__(self, models: Iterable[ModelEngine] = ()) -> None:
        self.ignored = 0  # messages that no sensor reads
        self._triggered: list[ModelEngine] = []
        self.router = Router()
        self.set_models(models)

    def set_models(self, models: Iterable[ModelEngine]) -> None:
        self.models = list(models)
        self.router = Router([model.config.label_topic for model in self.models], self.router)
        for model in self.models:
            trigger = partial(self._triggered.append, model)
            for sensor in model.sensors:
                self.router.add(sensor, trigger if sensor in model.triggers else None)

    def receive(
        self,
        topic: str,
        payload: bytes,
        now: float,
        wall: float,
        retained: bool = False,
        age: float = 0.0,
    ) -> Sequence[Event]:
        """Take a sensor message, which may have been on its way for `age` seconds."""
        if not self.router.deliver(topic, payload, now - age, wall - age, retained):
            self.ignored += 1
        if not self._triggered:
            return ()
        events = [event for model in self._triggered for event in model.tick(now, wall)]
        self._triggered.clear()
        return events

    def advance(self, now: float) -> list[Event]:
        return self._from_each(lambda model: model.advance(now))

    def confirm(self, until: float) -> list[Event]:
        return self._from_each(lambda model: model.confirm(until))

    def stall(self, is_stalled: bool) -> list[Event]:
        return self._from_each(lambda model: model.stall(is_stalled))

    def lose_messages(self) -> list[Event]:
        self.router.lose_messages()
        return self._from_each(ModelEngine.lose_messages)

    def _from_each(self, call: Callable[[ModelEngine], list[Event]]) -> list[Event]:
        return [event for model in self.models for event in call(model)]
