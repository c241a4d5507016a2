"""Classify and keep learning while sensors fail. Importing this package loads no torch."""

import os

__version__ = "0.1.0"

# onnxruntime reads this once, on import; child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
