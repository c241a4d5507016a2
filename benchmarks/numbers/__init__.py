"""Estimating numbers, beside River and a refitted forest. docs/estimating.md has the method."""
