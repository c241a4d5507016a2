"""A model's entities, as Home Assistant's MQTT discovery describes them.

Users' names appear only as JSON values. Topics, ids and templates hold `safe_id`s of them.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from edge_runtime import __version__
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import LARGEST_LABEL
from edge_runtime.core.steady_state import UNKNOWN

READINGS_LEAF = "home_assistant"
AVAILABILITY_LEAF = "home_assistant_availability"
ENABLED_SENSORS = 30  # the health of further sensors is there to be switched on
# Home Assistant takes these states to mean that there is none.
RESPELLED = {"None": "none", "unknown": "Unknown", "unavailable": "Unavailable"}
Entity = tuple[str, str, dict[str, Any]]  # its platform, its id within the device, its settings


def safe_id(name: str) -> str:
    """Letters, digits, _ and - alone, and different for different names."""
    plain = re.sub(r"[^a-zA-Z0-9_]", "_", name)[:40]
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def health_key(sensor: str) -> str:
    return f"health_{safe_id(sensor)}"


def device_id(model: ModelConfig) -> str:
    """Without the gateway's name, so that entities follow a model to another gateway."""
    return f"edge_runtime_{safe_id(model.title)}"


def discovery_messages(
    prefix: str, model: ModelConfig, sensors: Sequence[str], availability_topic: str
) -> dict[str, dict[str, Any]]:
    """Each entity's config, by its topic."""
    device = device_id(model)
    shared = {
        "origin": {"name": "edge-runtime", "sw_version": __version__},
        "device": {
            "identifiers": [device],
            "name": f"{model.name} {model.place}".rstrip(),
            **({"suggested_area": model.place} if model.place else {}),
            "manufacturer": "edge-runtime",
            "model": model.spec.model,
            "sw_version": __version__,
        },
    }
    # While the state is unknown, only the entities that say why stay available.
    own = [{"topic": availability_topic}, {"topic": model.topic(AVAILABILITY_LEAF)}]
    with_state: dict[str, Any] = {"availability": own, "availability_mode": "all"}
    with_gateway = {"availability_topic": availability_topic}
    answers = {"classify": _classify, "estimate": _estimate, "watch": _watch}[model.spec.task](
        model
    )
    entities = [
        *((each, with_state) for each in [*answers, *_buttons(model)]),
        *((each, with_gateway) for each in [*_health(model, sensors), *_suspects(model)]),
    ]
    return {
        f"{prefix}/{platform}/{device}/{key}/config": {
            "unique_id": f"{device}.{key}",
            **settings,
            **availability,
            **shared,
        }
        for (platform, key, settings), availability in entities
    }


def _prediction(model: ModelConfig) -> Entity:
    classes = model.spec.classes
    settings = {
        "name": "Prediction",
        "icon": "mdi:head-lightbulb-outline",
        "state_topic": model.topic("state"),
        "qos": 1,
        "device_class": "enum",
        "options": [RESPELLED.get(name, name) for name in classes],
    }
    # "None" is how an entity is told that it has no state.
    spellings = {UNKNOWN: "None"} | {name: RESPELLED[name] for name in classes if name in RESPELLED}
    settings["value_template"] = "{{ " + json.dumps(spellings) + ".get(value, value) }}"
    return "sensor", "prediction", settings


def _confidence(model: ModelConfig) -> Entity:
    settings = {
        "name": "Confidence",
        "icon": "mdi:gauge",
        "state_topic": model.topic(READINGS_LEAF),
        "value_template": "{{ value_json.confidence }}",
        "unit_of_measurement": "%",
        "state_class": "measurement",
    }
    return "sensor", "confidence", settings


def _classify(model: ModelConfig) -> Iterator[Entity]:
    yield from (_prediction(model), _confidence(model))


