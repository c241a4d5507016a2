"""Classify and keep learning while sensors fail. Importing this package loads no torch."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge_runtime.config.errors import InputError
    from edge_runtime.core.predictor import Predictor
    from edge_runtime.harness import faults
    from edge_runtime.learning.api import Learner
    from edge_runtime.learning.paper.hapnet import HapNet
    from edge_runtime.learning.paper.hapnet_pu import HapNetPU
    from edge_runtime.learning.watcher import Watcher

__version__ = "0.2.0.dev0"
__all__ = ["HapNet", "HapNetPU", "InputError", "Learner", "Predictor", "Watcher", "faults"]

# onnxruntime reads this once, on import; child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each name is imported on first use, so that nobody pays for torch or numpy without needing it.
_HOMES = {
    "HapNet": "learning.paper.hapnet",
    "HapNetPU": "learning.paper.hapnet_pu",
    "InputError": "config.errors",
    "Learner": "learning.api",
    "Predictor": "core.predictor",
    "Watcher": "learning.watcher",
    "faults": "harness.faults",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = import_module(f"{__name__}.{_HOMES[name]}")
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "onnx"):
            raise
        remedy = f"{name} needs {error.name}: pip install 'edge-runtime[learn]'"
        raise ModuleNotFoundError(remedy, name=error.name) from error
    return module if name == "faults" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
