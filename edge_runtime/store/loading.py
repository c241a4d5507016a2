"""From a model's stored versions to one that can be served."""

from typing import NamedTuple

import numpy as np

from edge_runtime.config.records import Inputs
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.network import Network
from edge_runtime.core.served import ServedModel
from edge_runtime.sensing.history import CHANNELS
from edge_runtime.store.versions import Version, Versions


class Loaded(NamedTuple):
    version: Version
    network: Network | None  # None when there is no graph, or the one in use will do


def load_newest(
    versions: Versions, in_use: Version | None = None, repair: bool = False
) -> Loaded | None:
    """The newest version that works. One that does not is passed over for the one before."""
    for version in versions.newest_first(repair=repair):
        if not version.graph or (in_use is not None and _share_graph(version, in_use)):
            return Loaded(version, None)
        try:
            return Loaded(version, open_network(version))
        except Exception as error:  # onnxruntime's errors have no narrower common base
            if repair:
                versions.set_aside(version.number, error)
    return None


def load_served(versions: Versions, spec: ModelSpec) -> ServedModel | None:
    loaded = load_newest(versions)
    if loaded is None or loaded.network is None:
        return None
    return ServedModel(loaded.network, loaded.version.spec, spec, loaded.version.number)


def open_network(version: Version) -> Network:
    """Raises unless the version gives a finite answer."""
    network = Network(version.graph, version.spec, version.weights)
    count = len(version.spec.sensors)
    probe = Inputs(np.zeros(count, np.float32), np.full((count, len(CHANNELS)), np.nan, np.float32))
    if not np.isfinite(network.predict(probe)).all():
        raise ValueError("its answers are not finite")
    return network


def _share_graph(one: Version, other: Version) -> bool:
    return (one.graph, one.spec) == (other.graph, other.spec)
