"""Home Assistant: announcing each place's entities, and feeding them at a pace fit to record.

The list of a place's config topics is itself retained on the broker. Whatever an earlier list
names and the present one does not is withdrawn.
"""

import asyncio
import math
import random
import re
import time
from contextlib import suppress
from functools import partial
from typing import Any

import orjson

from edge_runtime.config.records import as_reading
from edge_runtime.core.suspects import by_sensor, suspects_in_words, suspects_of
from edge_runtime.gateway.app import Gateway
from edge_runtime.gateway.home_assistant_entities import (
    AVAILABILITY_LEAF,
    READINGS_LEAF,
    device_id,
    discovery_messages,
    health_key,
)
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.sensor_link import SensorLink
from edge_runtime.sensing.health import health

LOOK_EVERY = 2.0
HEALTH_EVERY = 10.0  # seconds between two updates for a change of health
CONFIDENCE_EVERY = 60.0  # and for a change of confidence alone...
CONFIDENCE_STEP = 5  # ...of at least this many points
WARM_UP_STEP = 5  # points
LONGEST_FIRST_WAIT = 3600.0  # after a start, a sensor not yet heard is no fault for at most this
LONGEST_BIRTH_DELAY = 1.0  # Home Assistant asks devices not to answer its birth all at once
ANNOUNCE_GAP = 0.005  # between configs, so that predictions never queue behind hundreds
_CONFIG_TOPIC = re.compile(r"[^#+\0]+/[a-z_]+/([\w-]+)/[\w-]+/config", re.ASCII)


def attach_home_assistant(gateway: Gateway, prefix: str) -> None:
    link = gateway.link
    devices: dict[LivePlace, Device] = {}
    due = asyncio.Event()

    def follow_places() -> None:
        for place in devices.keys() - gateway.places.values():
            devices.pop(place).retire()
        for place in gateway.places.values():
            if place not in devices:
                devices[place] = Device(place, link, prefix, gateway.availability_topic)
        due.set()

    def on_status(payload: bytes, retained: bool) -> None:
        if payload == b"online" and not retained:  # a retained one comes as we connect anyway
            asyncio.get_running_loop().call_later(random.uniform(0, LONGEST_BIRTH_DELAY), due.set)

    async def announce() -> None:
        while True:
            await due.wait()
            await link.subscribed.wait()
            due.clear()
            for device in list(devices.values()):
                await device.announce()

    async def update() -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY)
            for device in devices.values() if link.connected else ():
                device.update(time.monotonic())

    link.listen(f"{prefix}/status", on_status)
    link.on_opened.append(due.set)
    gateway.on_new_models.append(follow_places)
    gateway.jobs += [announce, update]


class Device:
    """A model at one place, as Home Assistant sees it."""

    def __init__(self, place: LivePlace, link: SensorLink, prefix: str, availability: str) -> None:
        self._place, self._link = place, link
        names = [sensor.config.name for sensor in place.engine.sensors]
        self._health_keys = [health_key(name) for name in names]
        self._configs = partial(discovery_messages, prefix, place.config, names, availability)
        self._list_topic = place.config.topic(f"{READINGS_LEAF}_entities")
        self._started = time.monotonic()
        self._sent: dict[str, Any] = {}
        self._sent_at = -math.inf
        self._was_available: bool | None = None
        link.listen(self._list_topic, self._withdraw_stale)

    async def announce(self) -> None:
        self._sent, self._was_available = {}, None
        self.update(time.monotonic())
        self._publish(self._list_topic, list(configs := self._configs()))
        for topic, config in configs.items():
            self._publish(topic, config)
            await asyncio.sleep(ANNOUNCE_GAP)

    def retire(self) -> None:
        """Its entities stay, since the model may come back or move, but they show nothing."""
        self._link.stop_listening(self._list_topic)
        self._link.publish(
            self._place.config.topic(AVAILABILITY_LEAF), "offline", qos=1, retain=True
        )

    def update(self, now: float) -> None:
        if (is_available := self._is_available()) != self._was_available:
            self._was_available, topic = is_available, self._place.config.topic(AVAILABILITY_LEAF)
            self._link.publish(topic, "online" if is_available else "offline", qos=1, retain=True)
        readings = self._readings(now)
        if worth_sending(readings, self._sent, now - self._sent_at):
            self._sent, self._sent_at = readings, now
            self._publish(self._place.config.topic(READINGS_LEAF), readings)

    def _is_available(self) -> bool:
        """A model that lacks only labels keeps its buttons, or it could never get any."""
        engine = self._place.engine
        awaits_labels = not (
            engine.answering_model or engine.objection or engine.state.lacks_evidence
        )
        return awaits_labels or not engine.state.is_unknown

    def _readings(self, now: float) -> dict[str, Any]:
        engine = self._place.engine
        state, output = (
            engine.state.tracker.state,
            engine.latest and engine.latest.prediction.output,
        )
        confidence = None
        if state is not None and output is not None and not engine.state.is_unknown:
            confidence = round(100 * engine.task.confidence(output, state))
        assessment, config = engine.assessment, engine.config
        lies = by_sensor(config, assessment.lying)
        readings: dict[str, Any] = {
            "state": engine.state.value,
            "confidence": confidence,
            "warm_up": int(100 * assessment.warm_up) // WARM_UP_STEP * WARM_UP_STEP,
            "suspects": sorted(suspects_of(config, assessment)),
            "details": suspects_in_words(config, assessment),
            "failing": [],
        }
        if config.spec.task == "estimate":
            is_new = engine.state.value != self._sent.get("state") or not self._sent.get("range")
            ends = (
                dict(zip(("low", "high"), map(as_reading, output[1:]), strict=True))
                if output is not None
                else {}
            )
            readings["range"] = ends if is_new else self._sent["range"]
        for key, sensor in zip(self._health_keys, engine.sensors, strict=True):
            word = health(sensor, now, lies.get(sensor.config.name))
            readings[key] = word = "ok" if word == "late" else word  # it comes and goes too often
            early = now - self._started < min(sensor.max_age, LONGEST_FIRST_WAIT)
            if word != "ok" and not (early and word in ("waiting", "retained")):
                readings["failing"].append(sensor.config.name)
        return readings

    def _withdraw_stale(self, payload: bytes, retained: bool) -> None:
        if not retained:
            return
        configs, device = self._configs(), device_id(self._place.config)
        with suppress(ValueError, TypeError):  # not a list of ours
            for topic in orjson.loads(payload):
                found = _CONFIG_TOPIC.fullmatch(topic)
                if found and found[1] == device and topic not in configs:
                    self._link.publish(topic, b"", qos=1, retain=True)

    def _publish(self, topic: str, content: object) -> None:
        self._link.publish(topic, orjson.dumps(content), qos=1, retain=True)


def worth_sending(new: dict[str, Any], sent: dict[str, Any], seconds_since: float) -> bool:
    """Home Assistant records every change, so only a new state is sent without delay."""
    if not sent or new["state"] != sent["state"]:
        return True
    now, before = new["confidence"], sent["confidence"]
    gradual = {"confidence": None, "details": None}
    if new | gradual != sent | gradual or (now is None) != (before is None):
        return seconds_since >= HEALTH_EVERY
    has_moved = abs((now or 0) - (before or 0)) >= CONFIDENCE_STEP
    has_new_details = new.get("details") != sent.get("details")
    return seconds_since >= CONFIDENCE_EVERY and (has_moved or has_new_details)
