"""The rules of MQTT topics and filters."""

import re

MAX_TOPIC_BYTES = 65535
SHARED = "shared"  # the level under which a model's gateways talk to each other
PLACE_LEVELS = 3  # that a place's name may have
_OWN_OUTPUT = re.compile(
    rf"edge/[^/]+/({SHARED}/.+|availability|([^/]+/){{0,{PLACE_LEVELS}}}"
    r"(prediction|state|event|status|label|accept|alarm|value/.+|home_assistant.*))"
)


def check_filter(topic: str) -> str:
    """A topic to subscribe to, or a ValueError that says why it is not one."""
    if not topic or len(topic.encode()) > MAX_TOPIC_BYTES:
        raise ValueError(f"a topic has 1 to {MAX_TOPIC_BYTES} bytes.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", topic):
        raise ValueError(f"the topic {topic!r} holds a control character.")
    levels = topic.split("/")
    if any(len(level) > 1 and has_wildcard(level) for level in levels) or "#" in levels[:-1]:
        raise ValueError(
            f"{topic!r} is not a valid topic: + and # must each fill a whole level, and # the last."
        )
    return topic


def has_wildcard(topic: str) -> bool:
    return "+" in topic or "#" in topic


def is_own_output(topic: str) -> bool:
    """Whether this or another gateway owns the topic, so that a wildcard must pass over it."""
    return _OWN_OUTPUT.fullmatch(topic) is not None or (
        topic.endswith("/config") and "/edge_runtime" in topic
    )


def covers(wide: str, narrow: str) -> bool:
    """Whether the filter `wide` matches all that the topic or filter `narrow` does."""
    if narrow.startswith("$") and wide[0] in "+#":
        return False
    wide_levels, narrow_levels = wide.split("/"), narrow.split("/")
    for at, level in enumerate(wide_levels):
        if level == "#":
            return True
        if at == len(narrow_levels) or narrow_levels[at] == "#":
            return False
        if level not in ("+", narrow_levels[at]):
            return False
    return len(wide_levels) == len(narrow_levels)
