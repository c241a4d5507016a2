"""What is known of device families: their words, error codes, timing and availability topics."""

import re
from collections.abc import Mapping

from edge_runtime.config.settings import SensorConfig
from edge_runtime.discovery.relevance import subject_of
from edge_runtime.discovery.survey import Signal, Topic
from edge_runtime.sensing.decoder import AVAILABILITY_WORDS
from edge_runtime.sensing.values import SWITCH_WORDS

HOME_ASSISTANT_STATUS = "homeassistant/status"
# A short listen hears one state of a door. The others that go with it are known.
_THERMOSTAT_MODES = ("off", "heat", "cool", "auto")
_VOCABULARIES = (
    ("open", "closed"),
    ("open", "close", "stop"),
    ("open", "closed", "opening", "closing", "stopped"),
    ("locked", "unlocked"),
    ("lock", "unlock"),
    ("home", "not_home"),
    ("occupied", "unoccupied"),
    ("present", "absent"),
    ("detected", "clear"),
    ("wet", "dry"),
    ("yes", "no"),
    ("active", "inactive"),
    ("low", "medium", "high"),
    _THERMOSTAT_MODES,
    ("idle", "heat", "cool"),
    ("off", "idle", "heating", "cooling"),
    ("off", "idle", "playing", "paused"),
    ("above_horizon", "below_horizon"),
)
_STATE_NAME = re.compile(r"\b(state|status|mode|phase|program|preset|level|direction)\b")
_AVAILABILITY_LEVELS = ("availability", "available", "lwt", "online", "connected", "$state")
_ON_CHANGE_TOPIC = re.compile(
    r"^N/|/status/[a-z0-9]+:\d+$|/events/rpc$"  # Victron; Shelly from its second generation
    r"|^(ha|hass|homeassistant|[^/]*statestream)([_-][^/]*)?/[^/]+/[^/]+/state$"
)
_VICTRON = re.compile(r"((?:[^/]+/)?)N/([^/]+)/(?:[a-z+]+/[0-9+]+/.|#)")
# The group that matches is the part of a topic that all of one device's topics share.
_DEVICE = re.compile(
    r"(?:tele|stat)/([^/]+)/|((?:shellies|homie)/[^/]+)/|(.+)/(?:tele|stat|status|events)/[^/]+$"
    r"|([^/]+)/(?:binary_sensor|text_sensor|sensor|switch|cover|light|select)/[^/]+/state$"
)


def categories_of(signal: Signal) -> tuple[str, ...]:
    """The words to list in `map`: none for a number or a switch."""
    heard = set(signal.words)
    if signal.number is not None or not heard:
        return ()
    if heard <= SWITCH_WORDS.keys():
        is_mode = heard == {"off"} and re.search(r"(system|hvac) mode", subject_of(signal))
        return _THERMOSTAT_MODES if is_mode else ()
    return next((words for words in _VOCABULARIES if heard <= set(words)), signal.words)


def is_state(signal: Signal) -> bool:
    """Whether a word-valued signal is a state that changes, and not a fixed description."""
    name = f"{subject_of(signal)} {signal.field or signal.topic.rpartition('/')[2]}"
    return len(categories_of(signal)) > 1 or bool(_STATE_NAME.search(name))


def reports_on_change(signal: Signal, topics: Mapping[str, Topic], can_go_offline: bool) -> bool:
    if signal.format == "sparkplug":
        return True
    entity = signal.topic.rpartition("/")[0]
    if _ON_CHANGE_TOPIC.search(signal.topic) or f"{entity}/last_changed" in topics:
        return True
    if signal.number is not None or not signal.words:
        return False
    return can_go_offline or signal.retained or not signal.is_periodic


def error_codes(signal: Signal) -> tuple[float, ...]:
    """Only temperatures get any: elsewhere the same numbers are true values."""
    if signal.number is None or "temp" not in subject_of(signal):
        return ()
    if signal.topic.startswith("zigbee2mqtt"):
        return (-327.68,)
    if signal.topic.startswith("shellies/"):
        return (999.0,)
    return (signal.number,) if signal.number in (-127.0, -327.68) else ()


