"""Groups as named arrays and back, also when inputs have come, gone or moved since."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.config.records import Arrays
from edge_runtime.sensing.sensor_model.group import Group


def save_groups(groups: Sequence[Group], with_present: bool) -> Arrays:
    saved: Arrays = {"sizes": np.array([group.size for group in groups])}
    for number, group in enumerate(groups):
        arrays = group.arrays(with_present)
        saved |= {f"{number}/{name}": array.copy() for name, array in arrays.items()}
    return saved


def restore_group(
    group: Group, names: Sequence[str], saved: Any, before: Sequence[str], with_present: bool
) -> None:
    """`before` names the saved inputs, of all groups."""
    place, start = {name: at for at, name in enumerate(names)}, 0
    for number, size in enumerate(saved["sizes"].tolist()):
        shared = [(at, place[n]) for at, n in enumerate(before[start : start + size]) if n in place]
        start += size
        for name, array in group.arrays(with_present).items() if shared else ():
            if (old := saved.get(f"{number}/{name}")) is None:
                continue
            blocks = np.arange(array.shape[-1] // group.size)[:, None]
            source, target = (
                (blocks * count + places).reshape(-1)
                for count, places in zip((size, group.size), np.array(shared).T, strict=True)
            )
            if name.endswith("scatter"):
                array[np.ix_(target, target)] = old[np.ix_(source, source)]
            else:
                array[..., target] = old[..., source]
    group.resume()
