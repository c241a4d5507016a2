"""Which topics and fields are no inputs for a model, and why."""

import re
from collections.abc import Mapping

from edge_runtime.config.topics import check_filter, is_own_output
from edge_runtime.discovery.naming_keys import QUANTITY, is_kind, words_in
from edge_runtime.discovery.survey import Signal, Topic
from edge_runtime.sensing.paths import CHOICE, conditions_of
from edge_runtime.sensing.stamps import device_time

_TOPIC_RULES = {
    "command": r"(^|/)(cmnd|cmd|commands?|set|get)(/|$)|^(?-i:[RW])/|^v3/.+/down/"
    r"|(?<!/events)/rpc$|(^|/)stat/(.+/)?(?-i:RESULT|STATUS\d*)$",
    "label": r"/labels?$",
    "bridge or discovery record": r"(^|/)(discovery?|announce|\$[^/]*)(/|$)"
    r"|/bridge/(state|info|devices|groups|event|health|re(quest|sponse))|^zigbee2mqtt/bridge/"
    r"|/(config|debug|log|logging|info\d?|SYStoMQTT)$|/status/(sys|wifi|cloud|mqtt|ws|ble|eth)$"
    r"|^v3/.+/(join|service/data|location/solved)$|/event/(join|ack|txack|status|stats)$"
    r"|(^|/)gateway/[0-9a-f]{16}/|(^|/)spBv1\.0/STATE/|^(?-i:STATE)/[^/]+$",
}
_TOPIC_PATTERNS = {reason: re.compile(rule, re.IGNORECASE) for reason, rule in _TOPIC_RULES.items()}

# These are searched for as whole words in a field's name, split as by `words_in`.
_NAME_RULES = {
    "link quality": r"link ?quality|lqi|rssi|snr|wi ?fi|signal( strength)?$|rx (info|metadata)"
    r"|tx (info|power)|txpower",
    "timestamp": r"time ?stamp|ts|time$|date|datetime|epoch|unixtime|last (seen|changed|updated"
    r"|reported|reset|triggered)|(received|created|updated|measured) at",
    "counter": r"up ?time|counter|cnt|seq|sequence|elapsed|aenergy|energy( \d+)?$|kwh"
    r"|today|yesterday|energy period|pulses|restarts|reboots"
    r"|(?<!people )(?<!person )(?<!occupancy )(?<!occupant )(?<!target )(?<!particle )count"
    r"|total(?! (act |aprt |active |apparent )?(power|current|voc|dissolved))",
    "battery level": r"(battery|batt?)( (ok|low|level|state|percent|percentage|mv))?$",
    "device detail": r"id|ids|idx|uuid|mac|ip|serial|eui|model|version|firmware|fw|update|heap"
    r"|load avg|sleep|name|units?|icon|(device|state) class|protocol|mic|f port|calibration"
    r"|sensitivity|power on behavior|power outage memory|^(channel|source|src|dst|method|type)$",
}
_NAME_PATTERNS = {reason: re.compile(rf"\b({rule})\b") for reason, rule in _NAME_RULES.items()}
_RADIO_DETAIL = re.compile(r"noise|freq\d?|mod|channel|subtype")
_LORAWAN = re.compile(r"^v3/.+/up$|^application/.+/(event/up|rx)$")
_LORAWAN_READING = re.compile(r"(uplink_message\.(decoded|normalized)_payload|object)\.")
_SPARKPLUG_DETAIL = re.compile(r"bdseq$|((node|device) (control|info)|properties)/", re.IGNORECASE)
GENERIC_NAMES = (None, "value", "val", "v", "state")


def field_parts(signal: Signal) -> list[str]:
    """Its keys, with the names of the items that it chooses: values[type=dust].value is dust's."""
    field = signal.field or ""
    if signal.position == signal.field:
        return field.split(".")
    names = CHOICE.sub(lambda choice: f".{' '.join(conditions_of(choice).values())}", field)
    *keys, last = names.removeprefix(".").split(".")
    return keys if last.casefold() in GENERIC_NAMES and keys else [*keys, last]


def subject_of(signal: Signal) -> str:
    """What the signal measures, as lower-case words, from its field or else from its topic."""
    if signal.format == "senml":  # its names start with the device's, like urn:dev:mac:...
        return words_in(re.split("[:/]", signal.field or "")[-1])
    if signal.field not in GENERIC_NAMES:
        return words_in(" ".join(field_parts(signal)))
    if kinds := [str(value) for key, value in signal.sender if is_kind((key, value))]:
        return words_in(" ".join(kinds))
    levels = [level for level in signal.topic.split("/") if level not in GENERIC_NAMES] or [""]
    numbered = len(levels) > 1 and levels[-1].isdigit()
    return words_in(" ".join(levels[-2:] if numbered else levels[-1:]))


def why_not_topic(topic: str, everything: bool = False) -> str | None:
    if is_own_output(topic):
        return "this program's own topic"  # a model must never be fed its own output
    try:
        check_filter(topic)
    except ValueError:
        return "invalid topic"
    if everything:
        return None
    return next((reason for reason, rule in _TOPIC_PATTERNS.items() if rule.search(topic)), None)


def is_sparkplug_detail(signal: Signal) -> bool:
    return signal.format == "sparkplug" and bool(_SPARKPLUG_DETAIL.match(signal.field or ""))


def why_not_signal(signal: Signal, topics: Mapping[str, Topic]) -> str | None:
    topic, field = signal.topic, signal.field or ""
    # A Zigbee plug that is called "kettle energy" still has a state worth reading.
    subject = "state" if field == "state" else subject_of(signal)
    for reason, rule in _NAME_PATTERNS.items():
        if rule.search(subject) and not QUANTITY.search(subject):
            return reason
    if device_time(signal.number) is not None:
        return "timestamp"
    if _LORAWAN.search(topic) and not _LORAWAN_READING.match(field):
        return "network detail"
    if "model" in dict(signal.sender) and _RADIO_DETAIL.fullmatch(field):
        return "link quality"
    if field == "voltage" and topic.startswith("zigbee2mqtt") and (signal.number or 0) > 1000:
        return "battery level"  # in millivolts
    if field == "action":
        return "button event"
    if _is_copy(signal, topics):
        return "copy of another topic"
    return None


def _is_copy(signal: Signal, topics: Mapping[str, Topic]) -> bool:
    """Shelly, rtl_433 and Zigbee2MQTT can each publish a value in two places."""
    if signal.field is not None:
        device, found, _ = signal.topic.partition("/events/rpc")
        component = signal.field.removeprefix("params.").partition(".")[0]
        return bool(found) and f"{device}/status/{component}" in topics
    receiver, found, _ = signal.topic.partition("/devices/")
    if found and f"{receiver}/events" in topics:
        return True
    parent, _, leaf = signal.topic.rpartition("/")
    return parent in topics and ((), leaf) in topics[parent].signals