def device_of(sensor: SensorConfig) -> tuple[str, str]:
    """The same for all the readings of one device, as far as its topics tell."""
    found = None if _is_entity(sensor.topic) else _DEVICE.match(sensor.topic)
    return found[found.lastindex or 0] if found else sensor.topic, str(sensor.match)


def is_availability(name: str, topic: Topic) -> bool:
    signal = topic.signals.get(((), None)) or topic.signals.get(((), "state"))
    if signal is None:
        return False
    level = name.rpartition("/")[2].casefold()
    if level in _AVAILABILITY_LEVELS:
        return any(word in AVAILABILITY_WORDS for word in (*signal.words, signal.sample))
    only_says_that = len(topic.signals) == 1 and signal.number is None
    return only_says_that and bool({"online", "offline"} & set(signal.words))


def availability_of(
    signal: Signal, by_device: Mapping[str, str], topics: Mapping[str, Topic]
) -> tuple[str, ...]:
    """The topics that tell when its device, or what speaks for it, is gone."""
    if signal.format == "sparkplug":  # its deaths are followed without being named
        return ()
    base = signal.topic.partition("/")[0]
    bridge = f"{base}/bridge/state"
    if (base == "zigbee2mqtt" or bridge in topics) and signal.field is not None:
        # The bridge's will leaves each device `online`. "barn" is not behind "barn/north wall".
        return tuple(filter(None, (by_device.get(signal.topic), bridge)))
    if _is_entity(signal.topic):
        return (HOME_ASSISTANT_STATUS,)
    return tuple(filter(None, [_nearest_above(signal.topic, by_device)]))


def has_own_availability(topics: tuple[str, ...]) -> bool:
    """As opposed to a bridge's, which says nothing when the device alone dies."""
    return any(not each.endswith("/bridge/state") for each in topics)


def how_to_retain(sensor: SensorConfig) -> str:
    """The device's setting that has the broker keep its state."""
    topic = sensor.topic
    if sensor.format == "sparkplug":
        return "Sparkplug retains nothing, but with `rebirth = true` the node is asked to resend"
    if portal := victron_portal(topic):
        return (
            f"Venus OS retains nothing, but resends all at an empty message on {portal}/keepalive"
        )
    if topic.startswith("zigbee2mqtt") or any(
        t.endswith("/bridge/state") for t in sensor.availability
    ):
        return "in Zigbee2MQTT, switch on `retain` in this device's settings"
    if re.search(r"(^|/)(stat|tele)/", topic):
        command = "SensorRetain" if topic.endswith("SENSOR") else "PowerRetain"
        return f"in Tasmota's console, run `{command} 1`"
    if re.search(r"/status/[a-z0-9]+:\d+$|/events/rpc$", topic):
        return "a Shelly cannot, so it is used again at its next report"
    return "switch on `retain` in the device's MQTT settings"


def victron_portal(topic: str) -> str | None:
    """R/PORTAL_ID, if this is a topic of Venus OS."""
    found = _VICTRON.match(topic)
    return found and f"{found[1]}R/{'PORTAL_ID' if found[2] == '+' else found[2]}"


def keep_alive_advice(portal: str) -> str:
    return (
        f"Venus OS publishes only while some client sends to {portal}/keepalive at least once a "
        "minute, and this gateway does not"
    )


def _is_entity(topic: str) -> bool:
    """Whether it comes from Home Assistant's statestream."""
    return topic.endswith("/state") and bool(_ON_CHANGE_TOPIC.search(topic))


def _nearest_above(topic: str, by_device: Mapping[str, str]) -> str | None:
    """`by_device` has the availability topics, by their parents."""
    levels = topic.split("/")
    as_tasmota = ["tele" if level == "stat" else level for level in levels]
    for length in range(len(levels), 0, -1):
        for spelling in (levels, as_tasmota):
            if found := by_device.get("/".join(spelling[:length])):
                return found
    return None