def _estimate(model: ModelConfig) -> Iterator[Entity]:
    unit = {"unit_of_measurement": model.spec.unit} if model.spec.unit else {}
    value = {
        "name": "Value",
        "icon": "mdi:chart-bell-curve",
        "state_topic": model.topic("state"),
        "qos": 1,
        "value_template": "{{ 'None' if value == 'unknown' else value }}",
        "state_class": "measurement",
        "json_attributes_topic": model.topic(READINGS_LEAF),
        "json_attributes_template": "{{ value_json.range | tojson }}",
    }
    yield "sensor", "value", value | unit
    least, greatest = model.spec.range or (-LARGEST_LABEL, LARGEST_LABEL)
    reference = {
        "name": "Reference value",
        "icon": "mdi:tag-outline",
        "command_topic": model.label_topic,
        "mode": "box",
        "min": max(least, -LARGEST_LABEL),
        "max": min(greatest, LARGEST_LABEL),
        "step": 0.001,
        "qos": 1,
        "retain": False,
    }
    yield "number", "label", reference | unit


def _watch(model: ModelConfig) -> Iterator[Entity]:
    platform, key, state = _prediction(model)
    yield platform, key, state | {"name": "State", "icon": "mdi:eye-outline"}
    alarm = {
        "name": "Alarm",
        "device_class": "problem",
        "state_topic": model.topic("state"),
        "qos": 1,
        "value_template": "{{ 'ON' if value == 'alarm' else 'OFF' }}",
    }
    yield "binary_sensor", "alarm", alarm
    warm_up = {
        "name": "Warm-up",
        "icon": "mdi:timer-sand",
        "entity_category": "diagnostic",
        "state_topic": model.topic(READINGS_LEAF),
        "value_template": "{{ value_json.warm_up }}",
        "unit_of_measurement": "%",
    }
    yield "sensor", "warm_up", warm_up


def _suspects(model: ModelConfig) -> Iterator[Entity]:
    topic = model.topic(READINGS_LEAF)
    suspects = {
        "name": "Suspects",
        "icon": "mdi:magnify",
        "state_topic": topic,
        "value_template": "{{ (value_json.suspects | join(', '))[:255] or 'none' }}",
        "json_attributes_topic": topic,
        "json_attributes_template": "{{ {'details': value_json.details} | tojson }}",
    }
    yield "sensor", "suspects", suspects
    if model.spec.task != "watch":
        button = _button("Accept the suspects' readings", model.topic("accept"), "all")
        yield "button", "accept", button
    for sensor in (each for each in model.present_sensors if each.stand_in):
        stand_in = {
            "name": f"{sensor.name} or its estimate",
            "state_topic": model.topic(f"value/{sensor.name}"),
            "state_class": "measurement",
        }
        yield "sensor", f"value_{safe_id(sensor.name)}", stand_in


def _health(model: ModelConfig, sensors: Sequence[str]) -> Iterator[Entity]:
    topic = model.topic(READINGS_LEAF)
    problem = {
        "name": "Sensor problem",
        "device_class": "problem",
        "state_topic": topic,
        "value_template": "{{ 'ON' if value_json.failing else 'OFF' }}",
        "json_attributes_topic": topic,
        "json_attributes_template": "{{ {'sensors': value_json.failing} | tojson }}",
    }
    yield "binary_sensor", "sensor_problem", problem
    for at, name in enumerate(sensors):
        key = health_key(name)
        health = {
            "name": f"{name} health",
            "icon": "mdi:heart-pulse",
            "entity_category": "diagnostic",
            "enabled_by_default": at < ENABLED_SENSORS,
            "state_topic": topic,
            "value_template": "{{ value_json.get('" + key + "') }}",
        }
        yield "sensor", key, health


def _buttons(model: ModelConfig) -> Iterator[Entity]:
    if model.spec.task == "watch":
        yield "button", "label_normal", _button("This is normal", model.label_topic, "normal")
        return
    for name in model.spec.classes:
        button = _button(f"Label as {name}", model.label_topic, name)
        yield "button", f"label_{safe_id(name)}", button


def _button(name: str, topic: str, payload: str) -> dict[str, Any]:
    press = {"command_topic": topic, "payload_press": payload, "qos": 1, "retain": False}
    return {"name": name, "icon": "mdi:tag-outline", **press}
