"""From a model's stored versions to one that can be served."""

from typing import NamedTuple

import numpy as np

from edge_runtime.config.errors import InputError
from edge_runtime.config.records import Inputs
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.network import Network
from edge_runtime.core.orphans import is_still_useful
from edge_runtime.core.served import ServedModel
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.orphans import objection_to
from edge_runtime.store.versions import Version
from edge_runtime.tasks import task_for


class Loaded(NamedTuple):
    version: Version  # number 0 when there is none
    model: ServedModel | None = None
    objection: str | None = None
    fits_in_use: bool = False  # its weights go into the model in use, so no other was opened


def load_newest(
    folder: ModelFolder, config: ModelConfig, in_use: object = None, repair: bool = False
) -> Loaded:
    """The newest version that works. One that does not is passed over for the one before."""
    if not task_for(config.spec).has_network:
        return Loaded(Version(spec=config.spec))
    for version in folder.versions.newest_first(repair=repair):
        if version.spec.task != config.spec.task:  # it is learned anew, from the labels that fit
            return Loaded(version)
        if objection := objection_to(folder, config, version):
            return Loaded(version, objection=objection)
        if not version.graph or not is_still_useful(config.spec, version.spec):
            return Loaded(version)
        if graph_key(version) == in_use:
            return Loaded(version, fits_in_use=True)
        try:
            network = open_network(version)
        except Exception as error:  # onnxruntime's errors have no narrower common base
            if repair:
                folder.versions.set_aside(version.number, error)
        else:
            model = ServedModel(
                network,
                version.spec,
                config.spec,
                version.number,
                version.targets,
                version.served_state,
            )
            return Loaded(version, model)
    return Loaded(Version(spec=config.spec), objection=objection_to(folder, config, None))


def require_network(config: ModelConfig) -> None:
    if not (task := task_for(config.spec)).has_network:
        raise InputError(f"{config.name}: {task.lack(())}")


def why_no_answers(loaded: Loaded, config: ModelConfig) -> str | None:
    model = loaded.model
    return loaded.objection or (model.lack if model else task_for(config.spec).lack(()))


def require_served(folder: ModelFolder, config: ModelConfig) -> ServedModel:
    """For a command that needs answers."""
    loaded = load_newest(folder, config)
    if (why := why_no_answers(loaded, config)) or loaded.model is None:
        raise InputError(f"{config.name}: {why}")
    return loaded.model.at(config.place)


def open_network(version: Version) -> Network:
    """Raises unless the version gives a finite answer."""
    network = Network(version.graph, version.spec, version.weights)
    count = len(version.spec.sensors)
    probe = Inputs(np.zeros(count, np.float32), np.full((count, len(CHANNELS)), np.nan, np.float32))
    if not np.isfinite(network.predict(probe).values).all():
        raise ValueError("its answers are not finite")
    return network


def graph_key(version: Version) -> object:
    """Equal for versions whose weights fit the same open network."""
    shapes = {name: array.shape for name, array in version.weights.items()}
    return hash(version.graph), version.spec, shapes
