"""Faults, simulated sensors and evaluation."""
