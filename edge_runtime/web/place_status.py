"""The present as the page shows it: one place in full, or all of them in brief."""

import shlex
import time
from collections.abc import Sequence
from typing import Any

import orjson

from edge_runtime import __version__
from edge_runtime.config.settings import SensorConfig
from edge_runtime.core.suspects import by_sensor, suspects_of
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.label_link import SESSION_LOST
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.sensing.health import HEALTHY, health
from edge_runtime.sensing.sensor import Sensor

Fields = dict[str, Any]


def hears_broker(gateway: Gateway) -> bool:
    """A broker that has stopped answering keeps its connections open for minutes."""
    return gateway.is_connected and not gateway.problems.has("stall")


def describe_place(gateway: Gateway, place: LivePlace) -> Fields:
    config, labels, status = place.config, place.model.labels, gateway.place_status(place.title)
    if config.place:  # its own count is shown beside the model's, and no other place's quality
        own = labels.by_place.get(config.place, {})
        status |= {**labels.summary, "quality": own.get("quality")}
    device = place.engine.device
    left_out = left_out_of_messages(place.engine.sensors, time.monotonic())
    return {
        **status,
        **_about(gateway),
        **_model(place),
        "problems": gateway.problems.messages(config.name, place.title),
        "models": list(gateway.models),
        "model": place.title,
        "places": len(gateway.places),
        "every": config.every,
        "label_window": config.label_window,
        "label_changes": labels.changes,
        "is_listed": bool(config.place),
        "can_answer": _can_answer(place),
        "model_option": options_for(place),
        "prediction": _prediction(place),
        "alarms": place.alarms.entries,
        "is_alarm": place.engine.assessment.is_alarm,
        # A list, since JavaScript reorders an object's keys that look like numbers.
        "sensors": [
            {
                **described,
                **_source(place, sensor.config),
                "gives_labels": device is not None and sensor is device.sensor,
                "overheard": described["health"] == "waiting" and bool(sensor.overheard),
                "is_left_out": sensor in left_out,
            }
            for sensor, described in zip(
                place.engine.sensors, status["sensors"].values(), strict=True
            )
        ],
    }


def describe_places(gateway: Gateway) -> Fields:
    now = time.monotonic()
    models = gateway.models.values()
    return {
        **_about(gateway),
        "problems": gateway.problems.messages(*(m.name for m in models if "" not in m.places), ""),
        "models": {place.config.name: _model(place) for place in gateway.places.values()},
        "places": [_in_brief(place, now) for place in gateway.places.values()],
    }


def left_out_of_messages(sensors: Sequence[Sensor], now: float) -> set[Sensor]:
    """Those that have gone stale, while their device's messages still bring others' readings."""

    def device(sensor: Sensor) -> tuple[str, str]:
        return sensor.config.topic, repr(sorted(sensor.config.match.items()))

    fresh = (each for each in sensors if each.fresh(now) is not None)
    heard = {device(each): each.measured_at for each in sorted(fresh, key=lambda s: s.measured_at)}
    return {
        each
        for each in sensors
        if each.received
        and heard.get(device(each), each.measured_at) > each.measured_at + each.max_age
    }


def options_for(place: LivePlace, with_place: bool = False) -> str:
    """What names it on a command line."""
    options = ["--model", place.config.name]
    return shlex.join(
        options + ["--place", place.config.place] * bool(with_place and place.config.place)
    )


def _can_answer(place: LivePlace) -> bool:
    return place.engine.answering_model is not None or place.config.spec.task == "watch"


def _about(gateway: Gateway) -> Fields:
    return {
        "gateway": gateway.name,
        "connected": hears_broker(gateway),
        "software": __version__,
        "lost_labels": gateway.problems.has(SESSION_LOST),
    }


def _model(place: LivePlace) -> Fields:
    spec = place.config.spec
    return {"task": spec.task, "classes": spec.classes, "unit": spec.unit}


def _in_brief(place: LivePlace, now: float) -> Fields:
    config, engine, served = place.config, place.engine, place.model.versions.model
    lies = by_sensor(config, engine.assessment.lying)
    healths = [health(sensor, now, lies.get(sensor.config.name)) for sensor in engine.sensors]
    return {
        "title": place.title,
        "model": config.name,
        "state": engine.state.value,
        "can_answer": _can_answer(place),
        "warm_up": round(engine.assessment.warm_up, 3),
        "sensors": len(healths),
        "broken": sum(each not in HEALTHY for each in healths),
        "suspects": list(suspects_of(config, engine.assessment)),
        "differs": served is not None and config.place in served.adaptations,
    }


def _prediction(place: LivePlace) -> Fields | None:
    if place.engine.latest is None:
        return None
    latest = place.engine.latest.prediction
    output = [] if latest.output is None else latest.output.tolist()
    return {
        "time": latest.frame.time,
        "label": latest.answer,
        "probabilities": output,
        "range": output[1:] if place.config.spec.task == "estimate" else None,
        "model_version": latest.model_version,
        "reason": latest.reason,
        "unfamiliar": latest.is_unfamiliar,
    }


def _source(place: LivePlace, sensor: SensorConfig) -> Fields:
    wanted = [f"the field `{sensor.field}`"] * bool(sensor.field)
    wanted += [f"`{key} = {orjson.dumps(value).decode()}`" for key, value in sensor.match.items()]
    return {
        "name": sensor.name,
        "topic": sensor.topic,
        "looks_for": " and ".join(wanted) or "a value",
        "stand_in": place.config.topic(f"value/{sensor.name}") if sensor.stand_in else None,
    }
