"""Watching for departures from normal running, without labels."""
