"""Sparkplug B. It loads protobuf, so import it only where a Sparkplug sensor or topic is met."""
