"""What a data file's label says to a watch model."""

from edge_runtime.config.records import Target

NORMAL_WORDS = ("normal", "0", "0.0", "0,0", "false", "no", "off", "ok", "good", "healthy")


def is_fault(label: Target | None) -> bool | None:
    return None if label is None else str(label).casefold() not in NORMAL_WORDS
