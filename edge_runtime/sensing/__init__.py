"""Payloads to readings, readings to frames. No sockets, no clock, no torch."""
