"""Estimating a number from late reference values."""
