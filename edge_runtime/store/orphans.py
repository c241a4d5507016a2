"""Holding a config against what is stored. core/orphans.py has the rule."""

from contextlib import suppress
from dataclasses import replace

from edge_runtime.config.errors import InputError
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.orphans import find_objection
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.label_file import READ_ERRORS
from edge_runtime.store.versions import Version
from edge_runtime.tasks import task_for


def objection_to(folder: ModelFolder, config: ModelConfig, version: Version | None) -> str | None:
    """Why the config does not fit that version or, before there is one, the stored labels."""
    if not task_for(config.spec).has_network:  # its sensors may come and go
        return None
    if version is not None and version.spec.task != config.spec.task:
        return None
    if version is not None and version.graph:
        return find_objection(config, version.spec, version.targets)
    with suppress(*READ_ERRORS), folder.labels() as labels:
        for first in labels.after(0, 1):
            sensors, classes = first.frame.layout
            learned = replace(config.spec, sensors=sensors, classes=classes)
            return find_objection(config, learned, labels.targets())
    return None


def require_fit(folder: ModelFolder, config: ModelConfig) -> None:
    if objection := objection_to(folder, config, folder.versions.newest()):
        raise InputError(f"{config.name}: {objection}")
